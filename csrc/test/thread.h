/* Threads with small stacks. */
#ifndef DIMA_TEST_THREAD_H
#define DIMA_TEST_THREAD_H

typedef struct test_thread_t test_thread_t;

test_thread_t *test_thread_start(void (*run)(void *argument), void *argument);
void test_thread_join(test_thread_t *thread);

#endif
