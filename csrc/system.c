/* What the library needs from libc and the operating system. */
#include "internal.h"

#include <stdio.h>
#include <stdlib.h>

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <malloc.h>
#include <windows.h>
#else
#include <sched.h>
#endif

#ifdef __GLIBC__
#include <malloc.h>
#endif

#ifdef __linux__
#include <sys/syscall.h>
/* A header-only user may have included libc's headers under -std=c11, which
 * hides these. The constants are the kernel's ABI. */
int madvise(void *address, size_t length, int advice);
long syscall(long number, ...);
#define DIMA_MADV_HUGEPAGE 14
#define DIMA_MEMBARRIER_QUERY 0
#define DIMA_MEMBARRIER_PRIVATE_EXPEDITED 8
#define DIMA_MEMBARRIER_REGISTER_PRIVATE_EXPEDITED 16
#endif

void dima_system_abort(const char *operation, const char *name, const char *problem) {
    (void)fprintf(stderr, "dima: %s on %s: %s\n", operation, name, problem);
    (void)fflush(stderr);
    abort();
}

#ifdef _WIN32

static void *dima_system_allocate(void *context, size_t size, size_t align) {
    (void)context;
    return _aligned_malloc(size, align);
}

static void dima_system_deallocate(void *context, void *memory, size_t size) {
    (void)context;
    (void)size;
    _aligned_free(memory);
}

void dima_system_yield(void) {
    SwitchToThread();
}

void dima_lock_init(dima_lock_t *lock) {
    InitializeSRWLock((SRWLOCK *)lock);
}

void dima_lock_destroy(dima_lock_t *lock) {
    (void)lock;
}

void dima_lock_acquire(dima_lock_t *lock) {
    AcquireSRWLockExclusive((SRWLOCK *)lock);
}

void dima_lock_release(dima_lock_t *lock) {
    ReleaseSRWLockExclusive((SRWLOCK *)lock);
}

#else

static void *dima_system_allocate(void *context, size_t size, size_t align) {
    (void)context;
#ifdef __linux__
    /* One fault fills a huge page, and one TLB entry covers it. */
    size_t huge_size = (size + DIMA_HUGE_PAGE / 8) & ~(DIMA_HUGE_PAGE - 1);
    if (huge_size != 0) {
        void *memory = aligned_alloc(DIMA_HUGE_PAGE, dima_size_round_up(size, DIMA_HUGE_PAGE));
        if (memory != NULL) {
            (void)madvise(memory, huge_size, DIMA_MADV_HUGEPAGE);
        }
        return memory;
    }
#endif
    return align <= _Alignof(max_align_t) ? malloc(size) : aligned_alloc(align, dima_size_round_up(size, align));
}

static void dima_system_deallocate(void *context, void *memory, size_t size) {
    (void)context;
    (void)size;
    free(memory);
}

void dima_system_yield(void) {
    (void)sched_yield();
}

void dima_lock_init(dima_lock_t *lock) {
    (void)pthread_mutex_init(lock, NULL);
}

void dima_lock_destroy(dima_lock_t *lock) {
    (void)pthread_mutex_destroy(lock);
}

void dima_lock_acquire(dima_lock_t *lock) {
    (void)pthread_mutex_lock(lock);
}

void dima_lock_release(dima_lock_t *lock) {
    (void)pthread_mutex_unlock(lock);
}

#endif

const dima_backing_t dima_system_backing = {dima_system_allocate, dima_system_deallocate, NULL};

/* glibc's free keeps pages that are not at the top of its heap. */
void dima_system_trim(void) {
#ifdef __GLIBC__
    (void)malloc_trim(0);
#endif
}

bool dima_system_has_barrier(void) {
#if DIMA_REMOTE_FENCE
    long commands = syscall(SYS_membarrier, DIMA_MEMBARRIER_QUERY, 0, 0);
    return commands > 0 && (commands & DIMA_MEMBARRIER_PRIVATE_EXPEDITED) != 0;
#else
    return true;
#endif
}

/* Runs the fence that dima_cache_enter leaves out, on every running thread. */
void dima_system_barrier(void) {
#if DIMA_REMOTE_FENCE
    /* It fails until the process registers, which is slow and which most never need. */
    if (syscall(SYS_membarrier, DIMA_MEMBARRIER_PRIVATE_EXPEDITED, 0, 0) != 0 &&
        (syscall(SYS_membarrier, DIMA_MEMBARRIER_REGISTER_PRIVATE_EXPEDITED, 0, 0) != 0 ||
         syscall(SYS_membarrier, DIMA_MEMBARRIER_PRIVATE_EXPEDITED, 0, 0) != 0)) {
        dima_system_abort("membarrier", "a shared head", "the kernel refused the call");
    }
#endif
}
