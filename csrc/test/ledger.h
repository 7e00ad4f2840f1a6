/* A backing allocator that counts, fails on request, and checks what comes back.
 * Its memory is dirty, and aligned no better than was asked. */
#ifndef DIMA_TEST_LEDGER_H
#define DIMA_TEST_LEDGER_H

#include "support.h"

typedef struct ledger_t {
    dima_backing_t backing;
    size_t calls;
    size_t failures;
    size_t fail_from; /* calls in [fail_from, fail_until) fail; the first is 0 */
    size_t fail_until;
    size_t pieces; /* not yet deallocated */
    size_t bytes;
    void (*inspect)(const unsigned char *memory, size_t size); /* sees each piece that comes back */
} ledger_t;

const dima_backing_t *ledger_open(ledger_t *ledger);

/* After `successes` more calls, fails `count` of them. SIZE_MAX: all. */
void ledger_fail(ledger_t *ledger, size_t successes, size_t count);

/* Checks that nothing has leaked. */
void ledger_close(const ledger_t *ledger);

#endif
