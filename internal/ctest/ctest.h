/* What tests need from C beyond dima.h. Each function aborts if the system fails it. */
#ifndef CTEST_H
#define CTEST_H

#include "../../csrc/dima.h"

/* The library's own copies of its inline functions. The go command does not see
 * that this package depends on csrc/, so a copy inlined here would go stale. */
void *ctest_allocate(dima_head_t **head_ref);
void ctest_retain(void *value);
void ctest_release(dima_head_t **head_ref, void *value);
void *ctest_stack_alloc(dima_stack_t *stack, size_t size, size_t align, dima_drop_fn drop);
dima_marker_t ctest_stack_marker(dima_stack_t *stack);

/* A backing allocator that counts, fails on demand, and hands out dirty memory. */
typedef struct ctest_backing_t {
    dima_backing_t backing;
    size_t calls;
    size_t fail_first, fail_last; /* the calls that fail, counted from 1 */
    size_t failures;
    size_t held_bytes;
    size_t wrong_sizes; /* deallocations whose size was not the allocation's */
} ctest_backing_t;

/* The caller frees it. */
ctest_backing_t *ctest_backing_create(void);

/* One log, for the drops of both languages. */
enum { CTEST_LOG_ROOM = 4096 };
extern int32_t ctest_log[CTEST_LOG_ROOM];
extern size_t ctest_log_length;
void ctest_log_drop(int32_t id);

/* Puts an int32_t on the stack whose drop logs it. NULL when full. */
int32_t *ctest_stack_push_logged(dima_stack_t *stack, int32_t id);

/* Forks, and waits for the child, which exits at once. */
void ctest_fork(void);

/* A thread that releases the values sent to it, through a bounded queue. */
enum { CTEST_QUEUE_ROOM = 256 };
typedef struct ctest_releaser_t ctest_releaser_t;
ctest_releaser_t *ctest_releaser_start(dima_head_t **head_ref);
void ctest_releaser_send(ctest_releaser_t *releaser, void *value);

/* Waits until every value is released and the thread has ended, then frees it. */
void ctest_releaser_finish(ctest_releaser_t *releaser);

#endif
