//go:build cgo && !dima_dynamic

#include "ctest.h"

#include <pthread.h>
#include <stdlib.h>

struct ctest_releaser_t {
    dima_head_t **head_ref;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t sent, received;
    void *queue[CTEST_QUEUE_ROOM]; /* NULL ends the thread */
};

static void ctest_require(bool succeeded) {
    if (!succeeded) {
        abort();
    }
}

/* Returns with the lock held, once the queue's length is other than `length`. */
static void ctest_releaser_wait_out(ctest_releaser_t *releaser, size_t length) {
    ctest_require(pthread_mutex_lock(&releaser->lock) == 0);
    while (releaser->sent - releaser->received == length) {
        ctest_require(pthread_cond_wait(&releaser->changed, &releaser->lock) == 0);
    }
}

static void ctest_releaser_announce(ctest_releaser_t *releaser) {
    ctest_require(pthread_cond_broadcast(&releaser->changed) == 0 && pthread_mutex_unlock(&releaser->lock) == 0);
}

static void *ctest_releaser_run(void *argument) {
    ctest_releaser_t *releaser = argument;
    for (;;) {
        ctest_releaser_wait_out(releaser, 0);
        void *value = releaser->queue[releaser->received++ % CTEST_QUEUE_ROOM];
        ctest_releaser_announce(releaser);
        if (value == NULL) {
            return NULL;
        }
        ctest_release(releaser->head_ref, value);
    }
}

ctest_releaser_t *ctest_releaser_start(dima_head_t **head_ref) {
    ctest_releaser_t *releaser = calloc(1, sizeof(*releaser));
    ctest_require(releaser != NULL);
    releaser->head_ref = head_ref;
    ctest_require(pthread_mutex_init(&releaser->lock, NULL) == 0 && pthread_cond_init(&releaser->changed, NULL) == 0 &&
                  pthread_create(&releaser->thread, NULL, ctest_releaser_run, releaser) == 0);
    return releaser;
}

void ctest_releaser_send(ctest_releaser_t *releaser, void *value) {
    ctest_releaser_wait_out(releaser, CTEST_QUEUE_ROOM);
    releaser->queue[releaser->sent++ % CTEST_QUEUE_ROOM] = value;
    ctest_releaser_announce(releaser);
}

void ctest_releaser_finish(ctest_releaser_t *releaser) {
    ctest_releaser_send(releaser, NULL);
    ctest_require(pthread_join(releaser->thread, NULL) == 0 && pthread_cond_destroy(&releaser->changed) == 0 &&
                  pthread_mutex_destroy(&releaser->lock) == 0);
    free(releaser);
}
