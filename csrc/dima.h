/* dima: reference-counted pools, stacks with markers, and counted arrays.
 *
 * Running out of memory returns NULL, false or a status, and changes nothing.
 * Misuse that the library can see aborts with a message, under NDEBUG too.
 * A stack, and a head or heap that is not shared, belongs to one thread at a time. */
#ifndef DIMA_H
#define DIMA_H

#ifndef __GNUC__
#error "dima needs gcc or clang"
#endif

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DIMA_VERSION_MAJOR 0
#define DIMA_VERSION_MINOR 2
#define DIMA_VERSION_PATCH 0
#define DIMA_VERSION (DIMA_VERSION_MAJOR * 10000 + DIMA_VERSION_MINOR * 100 + DIMA_VERSION_PATCH)

/* Compiled into the caller. The library exports the public ones as well. */
#define DIMA_INLINE inline __attribute__((always_inline))

#ifdef __cplusplus
extern "C" {
#endif

/* The DIMA_VERSION that the library was built with. */
int dima_version(void);

typedef enum dima_status_t {
    DIMA_OK,
    DIMA_NO_MEMORY, /* the backing allocator failed */
    DIMA_LIMIT,     /* limit_bytes, or a limit of the library, was reached */
    DIMA_FULL,      /* a fixed-size stack has no room */
    DIMA_INVALID,   /* an impossible size or alignment */
} dima_status_t;

/* Where an allocator gets its memory, bookkeeping included. `allocate` returns
 * NULL on failure, and `align` is a power of two. Neither function may call
 * dima. Options copy this struct; `context` must outlive the allocator. */
typedef struct dima_backing_t {
    void *(*allocate)(void *context, size_t size, size_t align);
    void (*deallocate)(void *context, void *memory, size_t size);
    void *context;
} dima_backing_t;

/* Exact when no other thread is working, else a close estimate. */
typedef struct dima_stats_t {
    size_t live;       /* values in heads and heaps; stacks do not count theirs */
    size_t live_bytes; /* the sizes of those values, and the used bytes of stacks */
    size_t held_bytes; /* blocks and segments, spares included: what limit_bytes bounds */
    size_t allocators; /* heads, heaps and stacks that are not yet destroyed */
} dima_stats_t;

/* The totals of the whole process. Any thread may call it. */
dima_stats_t dima_process_stats(void);

/* Heads: pools of reference-counted values of one size. */

#define DIMA_BASE_CAPACITY 16 /* slots in a head's first block */
#define DIMA_GROWTH_FACTOR 11 /* in tenths, from one block to the next */
#define DIMA_MAX_ALIGN 65536
#define DIMA_NO_SPARE SIZE_MAX

typedef struct dima_head_t dima_head_t;
typedef struct dima_block_t dima_block_t;

/* Runs once, when a value dies, with no lock held. It may allocate and release.
 * It must return: no longjmp, exception or thread exit. */
typedef void (*dima_head_drop_fn)(void *value, void *context);

/* Zero is the default for every field. */
typedef struct dima_head_options_t {
    const char *name;              /* in messages; copied */
    const void *default_value;     /* type_size bytes, copied; NULL: zeros */
    size_t type_size;              /* may be 0 */
    size_t align;                  /* a power of two; 0: as the size allows, up to 16 */
    size_t limit_bytes;            /* 0: none */
    size_t spare_bytes;            /* empty blocks kept; 0: 4 MiB, or what swings need; DIMA_NO_SPARE: none */
    dima_head_drop_fn drop;        /* NULL: none */
    void *context;                 /* passed to drop */
    const dima_backing_t *backing; /* NULL: malloc */
    bool shared;                   /* any thread may use the head, destroying it aside */
    bool zero_on_release;          /* wipe a value when it dies */
} dima_head_options_t;

/* Stores a new head in *head_ref, or NULL on failure. The caller destroys it. */
dima_status_t dima_head_create(const dima_head_options_t *options, dima_head_t **head_ref);

/* dima_head_create with these two options. NULL on failure. */
dima_head_t *dima_init_head(const void *default_value, size_t type_size);

/* Runs the drop of every live value once, frees everything and sets *head_ref
 * to NULL. Meanwhile values stay readable, allocation fails and release does
 * nothing. Does nothing if *head_ref is NULL; aborts inside the head's own drop. */
void dima_destroy_head(dima_head_t **head_ref);

/* A copy of the default value, with a count of 1 that the caller owns. NULL
 * when memory or the limit runs out. Aborts if the head was destroyed. */
DIMA_INLINE void *dima_allocate(dima_head_t **head_ref);

/* Adds a reference, which the caller owns, and returns `value`. NULL passes
 * through. Aborts on a dead or dying value, and past a count of 2^28 - 1. */
DIMA_INLINE void *dima_retain(void *value);

/* Gives up a reference; the last one runs the drop and frees the slot. Does
 * nothing for NULL or a destroyed head. Aborts on a dead value or the wrong head. */
DIMA_INLINE void dima_release(dima_head_t **head_ref, void *value);

/* Makes room for `n` values in all, held until dima_head_trim. On false no
 * room was added. */
bool dima_reserve(dima_head_t **head_ref, size_t n);

/* Gives every empty block back to the system, and ends a reservation. */
void dima_head_trim(dima_head_t *head);

/* Slots in blocks that are in use or reserved; spares do not count. 0 for NULL. */
size_t dima_get_active_capacity(const dima_head_t *head);

/* Live values. 0 for NULL. */
size_t dima_get_used_count(const dima_head_t *head);

/* Slots in the block at `index`, before the ceiling in bytes applies. It
 * saturates at SIZE_MAX. */
size_t dima_get_block_capacity(size_t index);

/* Zeros for NULL. */
dima_stats_t dima_head_stats(dima_head_t *head);

/* Whether `value` is a live value of any head or heap. Safe for any pointer: it
 * searches every block in the process, so keep it out of hot loops. */
bool dima_is_valid(const void *value);

/* The references to a live value or array; 0 for NULL or a dying one. Aborts on a dead one. */
size_t dima_get_ref_count(const void *value);

/* Lends each live value to `visit`, block by block in address order, until it
 * returns false. `visit` may allocate and release, but not destroy the head;
 * values made meanwhile may be skipped. A shared head retains the value for the
 * call, so other threads may go on working; a value that one of them has only
 * just allocated is still the default. */
typedef bool (*dima_visit_fn)(void *value, void *context);
void dima_head_visit(dima_head_t *head, dima_visit_fn visit, void *context);

/* Names a value without keeping it alive. Copy it freely and never release it;
 * it can be used until its head is destroyed. All zeros names nothing. */
typedef struct dima_weak_t {
    uint64_t serial;
    dima_block_t *block;
    size_t offset;
} dima_weak_t;

/* Stores a weak reference to `value`, which the caller holds. False when memory
 * runs out. Aborts on a dead or dying value, or the wrong head. */
bool dima_weak_create(dima_head_t *head, void *value, dima_weak_t *weak);

/* The value, with a new reference that the caller owns, or NULL if it has died. */
void *dima_weak_upgrade(const dima_weak_t *weak);

/* Heaps: counted byte arrays of any length. */

typedef struct dima_heap_t dima_heap_t;

typedef struct dima_heap_options_t {
    size_t limit_bytes;            /* 0: none */
    const dima_backing_t *backing; /* NULL: malloc */
    bool unshared;                 /* one thread at a time, and no atomics */
} dima_heap_options_t;

/* Stores a new heap in *heap_ref, or NULL on failure. The caller destroys it.
 * NULL options are the defaults. */
dima_status_t dima_heap_create(const dima_heap_options_t *options, dima_heap_t **heap_ref);

/* Frees the heap and every array in it. No other thread may be using it. Does
 * nothing for NULL. */
void dima_heap_destroy(dima_heap_t *heap);

/* `size` zeroed bytes, aligned to 16, with a count of 1 that the caller owns;
 * dima_retain adds more. NULL when memory or the limit runs out. */
void *dima_heap_allocate(dima_heap_t *heap, size_t size);

/* dima_heap_allocate that does not clear the bytes, for malloc hooks. */
void *dima_heap_allocate_uninit(dima_heap_t *heap, size_t size);

/* Consumes `array`, which may be NULL, and returns its successor of `size` bytes:
 * in place if there is room. New bytes are zero, and growing in small steps takes
 * amortised constant time for each. NULL, with nothing changed, when memory or the
 * limit runs out; shrinking never fails. Aborts on a dead array, the wrong heap,
 * or an array with more than one reference. */
void *dima_heap_reallocate(dima_heap_t *heap, void *array, size_t size);

/* Gives up a reference. Does nothing for NULL. Aborts on a dead array or the
 * wrong heap. */
void dima_heap_release(dima_heap_t *heap, void *array);

/* The size that a live array was last given. */
size_t dima_heap_array_size(const void *array);

/* Makes room for an array of `bytes` in a heap at its limit. It lends `visit` the
 * arrays of the emptiest blocks, each retained for its call, until that returns
 * false. `visit` releases each, after copying it if the heap has room. Nothing new
 * goes into those blocks meanwhile, and at the end the emptied ones are freed.
 * No other thread may reallocate during the call, since a lent array has two owners. */
void dima_heap_evacuate(dima_heap_t *heap, size_t bytes, dima_visit_fn visit, void *context);

/* Gives every empty block back to the system. */
void dima_heap_trim(dima_heap_t *heap);

dima_stats_t dima_heap_stats(dima_heap_t *heap);

/* Stacks: values of any size, dropped newest first on a roll-back. */

typedef struct dima_stack_t dima_stack_t;
typedef struct dima_drop_record_t dima_drop_record_t;

/* Runs once, when its value is rolled back. It must return. Allocating on,
 * resetting or destroying the same stack from it aborts; a reset to a marker
 * returns false. */
typedef void (*dima_drop_fn)(void *value);

/* A place to roll back to, any number of times. Only `offset` is public. */
typedef struct dima_marker_t {
    uint64_t stack_id;
    uint64_t epoch;
    size_t offset; /* the first unused byte */
    dima_drop_record_t *drops;
} dima_marker_t;

typedef struct dima_stack_options_t {
    size_t capacity;               /* in bytes; the first segment's, if it grows */
    size_t limit_bytes;            /* the most capacity; 0: none */
    const dima_backing_t *backing; /* NULL: malloc */
    bool grow;                     /* add segments when full; values never move */
} dima_stack_options_t;

/* Stores a new stack in *stack_ref, or NULL on failure. The caller destroys it. */
dima_status_t dima_stack_create_with(const dima_stack_options_t *options, dima_stack_t **stack_ref);

/* A fixed-size stack on malloc. NULL on failure. */
dima_stack_t *dima_stack_create(size_t capacity);

/* Drops everything, newest first, and frees the stack. Does nothing for NULL.
 * Aborts on a chunk of a double-ended stack. */
void dima_stack_destroy(dima_stack_t *stack);

/* `size` zeroed bytes, which the stack owns until a roll-back passes them. A
 * `drop` costs 16 bytes more; it may be NULL. Returns NULL when full. Aborts
 * unless `align` is a power of two. */
DIMA_INLINE void *dima_stack_alloc(dima_stack_t *stack, size_t size, size_t align, dima_drop_fn drop);

/* dima_stack_alloc with no drop, that does not clear the bytes. */
DIMA_INLINE void *dima_stack_alloc_uninit(dima_stack_t *stack, size_t size, size_t align);

/* The current top. Never fails. */
DIMA_INLINE dima_marker_t dima_stack_marker(dima_stack_t *stack);

/* Drops everything above `marker`, newest first. False, with nothing changed, if
 * the marker is another stack's, an earlier reset went below it, the stack is
 * already rolling back, or there is no memory to record the reset. */
bool dima_stack_reset_to_marker(dima_stack_t *stack, dima_marker_t marker);

/* Drops everything, newest first. Never runs out of memory. */
void dima_stack_reset(dima_stack_t *stack);

/* Gives the segments above the top back to the system. */
void dima_stack_trim(dima_stack_t *stack);

size_t dima_stack_capacity(const dima_stack_t *stack);
size_t dima_stack_used(const dima_stack_t *stack);

/* The bottom, aligned to 64. In a fixed-size stack, base + offset is the top. */
void *dima_stack_base(const dima_stack_t *stack);

/* Double-ended stacks: one stack for temporary data, one for resident data. */

typedef struct dima_double_ended_t dima_double_ended_t;
typedef enum dima_chunk_type_t { DIMA_TEMP_DATA, DIMA_RESIDENT_DATA } dima_chunk_type_t;

/* Each chunk gets half the capacity and half the limit. Stores the result in
 * *pair_ref, or NULL on failure. The caller destroys it. */
dima_status_t dima_double_ended_create_with(const dima_stack_options_t *options, dima_double_ended_t **pair_ref);

/* Two fixed-size chunks on malloc. NULL on failure. */
dima_double_ended_t *dima_double_ended_create(size_t capacity);

/* Lends a chunk. Aborts on an unknown type. */
dima_stack_t *dima_double_ended_chunk(dima_double_ended_t *pair, dima_chunk_type_t type);

/* Drops temporary data, then resident data, and frees both. Does nothing for NULL. */
void dima_double_ended_destroy(dima_double_ended_t *pair);

/* Checkers, for tests: each walks the whole allocator, while no other thread
 * uses it, and returns NULL or a static description of a broken invariant. */

const char *dima_head_check(const dima_head_t *head);
const char *dima_heap_check(const dima_heap_t *heap);
const char *dima_stack_check(const dima_stack_t *stack);

#ifdef __cplusplus
}
#endif

#include "inline.h"

#endif
