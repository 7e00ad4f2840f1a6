/* A worker thread that makes an echo of each sound it is given. */
#ifndef WORKER_H
#define WORKER_H

#include <dima.h>

enum { SOUND_SAMPLES = 16, SOUND_ALIGN = 64 };

/* The start of each value in the pool, which aligns it to SOUND_ALIGN. */
typedef struct sound_t {
    float samples[SOUND_SAMPLES];
    struct sound_t *next; /* in one of the worker's queues */
} sound_t;

typedef struct worker_t worker_t;

/* `sounds` is a shared head that outlives the worker. NULL on failure. */
worker_t *worker_start(dima_head_t **sounds);

/* Takes over one reference. A sound can be in the queue only once at a time. */
void worker_submit(worker_t *worker, sound_t *sound);

/* Waits for the next echo, which the caller owns. NULL if none is on its way:
 * a sound has no echo if the pool had no room for one. */
sound_t *worker_receive(worker_t *worker);

/* Finishes the queue, releases the echoes that were not received, and frees the
 * worker. No other thread may be calling it. */
void worker_stop(worker_t *worker);

bool worker_is_this_thread(void);

#endif
