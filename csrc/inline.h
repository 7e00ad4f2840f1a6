/* The structs that Go shares, and the operations that run in the caller. Nothing
 * here is public. internal/hot mirrors both. */
#ifndef DIMA_INLINE_H
#define DIMA_INLINE_H

#include "dima.h"
#include "header.h"

#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#define DIMA_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define DIMA_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* For a field that another thread may read meanwhile. They order nothing. */
#define DIMA_PEEK(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define DIMA_POKE(field, value) __atomic_store_n(&(field), (value), __ATOMIC_RELAXED)

/* PEEK then POKE, which compilers never fuse into one instruction. The readers
 * on other threads can bear a late value, so only ThreadSanitizer needs telling. */
#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define DIMA_THREAD_SANITIZER
#endif
#endif
#if defined(__SANITIZE_THREAD__) || defined(DIMA_THREAD_SANITIZER)
#define DIMA_UPDATE(field, op, operand) DIMA_POKE(field, DIMA_PEEK(field) op(operand))
#else
#define DIMA_UPDATE(field, op, operand) ((field) = (field)op(operand))
#endif

/* Defaults up to this size are copied without a call. */
#define DIMA_SMALL_VALUE 128

typedef struct dima_account_t dima_account_t;
typedef struct dima_list_t dima_list_t;
typedef struct dima_segment_t dima_segment_t;

/* The value follows it. */
typedef struct dima_slot_t {
    uint64_t header __attribute__((aligned(8)));
} dima_slot_t;

/* Free slots, last in and first out. A token is a slot's address or, in Go's
 * heads, the Ref of the slot's next value. */
typedef struct dima_tokens_t {
    uint64_t *top;
    uint64_t *bottom;
    uint64_t *limit;
} dima_tokens_t;

/* The free slots that one owner uses without a lock. An unshared head has one; a
 * shared head has one for each thread, and for each of Go's processors. */
typedef struct dima_cache_t {
    dima_tokens_t ready;
    dima_tokens_t leaving; /* while the head is sparse: released slots, not to be reused */
    size_t live_bytes;     /* in a heap: allocated less released; only the sum over the head means anything */
    uint32_t use;          /* DIMA_USE_*, set by the owner */
    uint32_t notice;       /* DIMA_NOTICE_*, set for the owner */
    size_t room;           /* of the array that holds both sets of tokens */
} dima_cache_t;

/* What an allocator has freed lately and needed again. */
typedef struct dima_swing_t {
    size_t freed_bytes;
    size_t allowance; /* the bytes that it may still park */
    uint32_t freed_at;
} dima_swing_t;

typedef struct dima_drain_t dima_drain_t;

/* A pool's default value follows it. */
struct dima_head_t {
    dima_cache_t cache;     /* empty and full for ever, if the head is shared */
    uint64_t *inline_limit; /* cache.ready.limit, or NULL if a last release has more to do than to push */
    dima_list_t *caches;    /* by owner; NULL unless shared */
    dima_list_t *blocks;    /* by index */
    size_t block_count;
    size_t used;       /* slots that are live, dying or cached */
    size_t stride;     /* from one slot to the next */
    size_t type_size;  /* in a heap, the most that an array holds */
    size_t next_size;  /* in a heap, the least room for an array that outgrows this class */
    size_t least_size; /* in a heap, the size below which an array moves to a smaller class */
    dima_account_t *account;
    dima_head_t *next; /* in its account */
    uint32_t mode;     /* DIMA_MODE_* */

    /* Go reads nothing below. */
    uint32_t align;
    uint64_t *inline_bottom; /* cache.ready.bottom, or above every token if those are Refs */
    uint64_t sole_header;    /* a value with one owner, less the index; or DIMA_NO_HEADER */
    size_t value_room;       /* type_size, up to a multiple of 8 and at least 8 */
    dima_head_drop_fn drop;
    void *context;
    dima_drain_t *drain;  /* the drops in progress, if not shared */
    const char *library;  /* the dima_library_mark of the copy that made it */
    dima_block_t *front;  /* the list of blocks that are in use and have room */
    dima_block_t *spares; /* the list of empty blocks */
    dima_cache_t *depot;  /* tokens on their way from one thread to another */
    size_t held_bytes;
    size_t active_slots;     /* in the blocks that are in use */
    size_t evacuating_slots; /* of those */
    size_t sparse_below;     /* the use under which it may next count as sparse */
    size_t patience;         /* the releases for which it stays sparse; else 0 */
    dima_swing_t swing;
    uint16_t descriptor_count; /* block_count, and the holes after it */
    uint16_t lowest_hole;      /* no block below this index is a hole */
    uint16_t cache_slots;      /* the most that one cache keeps */
    bool zero_default;
} __attribute__((aligned(16)));

