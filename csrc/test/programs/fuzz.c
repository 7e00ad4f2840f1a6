/* The libFuzzer target. Two bytes say which allocations fail; the rest is a program for the model. */
#include "../model.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size >= 2) {
        ledger_t ledger;
        ledger_open(&ledger);
        ledger_fail(&ledger, data[0], data[1] % 8);
        model_run(data + 2, size - 2, &ledger);
    }
    return 0;
}
