/* Threads with small stacks. */
#ifndef DIMA_TEST_THREAD_H
#define DIMA_TEST_THREAD_H

typedef struct thread_t thread_t;

thread_t *thread_start(void (*run)(void *argument), void *argument);
void thread_join(thread_t *thread);

#endif
