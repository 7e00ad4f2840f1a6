//go:build cgo && !dima_dynamic

#include "ctest.h"

/* The compiler cannot inline a call through a volatile pointer. */
#define CTEST_EXPORTED(function) ((__typeof__(function) *volatile){function})

void *ctest_allocate(dima_head_t **head_ref) {
    return CTEST_EXPORTED(dima_allocate)(head_ref);
}

void ctest_retain(void *value) {
    (void)CTEST_EXPORTED(dima_retain)(value);
}

void ctest_release(dima_head_t **head_ref, void *value) {
    CTEST_EXPORTED(dima_release)(head_ref, value);
}

void *ctest_stack_alloc(dima_stack_t *stack, size_t size, size_t align, dima_drop_fn drop) {
    return CTEST_EXPORTED(dima_stack_alloc)(stack, size, align, drop);
}

dima_marker_t ctest_stack_marker(dima_stack_t *stack) {
    return CTEST_EXPORTED(dima_stack_marker)(stack);
}
