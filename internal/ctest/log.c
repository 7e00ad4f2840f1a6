//go:build cgo && !dima_dynamic

#include "ctest.h"

#include <stdlib.h>

int32_t ctest_log[CTEST_LOG_ROOM];
size_t ctest_log_length;

void ctest_log_drop(int32_t id) {
    if (ctest_log_length == CTEST_LOG_ROOM) {
        abort();
    }
    ctest_log[ctest_log_length++] = id;
}

static void ctest_drop_logged(void *value) {
    ctest_log_drop(*(const int32_t *)value);
}

int32_t *ctest_stack_push_logged(dima_stack_t *stack, int32_t id) {
    int32_t *value = ctest_stack_alloc(stack, sizeof(id), _Alignof(int32_t), ctest_drop_logged);
    if (value != NULL) {
        *value = id;
    }
    return value;
}
