/* Runs one workload, and prints its figures in Go's benchmark format. */
#ifndef HARNESS_H
#define HARNESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define INLINE static inline __attribute__((always_inline))

/* From the command line: WORKLOAD LIVE THREADS MILLISECONDS. */
typedef struct job_t {
    size_t live;
    size_t threads;
    uint64_t nanoseconds;
} job_t;
extern job_t job;

typedef struct workload_t {
    const char *name;
    void (*run)(void);
} workload_t;

int run_workload(int argc, char **argv, const workload_t *workloads, size_t count);

/* Does a stretch of work, long enough to hide the call, and returns how many operations it was. */
typedef size_t (*pass_fn)(size_t thread);

/* Warms up, then reports the time of one operation. */
void time_passes(pass_fn pass);

/* The same over all of `threads` threads. They are still running when it returns. */
void time_threads(pass_fn pass, size_t threads);

void report(double figure, const char *unit);
void require(bool condition, const char *failure);
uint64_t now(void);
double resident_bytes(void);

/* Zeroed and already resident. It is mapped directly, so no contestant's allocator sees it. */
void *scratch(size_t bytes);

/* Makes the compiler believe that all of *pointer is read and written here. */
INLINE void escape(const void *pointer) {
    __asm__ volatile("" : : "r"(pointer) : "memory");
}

INLINE size_t random_below(uint64_t *state, size_t bound) {
    *state = *state * UINT64_C(6364136223846793005) + 1;
    return (size_t)((*state >> 32) * bound >> 32);
}

#endif
