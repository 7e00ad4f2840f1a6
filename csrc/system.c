/* What the library needs from libc and the operating system, memory aside. */
#include "internal.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

void dima_system_abort(const char *operation, const char *name, const char *problem) {
    (void)fprintf(stderr, "dima: %s on %s: %s\n", operation, name, problem);
    (void)fflush(stderr);
    abort();
}

/* Only differences matter, and a jump of the clock only frees idle memory early. */
uint32_t dima_system_seconds(void) {
    return (uint32_t)time(NULL);
}

static void (*dima_exit_call)(void);

#ifdef _WIN32

#define DIMA_NO_FLS_INDEX 0xffffffffUL
#define DIMA_PIN_MODULE_AT_ADDRESS 5

void DIMA_WIN32(dima_win_acquire(dima_lock_t *lock), AcquireSRWLockExclusive, 4);
void DIMA_WIN32(dima_win_release(dima_lock_t *lock), ReleaseSRWLockExclusive, 4);
int DIMA_WIN32(dima_win_yield(void), SwitchToThread, 0);
unsigned long DIMA_WIN32(dima_win_fls_alloc(void(__stdcall *call)(void *value)), FlsAlloc, 4);
int DIMA_WIN32(dima_win_fls_set(unsigned long index, void *value), FlsSetValue, 8);
int DIMA_WIN32(dima_win_module(unsigned long flags, const void *address, void **module), GetModuleHandleExW, 12);

void dima_system_yield(void) {
    (void)dima_win_yield();
}

void dima_lock_init(dima_lock_t *lock) {
    lock->state = NULL;
}

void dima_lock_destroy(dima_lock_t *lock) {
    (void)lock;
}

void dima_lock_acquire(dima_lock_t *lock) {
    dima_win_acquire(lock);
}

void dima_lock_release(dima_lock_t *lock) {
    dima_win_release(lock);
}

/* Windows also calls this when one thread deletes another's fiber. */
static void __stdcall dima_fiber_ends(void *thread) {
    if (thread == &dima_thread) {
        dima_exit_call();
    }
}

/* Has `call` run on this thread when it exits. Callers take turns, and all pass the same function. */
bool dima_system_call_at_thread_exit(void (*call)(void)) {
    static unsigned long index = DIMA_NO_FLS_INDEX;
    if (index == DIMA_NO_FLS_INDEX) {
        dima_exit_call = call;
        index = dima_win_fls_alloc(dima_fiber_ends);
    }
    return index != DIMA_NO_FLS_INDEX && dima_win_fls_set(index, &dima_thread) != 0;
}

/* A DLL must outlast the threads that will call into it as they exit. */
__attribute__((constructor)) static void dima_pin_module(void) {
    void *module;
    (void)dima_win_module(DIMA_PIN_MODULE_AT_ADDRESS, &dima_exit_call, &module);
}

#else

#include <sched.h>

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

static pthread_key_t dima_exit_key;

static void dima_thread_ends(void *thread) {
    (void)thread;
    dima_exit_call();
}

/* Has `call` run on this thread when it exits. Callers take turns, and all pass the same function. */
bool dima_system_call_at_thread_exit(void (*call)(void)) {
    if (dima_exit_call == NULL && pthread_key_create(&dima_exit_key, dima_thread_ends) == 0) {
        dima_exit_call = call;
    }
    return dima_exit_call != NULL && pthread_setspecific(dima_exit_key, &dima_thread) == 0;
}

/* A plug-in that links dima may be unloaded while its threads live on. */
__attribute__((destructor)) static void dima_forget_exit_key(void) {
    if (dima_exit_call != NULL) {
        (void)pthread_key_delete(dima_exit_key);
    }
}

#endif

#if DIMA_REMOTE_FENCE

#include <sys/syscall.h>

/* A header-only user may have included libc's headers under -std=c11, which
 * hides these. The constants are the kernel's ABI. */
long syscall(long number, ...);
int nanosleep(const struct timespec *duration, struct timespec *left);
#define DIMA_MEMBARRIER_PRIVATE_EXPEDITED 8
#define DIMA_MEMBARRIER_REGISTER_PRIVATE_EXPEDITED 16

static bool dima_membarrier(int command) {
    return syscall(SYS_membarrier, command, 0, 0) == 0;
}

/* Returns once every other thread's earlier stores are visible. False if the kernel
 * refused to see to that, and it took a long wait. */
bool dima_system_fence_all_threads(void) {
    /* It fails until the process registers, which is slow and which most never need. */
    if (dima_membarrier(DIMA_MEMBARRIER_PRIVATE_EXPEDITED) ||
        (dima_membarrier(DIMA_MEMBARRIER_REGISTER_PRIVATE_EXPEDITED) &&
         dima_membarrier(DIMA_MEMBARRIER_PRIVATE_EXPEDITED))) {
        return true;
    }
    /* An x86 core drains its stores by itself within microseconds, and at any
     * interrupt. This spans two of the kernel's slowest ticks. */
    struct timespec left = {0, 20000000};
    for (int tries = 0; tries < 1000 && nanosleep(&left, &left) != 0; tries++) {
    }
    return false;
}

#else

/* Here every cache's owner runs its own fence. */
bool dima_system_fence_all_threads(void) {
    return false;
}

#endif
