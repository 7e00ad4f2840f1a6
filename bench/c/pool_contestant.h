/* One allocator of counted values, chosen by a WITH_ macro; without one it is dima.
 * `kind` is a constant at every call that is timed, so its branches compile away. */
#ifndef POOL_CONTESTANT_H
#define POOL_CONTESTANT_H

#include "harness.h"

#include <stdlib.h>
#include <string.h>

#ifndef VALUE_SIZE
#define VALUE_SIZE 32
#endif

typedef union value_t {
    uint64_t words[VALUE_SIZE / 8];
    union value_t *children[2];
} value_t;

typedef enum kind_t {
    PLAIN,
    TREE,   /* a dying value releases its children */
    SHARED, /* any thread may release it */
} kind_t;

#if defined(WITH_MIMALLOC)
#include <mimalloc.h>
#define PEER_ALLOCATE(size) ((size) <= MI_SMALL_SIZE_MAX ? mi_malloc_small(size) : mi_malloc(size))
#define PEER_FREE(memory, size) mi_free(memory)
#elif defined(WITH_JEMALLOC)
#include <jemalloc/jemalloc.h>
#define PEER_ALLOCATE(size) malloc(size)
#define PEER_FREE(memory, size) sdallocx(memory, size, 0)
#elif defined(WITH_TCMALLOC)
#include <gperftools/tcmalloc.h>
#define PEER_ALLOCATE(size) tc_malloc(size)
#define PEER_FREE(memory, size) tc_free_sized(memory, size)
#elif defined(WITH_GLIBC)
#define PEER_ALLOCATE(size) malloc(size)
#define PEER_FREE(memory, size) free(memory)
#endif

#ifdef PEER_ALLOCATE

typedef struct counted_t {
    uint64_t count;
    value_t value;
} counted_t;

/* Both are hidden from the compiler, which would copy a constant default, or a
 * large constant size, with a slow string instruction. */
static value_t default_value;
static size_t default_size = sizeof(value_t);

INLINE counted_t *counted_of(value_t *value) {
    return (counted_t *)((uintptr_t)value - offsetof(counted_t, value));
}

static void pool_open(kind_t kind) {
    default_value.words[0] = kind != TREE;
    escape(&default_value);
    escape(&default_size);
}

INLINE value_t *pool_allocate(void) {
    counted_t *counted = PEER_ALLOCATE(sizeof(counted_t));
    if (counted == NULL) {
        abort();
    }
    counted->count = 1;
    memcpy(&counted->value, &default_value, sizeof(value_t) <= 256 ? sizeof(value_t) : default_size);
    return &counted->value;
}

INLINE void pool_retain(value_t *value) {
    counted_of(value)->count++;
}

static void drop_children(value_t *value);

INLINE void pool_release(value_t *value, kind_t kind) {
    counted_t *counted = counted_of(value);
    if ((kind == SHARED ? __atomic_sub_fetch(&counted->count, 1, __ATOMIC_ACQ_REL) : --counted->count) == 0) {
        if (kind == TREE) {
            drop_children(value);
        }
        PEER_FREE(counted, sizeof(counted_t));
    }
}

/* Ends the pool and the values that are still live. */
INLINE void pool_close(value_t **values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        pool_release(values[i], PLAIN);
    }
}

#else

#ifdef WITH_MACROS
#include <dima-c/dima.h>

DIMA_DEFINE(value_t, .words = {1})

static void pool_open(kind_t kind) {
    require(kind == PLAIN && dima_head_value_t != NULL, "the macros have one plain head");
}

INLINE value_t *pool_allocate(void) {
    ALLOC(value_t, scoped);
    value_t *value = scoped;
    scoped = NULL;
    return value;
}

#else
#include <dima.h>

static dima_head_t *dima_head_value_t;

static void drop_children(value_t *value);

static void drop_node(void *value, void *context) {
    (void)context;
    drop_children(value);
}

static void pool_open(kind_t kind) {
    value_t default_value = {.words = {kind != TREE}};
    dima_head_options_t options = {
        .default_value = &default_value,
        .type_size = sizeof(value_t),
        .align = _Alignof(value_t),
        .drop = kind == TREE ? drop_node : NULL,
        .shared = kind == SHARED,
    };
    require(dima_head_create(&options, &dima_head_value_t) == DIMA_OK, "cannot create the head");
}

INLINE value_t *pool_allocate(void) {
    value_t *value = dima_allocate(&dima_head_value_t);
    if (value == NULL) {
        abort();
    }
    return value;
}
#endif

INLINE void pool_retain(value_t *value) {
    dima_retain(value);
}

INLINE void pool_release(value_t *value, kind_t kind) {
    (void)kind;
    dima_release(&dima_head_value_t, value);
}

INLINE void pool_close(value_t **values, size_t count) {
    (void)values;
    (void)count;
    dima_destroy_head(&dima_head_value_t);
}

#define POOL_CAPACITY() dima_get_active_capacity(dima_head_value_t)

#endif

__attribute__((unused)) static inline void drop_children(value_t *value) {
    if (value->children[0] != NULL) {
        pool_release(value->children[0], TREE);
    }
    if (value->children[1] != NULL) {
        pool_release(value->children[1], TREE);
    }
}

#endif
