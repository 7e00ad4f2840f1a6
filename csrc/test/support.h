/* Checks, and small helpers for the tests and the fuzzer. */
#ifndef DIMA_TEST_SUPPORT_H
#define DIMA_TEST_SUPPORT_H

#include "../dima.h"

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* A failed check aborts, from any thread. */
#define CHECK(condition) ((condition) ? (void)0 : check_fail(__FILE__, __LINE__, #condition))
#define CHECK_EQUAL(actual, expected) check_equal(__FILE__, __LINE__, #actual, (uint64_t)(actual), (uint64_t)(expected))

/* For the result of dima_head_check, dima_heap_check or dima_stack_check. */
#define CHECK_WHOLE(problem) check_whole(__FILE__, __LINE__, problem)

__attribute__((noreturn)) void check_fail(const char *file, int line, const char *problem);
void check_equal(const char *file, int line, const char *text, uint64_t actual, uint64_t expected);
void check_whole(const char *file, int line, const char *problem);

bool all_bytes_are(const void *memory, size_t size, unsigned char byte);
bool is_watched(void); /* by ASan or Valgrind, so that dead slots are kept aside */
bool is_aligned(const void *memory, size_t align);
uint32_t random_next(uint64_t *state);

/* These return only on success. */
dima_head_t *new_head(dima_head_options_t options);
dima_heap_t *new_heap(dima_heap_options_t options);
dima_stack_t *new_stack(dima_stack_options_t options);
dima_weak_t new_weak(dima_head_t *head, void *value);
__attribute__((returns_nonnull)) void *new_value(dima_head_t *head);
__attribute__((returns_nonnull)) void *new_array(dima_heap_t *heap, size_t size);
__attribute__((returns_nonnull)) void *push(dima_stack_t *stack, size_t size, size_t align, dima_drop_fn drop);

/* `count` new values, in an array that release_values frees. */
void **new_values(dima_head_t *head, size_t count);
void release_values(dima_head_t *head, void **values, size_t count);

/* A head's drop whose context is a size_t. Any thread may run it. */
void count_drop(void *value, void *context);

/* These run the allocator's checker first. */
void finish_head(dima_head_t *head);
void finish_heap(dima_heap_t *heap);
void finish_stack(dima_stack_t *stack);

#endif
