#include "harness.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define SECOND UINT64_C(1000000000)

job_t job;

void require(bool condition, const char *failure) {
    if (!condition) {
        (void)fprintf(stderr, "%s\n", failure);
        _Exit(EXIT_FAILURE);
    }
}

void report(double figure, const char *unit) {
    printf("BenchmarkRow 1 %.4f %s\n", figure, unit);
}

uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

double resident_bytes(void) {
    char line[256];
    FILE *file = fopen("/proc/self/statm", "r");
    require(file != NULL && fgets(line, sizeof(line), file) != NULL && fclose(file) == 0, "cannot read statm");
    return strtod(strchr(line, ' '), NULL) * (double)sysconf(_SC_PAGESIZE);
}

void *scratch(size_t bytes) {
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    require(memory != MAP_FAILED, "out of memory");
    return memory;
}

static double repeat_for(pass_fn pass, uint64_t nanoseconds) {
    uint64_t start = now();
    uint64_t operations = 0;
    uint64_t elapsed;
    do {
        operations += pass(0);
        elapsed = now() - start;
    } while (elapsed < nanoseconds);
    return (double)elapsed / (double)operations;
}

void time_passes(pass_fn pass) {
    repeat_for(pass, job.nanoseconds / 3);
    report(repeat_for(pass, job.nanoseconds), "ns/op");
}

typedef struct worker_t {
    _Alignas(128) _Atomic uint64_t operations;
    pass_fn pass;
    size_t index;
} worker_t;

static void *work(void *argument) {
    worker_t *worker = argument;
    for (;;) {
        worker->operations += worker->pass(worker->index);
    }
    return NULL;
}

static uint64_t operations_after(const worker_t *workers, size_t threads, uint64_t nanoseconds) {
    nanosleep(&(struct timespec){(time_t)(nanoseconds / SECOND), (long)(nanoseconds % SECOND)}, NULL);
    uint64_t total = 0;
    for (size_t i = 0; i < threads; i++) {
        total += workers[i].operations;
    }
    return total;
}

void time_threads(pass_fn pass, size_t threads) {
    worker_t *workers = scratch(threads * sizeof(worker_t));
    for (size_t i = 0; i < threads; i++) {
        pthread_t thread;
        workers[i].pass = pass;
        workers[i].index = i;
        require(pthread_create(&thread, NULL, work, &workers[i]) == 0, "cannot start a thread");
    }
    uint64_t before = operations_after(workers, threads, job.nanoseconds / 2);
    uint64_t start = now();
    uint64_t after;
    do {
        after = operations_after(workers, threads, job.nanoseconds);
    } while (after == before);
    report((double)(now() - start) / (double)(after - before), "ns/op");
}

static size_t parse_count(const char *text) {
    char *end;
    long count = strtol(text, &end, 10);
    require(*end == '\0' && count > 0, "LIVE, THREADS and MILLISECONDS must be positive numbers");
    return (size_t)count;
}

int run_workload(int argc, char **argv, const workload_t *workloads, size_t count) {
    for (size_t i = 0; argc == 5 && i < count; i++) {
        if (strcmp(argv[1], workloads[i].name) == 0) {
            job = (job_t){parse_count(argv[2]), parse_count(argv[3]), parse_count(argv[4]) * (SECOND / 1000)};
            workloads[i].run();
            /* Not exit: an allocator's exit handlers would race with the workers. */
            _Exit(fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
        }
    }
    (void)fprintf(stderr, "usage: %s WORKLOAD LIVE THREADS MILLISECONDS\nworkloads:", argv[0]);
    for (size_t i = 0; i < count; i++) {
        (void)fprintf(stderr, " %s", workloads[i].name);
    }
    (void)fprintf(stderr, "\n");
    return EXIT_FAILURE;
}
