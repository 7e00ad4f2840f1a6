#include "test.h"

#include "thread.h"

#include <pthread.h>

struct test_thread_t {
    pthread_t id;
    void (*run)(void *argument);
    void *argument;
};

static void *thread_main(void *self) {
    const test_thread_t *thread = self;
    thread->run(thread->argument);
    return NULL;
}

test_thread_t *test_thread_start(void (*run)(void *argument), void *argument) {
    test_thread_t *thread = malloc(sizeof(*thread));
    CHECK(thread != NULL);
    *thread = (test_thread_t){.run = run, .argument = argument};
    pthread_attr_t attributes;
    CHECK(pthread_attr_init(&attributes) == 0 && pthread_attr_setstacksize(&attributes, 256 * KIB) == 0);
    CHECK(pthread_create(&thread->id, &attributes, thread_main, thread) == 0);
    CHECK(pthread_attr_destroy(&attributes) == 0);
    return thread;
}

void test_thread_join(test_thread_t *thread) {
    CHECK(pthread_join(thread->id, NULL) == 0);
    free(thread);
}
