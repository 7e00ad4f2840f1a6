#include "worker.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct queue_t {
    sound_t *first, *last;
} queue_t;

struct worker_t {
    dima_head_t **sounds;
    pthread_t thread;
    pthread_cond_t changed;
    pthread_mutex_t lock; /* guards the rest */
    queue_t inputs, echoes;
    size_t unfinished; /* the inputs, and the one in hand */
    bool stopping;
};

static _Thread_local bool is_worker;

static void queue_push(queue_t *queue, sound_t *sound) {
    sound->next = NULL;
    *(queue->first == NULL ? &queue->first : &queue->last->next) = sound;
    queue->last = sound;
}

static sound_t *queue_pop(queue_t *queue) {
    sound_t *sound = queue->first;
    if (sound != NULL) {
        queue->first = sound->next;
    }
    return sound;
}

/* Consumes a reference to `sound`. NULL if the pool has no room. */
static sound_t *make_echo(dima_head_t **sounds, sound_t *sound) {
    sound_t *echo = dima_allocate(sounds);
    for (int i = 0; echo != NULL && i < SOUND_SAMPLES; i++) {
        echo->samples[i] = sound->samples[i] / 2;
    }
    dima_release(sounds, sound); /* if it is the last, Go's Drop runs here */
    return echo;
}

static void *worker_run(void *argument) {
    worker_t *worker = argument;
    is_worker = true;
    pthread_mutex_lock(&worker->lock);
    while (worker->unfinished != 0 || !worker->stopping) {
        sound_t *sound = queue_pop(&worker->inputs);
        if (sound == NULL) {
            pthread_cond_wait(&worker->changed, &worker->lock);
            continue;
        }
        pthread_mutex_unlock(&worker->lock); /* a Drop may submit another sound */
        sound_t *echo = make_echo(worker->sounds, sound);
        pthread_mutex_lock(&worker->lock);
        if (echo != NULL) {
            queue_push(&worker->echoes, echo);
        }
        worker->unfinished--;
        pthread_cond_broadcast(&worker->changed);
    }
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

static void worker_free(worker_t *worker) {
    pthread_cond_destroy(&worker->changed);
    pthread_mutex_destroy(&worker->lock);
    free(worker);
}

worker_t *worker_start(dima_head_t **sounds) {
    worker_t *worker = malloc(sizeof(worker_t));
    if (worker == NULL) {
        return NULL;
    }
    *worker = (worker_t){.sounds = sounds, .changed = PTHREAD_COND_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (pthread_create(&worker->thread, NULL, worker_run, worker) != 0) {
        worker_free(worker);
        return NULL;
    }
    return worker;
}

void worker_submit(worker_t *worker, sound_t *sound) {
    pthread_mutex_lock(&worker->lock);
    queue_push(&worker->inputs, sound);
    worker->unfinished++;
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
}

sound_t *worker_receive(worker_t *worker) {
    pthread_mutex_lock(&worker->lock);
    while (worker->echoes.first == NULL && worker->unfinished != 0) {
        pthread_cond_wait(&worker->changed, &worker->lock);
    }
    sound_t *echo = queue_pop(&worker->echoes);
    pthread_mutex_unlock(&worker->lock);
    return echo;
}

void worker_stop(worker_t *worker) {
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    pthread_join(worker->thread, NULL);
    while (worker->echoes.first != NULL) {
        dima_release(worker->sounds, queue_pop(&worker->echoes));
    }
    worker_free(worker);
}

bool worker_is_this_thread(void) {
    return is_worker;
}