/* Sits right below its value. */
struct dima_drop_record_t {
    uint64_t previous; /* an address, plus DIMA_RECORD_GO if this record is Go's */
    union {
        dima_drop_fn drop;
        uint64_t go_action; /* the index of a Go type, and an element count */
    } action;
};
#define DIMA_RECORD_GO 1U

/* A reset that passed a marker: it ended `epoch - 1` by going down to `offset`. */
typedef struct dima_reset_t {
    uint64_t epoch;
    uint64_t offset;
} dima_reset_t;

struct dima_stack_t {
    uint64_t id;
    uint64_t epoch;
    char *top;
    uintptr_t limit;           /* for an inline bump; 0 while rolling back, or if watched */
    uintptr_t open_limit;      /* what limit is outside a roll-back */
    uintptr_t origin;          /* top - origin is the offset */
    char *bottom;              /* of the current segment */
    char *end;                 /* of the current segment */
    size_t floor;              /* the lowest offset that needs no change of segment */
    dima_drop_record_t *drops; /* the newest */
    size_t highest_marker;
    dima_reset_t *reset_log; /* rising in both fields */
    size_t reset_count;
    size_t reset_room;
    bool rolling_back;

    /* Go reads nothing below. */
    bool grows;
    bool is_chunk;
    bool base_is_known; /* to the program, so a watched stack must reuse its addresses */
    dima_segment_t *segment;
    dima_segment_t *spares;
    char *base;
    size_t next_capacity;
    dima_swing_t swing;
    dima_account_t *account;
};

void *dima_value_allocate_slowly(dima_head_t *head);
void dima_slot_retain_slowly(dima_slot_t *slot);
void dima_slot_release_slowly(dima_head_t *head, dima_slot_t *slot, size_t bytes);
char *dima_stack_bump_slowly(dima_stack_t *stack, size_t size, size_t align, size_t lead);

DIMA_INLINE dima_slot_t *dima_slot_of(const void *value) {
    return (dima_slot_t *)((uintptr_t)value - sizeof(dima_slot_t));
}

DIMA_INLINE uint64_t dima_tokens_pop(dima_tokens_t *tokens) {
    uint64_t *top = tokens->top - 1;
    DIMA_UPDATE(tokens->top, -, 1);
    return *top;
}

DIMA_INLINE void dima_tokens_push(dima_tokens_t *tokens, uint64_t token) {
    uint64_t *top = tokens->top;
    *top = token;
    __atomic_store_n(&tokens->top, top + 1, __ATOMIC_RELEASE); /* a fork may copy the cache at any moment */
}

/* Copies the first and the last `part` bytes, which covers up to twice `part`. */
DIMA_INLINE void dima_value_copy_ends(char *value, const char *source, size_t room, size_t part) {
    memcpy(value, source, part);
    memcpy(value + room - part, source + room - part, part);
}

DIMA_INLINE void *dima_slot_set_default(const dima_head_t *head, dima_slot_t *slot, size_t room) {
    char *value = (char *)(slot + 1);
    const char *source = (const char *)(head + 1);
    if (DIMA_LIKELY(room - 16 <= 16)) {
        dima_value_copy_ends(value, source, room, 16);
    } else if (room == 8) {
        memcpy(value, source, 8);
    } else if (room <= 64) {
        dima_value_copy_ends(value, source, room, 32);
    } else if (room <= DIMA_SMALL_VALUE) {
        dima_value_copy_ends(value, source, room, 64);
    } else if (head->zero_default) {
        /* Not `room`: given a large constant, gcc emits a slow string instruction. */
        memset(value, 0, head->value_room);
    } else {
        memcpy(value, source, head->value_room);
    }
    return value;
}

/* Whether dima_slot_pop may run: the head is C's and unshared, and has a slot at hand. */
DIMA_INLINE bool dima_slot_is_ready(const dima_head_t *head) {
    return (uintptr_t)head->cache.ready.top > (uintptr_t)head->inline_bottom;
}

/* Takes that slot, with a count of 1. */
DIMA_INLINE dima_slot_t *dima_slot_pop(dima_head_t *head) {
    dima_slot_t *slot = (dima_slot_t *)(uintptr_t)dima_tokens_pop(&head->cache.ready);
    DIMA_POKE(slot->header, dima_header_revived(DIMA_PEEK(slot->header), 1));
    return slot;
}

/* `known_room` is the head's value_room where the compiler knows it, else 0. */
DIMA_INLINE void *dima_value_allocate(dima_head_t *head, size_t known_room) {
    if (DIMA_UNLIKELY(head == NULL || !dima_slot_is_ready(head))) {
        return dima_value_allocate_slowly(head);
    }
    void *value = dima_slot_set_default(head, dima_slot_pop(head), known_room != 0 ? known_room : head->value_room);
    if (value == NULL) {
        __builtin_unreachable();
    }
    return value;
}

