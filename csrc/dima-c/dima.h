/* The macros of Flint's original dima.h, over this library.
 *
 * Either define DIMA_IMPLEMENTATION in one C file before including this and link
 * nothing, or link libdima. */
#ifndef DIMA_C_DIMA_H
#define DIMA_C_DIMA_H

/* Programs written for the original lean on these. */
#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../dima.h"

/* Creates the head behind DIMA_DEFINE. Before main nobody can handle a failure. */
__attribute__((nothrow)) static inline dima_head_t *dima_macro_create_head(const char *name, const void *default_value,
                                                                           size_t size, size_t align) {
    dima_head_options_t options;
    memset(&options, 0, sizeof(options));
    options.name = name;
    options.default_value = default_value;
    options.type_size = size;
    options.align = align;
    dima_head_t *head = NULL;
    if (dima_head_create(&options, &head) != DIMA_OK) {
        (void)fprintf(stderr, "dima: DIMA_DEFINE on %s: the head could not be created\n", name);
        abort();
    }
    return head;
}

/* Being pure, this is removed where a program ignores VAR_VALID's result. */
__attribute__((pure, noinline, unused)) static bool dima_macro_search(const void *value) {
    return dima_is_valid(value);
}

/* Through this the compiler does not warn that such a call has no effect. */
static inline bool dima_macro_is_valid(const void *value) {
    return dima_macro_search(value);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): T and p are a type and a name */

#define DIMA_MACRO_HEAD(T, name, value) dima_macro_create_head(name, &value, sizeof(T), __alignof__(T))

/* C++ may compute the default at start-up, after the constructor functions have run. */
#ifdef __cplusplus
#define DIMA_MACRO_DEFINE(T, head, starter, name, value)                               \
    static_assert(__is_trivially_copyable(T), "dima copies a default value as bytes"); \
    static dima_head_t *head = DIMA_MACRO_HEAD(T, name, value);
#else
#define DIMA_MACRO_DEFINE(T, head, starter, name, value)     \
    static dima_head_t *head;                                \
    __attribute__((constructor)) static void starter(void) { \
        head = DIMA_MACRO_HEAD(T, name, value);              \
    }
#endif

/* At file scope: a head dima_head_T, ready before main, whose values start as
 * the given initializer. */
#define DIMA_DEFINE(T, ...)                                                           \
    static T dima_default_value_##T = {__VA_ARGS__};                                  \
    DIMA_MACRO_DEFINE(T, dima_head_##T, dima_define_##T, #T, dima_default_value_##T)  \
    __attribute__((unused)) static inline void dima_cleanup_##T(T *const *variable) { \
        dima_release(&dima_head_##T, *variable);                                      \
    }

/* Declares `T *p`, released at the end of its scope. */
#define VAR(T, p) __attribute__((cleanup(dima_cleanup_##T), unused)) T *p

/* A VAR that holds a new value, or NULL when memory runs out. */
#define ALLOC(T, p) VAR(T, p) = (T *)dima_value_allocate(dima_head_##T, (sizeof(T) + 7) / 8 * 8)

/* Releases what `p` holds now, unless that is NULL, at the end of the scope. */
#define DEFER_RELEASE(T, p) VAR(T, dima_deferred_##p) = (p)

#define REF(T, p) ((T *)dima_retain(p))
#define RELEASE(T, p) dima_release(&dima_head_##T, p)
#define RESERVE(T, n) dima_reserve(&dima_head_##T, n)
#define GET_CAPACITY(T) dima_get_active_capacity(dima_head_##T)
#define GET_USED_COUNT(T) dima_get_used_count(dima_head_##T)
#define VAR_VALID(p) dima_macro_is_valid(p)

/* NOLINTEND(bugprone-macro-parentheses) */

#ifndef LIKELY
#define LIKELY(condition) DIMA_LIKELY(condition)
#endif
#ifndef UNLIKELY
#define UNLIKELY(condition) DIMA_UNLIKELY(condition)
#endif

#endif

/* Outside the guard: a file may include this header before it defines the switch. */
#ifdef DIMA_IMPLEMENTATION
#ifdef __cplusplus
#error "define DIMA_IMPLEMENTATION in a C file, or link libdima"
#endif
#include "../sources.h"
#endif
