/* One stack allocator, chosen by a WITH_ macro; without one it is dima. Each keeps
 * its memory from frame to frame. */
#ifndef STACK_CONTESTANT_H
#define STACK_CONTESTANT_H

#include "harness.h"

#include <stdlib.h>

#ifdef WITH_APR
typedef int drop_result_t;
#define DROP_RESULT 0
#else
typedef void drop_result_t;
#define DROP_RESULT
#endif
typedef drop_result_t (*drop_fn)(void *value);

#if defined(WITH_OBSTACK)
#include <obstack.h>

/* An obstack has no drops, so its user chains them. */
typedef struct record_t {
    struct record_t *previous;
    drop_fn drop;
} record_t;

typedef struct arena_t {
    struct obstack obstack;
    char *bottom;
    record_t *drops;
} arena_t;

INLINE arena_t *arena_open(size_t capacity) {
    static arena_t arena;
    obstack_specify_allocation(&arena.obstack, (int)capacity, 8, malloc, free);
    arena.bottom = obstack_alloc(&arena.obstack, 0);
    return &arena;
}

INLINE void *arena_alloc(arena_t *arena, size_t size, size_t align, drop_fn drop) {
    (void)align;
    if (drop == NULL) {
        return obstack_alloc(&arena->obstack, (int)size);
    }
    record_t *record = obstack_alloc(&arena->obstack, (int)(sizeof(record_t) + size));
    *record = (record_t){arena->drops, drop};
    arena->drops = record;
    return record + 1;
}

INLINE void arena_reset(arena_t *arena) {
    for (record_t *record = arena->drops; record != NULL; record = record->previous) {
        record->drop(record + 1);
    }
    arena->drops = NULL;
    obstack_free(&arena->obstack, arena->bottom);
}

INLINE void arena_close(arena_t *arena) {
    obstack_free(&arena->obstack, NULL);
}

#elif defined(WITH_APR)
#include <apr_general.h>
#include <apr_pools.h>

typedef apr_pool_t arena_t;

__attribute__((constructor)) static void start_apr(void) {
    require(apr_initialize() == APR_SUCCESS, "cannot start APR");
}

/* A pool takes no size. Its allocator keeps every block that the pool gives back. */
INLINE arena_t *arena_open(size_t capacity) {
    (void)capacity;
    arena_t *arena;
    require(apr_pool_create(&arena, NULL) == APR_SUCCESS, "cannot create the pool");
    return arena;
}

INLINE void *arena_alloc(arena_t *arena, size_t size, size_t align, drop_fn drop) {
    (void)align;
    void *value = apr_palloc(arena, size);
    if (drop != NULL) {
        apr_pool_cleanup_register(arena, value, drop, apr_pool_cleanup_null);
    }
    return value;
}

#define arena_reset apr_pool_clear
#define arena_close apr_pool_destroy

#else
#include <dima.h>

typedef dima_stack_t arena_t;

INLINE arena_t *arena_open(size_t capacity) {
    arena_t *arena = dima_stack_create(capacity);
    require(arena != NULL, "cannot create the stack");
    return arena;
}

#define arena_alloc dima_stack_alloc
#define arena_reset dima_stack_reset
#define arena_close dima_stack_destroy

#endif

#endif