DIMA_INLINE void *dima_allocate(dima_head_t **head_ref) {
    return dima_value_allocate(*head_ref, 0);
}

DIMA_INLINE void *dima_retain(void *value) {
    if (DIMA_LIKELY(value != NULL)) {
        dima_slot_t *slot = dima_slot_of(value);
        uint64_t header = DIMA_PEEK(slot->header);
        if (DIMA_LIKELY(dima_header_is_plain(header))) {
            DIMA_POKE(slot->header, header + 1);
        } else {
            dima_slot_retain_slowly(slot);
        }
    }
    return value;
}

/* `bytes` is an array's size, or 0 for a pool's value. */
DIMA_INLINE void dima_slot_release(dima_head_t *head, dima_slot_t *slot, size_t bytes) {
    uint64_t header = DIMA_PEEK(slot->header);
    uint64_t others = dima_header_other_owners(header, head->sole_header);
    if (others == 0) {
        if (DIMA_LIKELY((uintptr_t)head->cache.ready.top < (uintptr_t)head->inline_limit)) {
            dima_tokens_push(&head->cache.ready, (uintptr_t)slot);
            DIMA_POKE(slot->header, dima_header_sole_freed(header));
            DIMA_UPDATE(head->cache.live_bytes, -, bytes);
            return;
        }
    } else if (DIMA_LIKELY(others < DIMA_COUNT_MASK)) {
        DIMA_POKE(slot->header, header - 1);
        return;
    }
    dima_slot_release_slowly(head, slot, bytes);
}

DIMA_INLINE void dima_release(dima_head_t **head_ref, void *value) {
    dima_head_t *head = *head_ref;
    if (DIMA_LIKELY(value != NULL) && DIMA_LIKELY(head != NULL)) {
        dima_slot_release(head, dima_slot_of(value), 0);
    }
}

/* Takes `size` bytes at `align`, with `lead` bytes before them. NULL if that
 * needs a decision: then nothing has changed. */
DIMA_INLINE char *dima_stack_bump(dima_stack_t *stack, uintptr_t limit, size_t size, size_t align, size_t lead) {
    uintptr_t top = (uintptr_t)stack->top;
    uintptr_t value = (top + lead + (align - 1)) & ~(uintptr_t)(align - 1);
    uintptr_t end = value + size;
    bool wrapped = (size | align) > SIZE_MAX / 4 || (sizeof(end) < 8 && end < top);
    if (DIMA_UNLIKELY(wrapped || end > limit)) {
        return NULL;
    }
    if (value == 0) {
        __builtin_unreachable();
    }
    DIMA_POKE(stack->top, (char *)end);
    return (char *)value;
}

DIMA_INLINE bool dima_align_is_valid(size_t align) {
    return align != 0 && (align & (align - 1)) == 0;
}

/* Makes room for a value, and records its drop if it has one. NULL when full. */
DIMA_INLINE char *dima_stack_place(dima_stack_t *stack, size_t size, size_t align, dima_drop_fn drop) {
    size_t lead = drop != NULL ? sizeof(dima_drop_record_t) : 0;
    char *value = NULL;
    if (DIMA_LIKELY(dima_align_is_valid(align))) {
        align = drop != NULL && align < 8 ? 8 : align;
        value = dima_stack_bump(stack, stack->limit, size, align, lead);
    }
    if (DIMA_UNLIKELY(value == NULL)) {
        value = dima_stack_bump_slowly(stack, size, align, lead);
        if (value == NULL || size > SIZE_MAX / 4) {
            return NULL;
        }
    }
    if (drop != NULL) {
        dima_drop_record_t *record = (dima_drop_record_t *)(void *)value - 1;
        record->previous = (uintptr_t)stack->drops;
        record->action.drop = drop;
        stack->drops = record;
    }
    return value;
}

DIMA_INLINE void *dima_stack_alloc(dima_stack_t *stack, size_t size, size_t align, dima_drop_fn drop) {
    char *value = dima_stack_place(stack, size, align, drop);
    return value != NULL ? memset(value, 0, size) : NULL;
}

DIMA_INLINE void *dima_stack_alloc_uninit(dima_stack_t *stack, size_t size, size_t align) {
    return dima_stack_place(stack, size, align, NULL);
}

DIMA_INLINE dima_marker_t dima_stack_marker(dima_stack_t *stack) {
    dima_marker_t marker = {stack->id, stack->epoch, (uintptr_t)stack->top - stack->origin, stack->drops};
    stack->highest_marker = marker.offset;
    return marker;
}

#ifdef __cplusplus
}
#endif

#endif
