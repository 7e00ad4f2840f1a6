//go:build cgo && !dima_dynamic

#include "ctest.h"

#include <stdlib.h>
#include <string.h>

/* Lies just below the memory that is handed out. */
typedef struct ctest_receipt_t {
    void *raw;
    size_t size;
} ctest_receipt_t;

static void *ctest_backing_allocate(void *context, size_t size, size_t align) {
    ctest_backing_t *self = context;
    size_t call = __atomic_add_fetch(&self->calls, 1, __ATOMIC_RELAXED);
    if (call >= self->fail_first && call <= self->fail_last) {
        (void)__atomic_add_fetch(&self->failures, 1, __ATOMIC_RELAXED);
        return NULL;
    }
    ctest_receipt_t receipt = {malloc(sizeof(receipt) + align + size), size};
    if (receipt.raw == NULL) {
        abort();
    }
    char *lowest = (char *)receipt.raw + sizeof(receipt);
    char *memory = lowest + (-(uintptr_t)lowest & (align - 1));
    memcpy(memory - sizeof(receipt), &receipt, sizeof(receipt));
    (void)__atomic_add_fetch(&self->held_bytes, size, __ATOMIC_RELAXED);
    return memset(memory, 0xa5, size);
}

static void ctest_backing_deallocate(void *context, void *memory, size_t size) {
    ctest_backing_t *self = context;
    ctest_receipt_t receipt;
    memcpy(&receipt, (char *)memory - sizeof(receipt), sizeof(receipt));
    (void)__atomic_add_fetch(&self->wrong_sizes, size != receipt.size, __ATOMIC_RELAXED);
    (void)__atomic_sub_fetch(&self->held_bytes, receipt.size, __ATOMIC_RELAXED);
    free(receipt.raw);
}

ctest_backing_t *ctest_backing_create(void) {
    ctest_backing_t *self = malloc(sizeof(*self));
    if (self == NULL) {
        abort();
    }
    *self = (ctest_backing_t){.backing = {ctest_backing_allocate, ctest_backing_deallocate, self}};
    return self;
}
