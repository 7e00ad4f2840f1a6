#include "test.h"

#include "thread.h"

#include <pthread.h>

struct thread_t {
    pthread_t id;
    void (*run)(void *argument);
    void *argument;
};

static void *thread_main(void *self) {
    const thread_t *thread = self;
    thread->run(thread->argument);
    return NULL;
}

thread_t *thread_start(void (*run)(void *argument), void *argument) {
    thread_t *thread = malloc(sizeof(*thread));
    CHECK(thread != NULL);
    *thread = (thread_t){.run = run, .argument = argument};
    pthread_attr_t attributes;
    CHECK(pthread_attr_init(&attributes) == 0 && pthread_attr_setstacksize(&attributes, 256 * KIB) == 0);
    CHECK(pthread_create(&thread->id, &attributes, thread_main, thread) == 0);
    CHECK(pthread_attr_destroy(&attributes) == 0);
    return thread;
}

void thread_join(thread_t *thread) {
    CHECK(pthread_join(thread->id, NULL) == 0);
    free(thread);
}
