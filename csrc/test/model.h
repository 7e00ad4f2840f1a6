/* Runs bytes as operations on two heads, a heap and a stack, beside a plain
 * model of each. After every step the two must agree and the checkers pass. */
#ifndef DIMA_TEST_MODEL_H
#define DIMA_TEST_MODEL_H

#include "ledger.h"

/* Any bytes are a program. An operation may fail only if the ledger did, or at
 * a limit. Everything is destroyed at the end, and nothing may have leaked. */
void model_run(const uint8_t *bytes, size_t size, ledger_t *ledger);

/* Between the model's files. */

typedef struct program_t {
    const uint8_t *bytes;
    size_t left;
    ledger_t *ledger;
    size_t failures_seen; /* the ledger's, before this step */
} program_t;

/* A number below `choices`, which is at most 256. 0 once the program has ended. */
size_t program_choose(program_t *program, size_t choices);
#define PROGRAM_PICK(program, array) ((array)[program_choose(program, LENGTH(array))])

/* Whether the backing has failed during this step. */
bool program_is_starved(const program_t *program);

void counted_step(program_t *program);
void counted_check(void);
void counted_close(void);

void stacked_step(program_t *program);
void stacked_check(void);
void stacked_close(void);

#endif
