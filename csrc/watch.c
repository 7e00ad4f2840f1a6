/* Shows AddressSanitizer and Valgrind which bytes are dead. A watched allocator
 * leaves the inline paths, so those carry no code for tools, and a library built
 * without a sanitizer still serves a program built with one. */
#include "internal.h"

#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define DIMA_BUILT_WITH_ASAN
#endif
#endif

#if defined(__ELF__) || defined(__SANITIZE_ADDRESS__) || defined(DIMA_BUILT_WITH_ASAN)
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the sanitizer's own names */
__attribute__((weak)) void __asan_poison_memory_region(const volatile void *memory, size_t size);
__attribute__((weak)) void __asan_unpoison_memory_region(const volatile void *memory, size_t size);
__attribute__((weak)) void __asan_handle_no_return(void);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#define DIMA_ASAN_IS_RUNNING (__asan_poison_memory_region != NULL)
#define DIMA_ASAN_HIDE(memory, size) __asan_poison_memory_region(memory, size)
#define DIMA_ASAN_SHOW(memory, size) __asan_unpoison_memory_region(memory, size)
#define DIMA_ASAN_FORGET_FRAMES() __asan_handle_no_return()
#else
#define DIMA_ASAN_FORGET_FRAMES() ((void)0)
#define DIMA_ASAN_IS_RUNNING false
#define DIMA_ASAN_HIDE(memory, size) ((void)(memory), (void)(size))
#define DIMA_ASAN_SHOW(memory, size) ((void)(memory), (void)(size))
#endif

#if defined(__linux__) && __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
/* Only memcheck answers this, so a profile under callgrind shows the inline paths. */
#define DIMA_VALGRIND_IS_RUNNING (VALGRIND_MAKE_MEM_DEFINED(NULL, 0) != 0)
#define DIMA_VALGRIND_HIDE(memory, size) ((void)VALGRIND_MAKE_MEM_NOACCESS(memory, size))
#define DIMA_VALGRIND_SHOW(memory, size) ((void)VALGRIND_MAKE_MEM_UNDEFINED(memory, size))
#else
#define DIMA_VALGRIND_IS_RUNNING false
#define DIMA_VALGRIND_HIDE(memory, size) ((void)0)
#define DIMA_VALGRIND_SHOW(memory, size) ((void)0)
#endif

#define DIMA_DEAD_BYTE 0xdd

bool dima_watch_has_tool(void) {
    if (DIMA_ASAN_IS_RUNNING) {
        return true;
    }
    return DIMA_VALGRIND_IS_RUNNING;
}

void dima_watch_hide(const void *memory, size_t size) {
    if (DIMA_ASAN_IS_RUNNING) {
        DIMA_ASAN_HIDE(memory, size);
    }
    DIMA_VALGRIND_HIDE(memory, size);
}

void dima_watch_show(const void *memory, size_t size) {
    if (DIMA_ASAN_IS_RUNNING) {
        DIMA_ASAN_SHOW(memory, size);
    }
    DIMA_VALGRIND_SHOW(memory, size);
}

/* Moves the end of an array that changes size in place. */
void dima_watch_resize(const char *array, size_t old_size, size_t size) {
    if (size > old_size) {
        dima_watch_show(array + old_size, size - old_size);
    } else {
        dima_watch_hide(array + size, old_size - size);
    }
}

/* Hides memory that held values. Parts of it may be hidden already. */
void dima_watch_mark_dead(const dima_host_t *host, void *memory, size_t size) {
    if (host->fills) {
        dima_watch_show(memory, size);
        memset(memory, DIMA_DEAD_BYTE, size);
    }
    dima_watch_hide(memory, size);
}

/* Whether dead memory still has its pattern. Under a tool, a write was reported as it happened. */
bool dima_watch_is_untouched(const void *memory, size_t size) {
    const unsigned char *bytes = memory;
    return dima_watch_has_tool() || size == 0 ||
           (bytes[0] == DIMA_DEAD_BYTE && memcmp(bytes, bytes + 1, size - 1) == 0);
}

/* A panic in Go discards the C frames below it, cgo's own included, whose red
 * zones would stay poisoned under later calls. */
void dima_watch_forget_frames(void) {
    if (DIMA_ASAN_IS_RUNNING) {
        DIMA_ASAN_FORGET_FRAMES();
    }
}
