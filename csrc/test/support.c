#include "support.h"

#include "../internal.h"

#include <stdio.h>
#include <stdlib.h>

void check_fail(const char *file, int line, const char *problem) {
    (void)fprintf(stderr, "%s:%d: failed: %s\n", file, line, problem);
    (void)fflush(stderr);
    abort();
}

void check_equal(const char *file, int line, const char *text, uint64_t actual, uint64_t expected) {
    if (actual != expected) {
        (void)fprintf(stderr, "got %llu, want %llu\n", (unsigned long long)actual, (unsigned long long)expected);
        check_fail(file, line, text);
    }
}

void check_whole(const char *file, int line, const char *problem) {
    if (problem != NULL) {
        check_fail(file, line, problem);
    }
}

bool all_bytes_are(const void *memory, size_t size, unsigned char byte) {
    const unsigned char *bytes = memory;
    return size == 0 || (bytes[0] == byte && memcmp(bytes, bytes + 1, size - 1) == 0);
}

bool is_watched(void) {
    return dima_watch_has_tool();
}

bool is_aligned(const void *memory, size_t align) {
    return (uintptr_t)memory % align == 0;
}

uint32_t random_next(uint64_t *state) {
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)(*state >> 33);
}

dima_head_t *new_head(dima_head_options_t options) {
    dima_head_t *head = NULL;
    CHECK(dima_head_create(&options, &head) == DIMA_OK && head != NULL);
    return head;
}

dima_heap_t *new_heap(dima_heap_options_t options) {
    dima_heap_t *heap = NULL;
    CHECK(dima_heap_create(&options, &heap) == DIMA_OK && heap != NULL);
    return heap;
}

dima_stack_t *new_stack(dima_stack_options_t options) {
    dima_stack_t *stack = NULL;
    CHECK(dima_stack_create_with(&options, &stack) == DIMA_OK && stack != NULL);
    return stack;
}

dima_weak_t new_weak(dima_head_t *head, void *value) {
    dima_weak_t weak;
    CHECK(dima_weak_create(head, value, &weak));
    return weak;
}

void *new_value(dima_head_t *head) {
    void *value = dima_allocate(&head);
    CHECK(value != NULL);
    return value;
}

void *new_array(dima_heap_t *heap, size_t size) {
    void *array = dima_heap_allocate(heap, size);
    CHECK(array != NULL);
    return array;
}

void *push(dima_stack_t *stack, size_t size, size_t align, dima_drop_fn drop) {
    void *value = dima_stack_alloc(stack, size, align, drop);
    CHECK(value != NULL);
    return value;
}

void **new_values(dima_head_t *head, size_t count) {
    void **values = calloc(count + 1, sizeof(*values));
    CHECK(values != NULL);
    for (size_t at = 0; at < count; at++) {
        values[at] = new_value(head);
    }
    return values;
}

void release_values(dima_head_t *head, void **values, size_t count) {
    for (size_t at = 0; at < count; at++) {
        dima_release(&head, values[at]);
    }
    free(values);
}

void count_drop(void *value, void *context) {
    (void)value;
    (void)__atomic_fetch_add((size_t *)context, 1, __ATOMIC_RELAXED);
}

void finish_head(dima_head_t *head) {
    CHECK_WHOLE(dima_head_check(head));
    dima_destroy_head(&head);
}

void finish_heap(dima_heap_t *heap) {
    CHECK_WHOLE(dima_heap_check(heap));
    dima_heap_destroy(heap);
}

void finish_stack(dima_stack_t *stack) {
    CHECK_WHOLE(dima_stack_check(stack));
    dima_stack_destroy(stack);
}
