#include "model.h"

size_t program_choose(program_t *program, size_t choices) {
    if (program->left == 0) {
        return 0;
    }
    program->left--;
    return *program->bytes++ % choices;
}

bool program_is_starved(const program_t *program) {
    return program->ledger->failures > program->failures_seen;
}

void model_run(const uint8_t *bytes, size_t size, ledger_t *ledger) {
    program_t program = {.bytes = bytes, .left = size, .ledger = ledger};
    while (program.left > 0) {
        program.failures_seen = ledger->failures;
        if (program_choose(&program, 3) < 2) {
            counted_step(&program);
        } else {
            stacked_step(&program);
        }
        counted_check();
        stacked_check();
    }
    counted_close();
    stacked_close();
    ledger_close(ledger);
}
