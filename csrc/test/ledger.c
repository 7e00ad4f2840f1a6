#include "ledger.h"

#include <stdlib.h>

enum { GUARD_BYTES = 16, GUARD = 0xa5, DIRT = 0xff };

/* Lies right below each piece, perhaps unaligned. */
typedef struct receipt_t {
    void *start;
    size_t size;
} receipt_t;

static void *ledger_allocate(void *context, size_t size, size_t align) {
    ledger_t *ledger = context;
    CHECK(align != 0 && (align & (align - 1)) == 0);
    size_t call = __atomic_fetch_add(&ledger->calls, 1, __ATOMIC_RELAXED);
    if ((call >= ledger->fail_from && call < ledger->fail_until) || size > 256 * MIB) {
        (void)__atomic_fetch_add(&ledger->failures, 1, __ATOMIC_RELAXED);
        return NULL;
    }
    receipt_t receipt = {malloc(sizeof(receipt) + 2 * align + size + GUARD_BYTES), size};
    CHECK(receipt.start != NULL);
    unsigned char *memory = (unsigned char *)receipt.start + sizeof(receipt);
    memory += (align - (uintptr_t)memory) & (2 * align - 1);
    memcpy(memory - sizeof(receipt), &receipt, sizeof(receipt));
    memset(memory, DIRT, size);
    memset(memory + size, GUARD, GUARD_BYTES);
    (void)__atomic_fetch_add(&ledger->pieces, 1, __ATOMIC_RELAXED);
    (void)__atomic_fetch_add(&ledger->bytes, size, __ATOMIC_RELAXED);
    return memory;
}

static void ledger_deallocate(void *context, void *piece, size_t size) {
    ledger_t *ledger = context;
    unsigned char *memory = piece;
    receipt_t receipt;
    memcpy(&receipt, memory - sizeof(receipt), sizeof(receipt));
    CHECK_EQUAL(size, receipt.size);
    CHECK(all_bytes_are(memory + size, GUARD_BYTES, GUARD));
    if (ledger->inspect != NULL) {
        ledger->inspect(memory, size);
    }
    /* Spoils later reads, and shows a tool any byte that came back hidden. */
    memset(memory, DIRT, size);
    __asm__ volatile("" : : "r"(memory) : "memory");
    (void)__atomic_fetch_sub(&ledger->pieces, 1, __ATOMIC_RELAXED);
    (void)__atomic_fetch_sub(&ledger->bytes, size, __ATOMIC_RELAXED);
    free(receipt.start);
}

const dima_backing_t *ledger_open(ledger_t *ledger) {
    *ledger = (ledger_t){.backing = {ledger_allocate, ledger_deallocate, ledger}};
    return &ledger->backing;
}

void ledger_fail(ledger_t *ledger, size_t successes, size_t count) {
    ledger->fail_from = ledger->calls + successes;
    ledger->fail_until = count == SIZE_MAX ? SIZE_MAX : ledger->fail_from + count;
}

void ledger_close(const ledger_t *ledger) {
    CHECK_EQUAL(ledger->pieces, 0);
    CHECK_EQUAL(ledger->bytes, 0);
}
