/* The structs that Go shares, and the operations that run in the caller. Nothing
 * here is public. inline.go mirrors both, under matching names. */
#ifndef DIMA_INLINE_H
#define DIMA_INLINE_H

#include "dima.h"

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

/* A slot's header, from the top: stamp 20, block index 12, flags 4, count 28.
 * A free slot keeps its link in place of the count, so a write through a dead
 * pointer cannot break the free list. In Go's heads the stamp changes with each
 * value; in C's it names the head. */
#define DIMA_COUNT_MASK UINT64_C(0x0fffffff)
#define DIMA_SLOT_SHARED UINT64_C(0x10000000)
#define DIMA_SLOT_WEAK UINT64_C(0x20000000)
#define DIMA_SLOT_DYING UINT64_C(0x40000000)
#define DIMA_SLOT_FREE UINT64_C(0x80000000)
#define DIMA_SLOT_FLAGS UINT64_C(0xf0000000)
#define DIMA_INDEX_SHIFT 32
#define DIMA_STAMP_SHIFT 44
#define DIMA_MAX_BLOCKS 4096
#define DIMA_TAG_MASK (UINT64_MAX << DIMA_INDEX_SHIFT)
#define DIMA_STAMP_MASK (UINT64_MAX << DIMA_STAMP_SHIFT)
#define DIMA_INDEX_MASK (DIMA_TAG_MASK & ~DIMA_STAMP_MASK)

/* No header is this, or follows it: they would be both dying and free. */
#define DIMA_NO_HEADER DIMA_SLOT_FLAGS

/* Slots start here, so that offset 0 can end a list. */
#define DIMA_FIRST_OFFSET 8

/* Defaults up to this size are copied without a call. */
#define DIMA_SMALL_VALUE 128

/* A head's mode. */
#define DIMA_MODE_SHARED 1U
#define DIMA_MODE_WATCHED 2U /* a tool or the debug pattern follows each value */
#define DIMA_MODE_CLOSING 4U
#define DIMA_MODE_DROP 8U
#define DIMA_MODE_ZERO 16U
#define DIMA_MODE_NO_SPARE 32U
#define DIMA_MODE_NOT_INLINE (DIMA_MODE_SHARED | DIMA_MODE_WATCHED | DIMA_MODE_CLOSING)

typedef struct dima_account_t dima_account_t;
typedef struct dima_cache_t dima_cache_t;
typedef struct dima_drain_t dima_drain_t;
typedef struct dima_segment_t dima_segment_t;
typedef struct dima_table_t dima_table_t;

/* The value follows it. */
typedef struct dima_slot_t {
    uint64_t header __attribute__((aligned(8)));
} dima_slot_t;

/* Describes a run of slots. It lives apart from them and as long as its head,
 * so it can be read after they are freed: then it is a hole, and untouched is 0. */
struct dima_block_t {
    uint64_t fresh_header; /* the stamp and index of a slot that is used for the first time */
    uint32_t first_free;   /* offset of the latest released slot, or 0 */
    uint32_t used;         /* slots that are live, dying, recent or cached */
    uint32_t capacity;
    uint32_t number; /* in the table, for Go's Refs */
    uint32_t owner;  /* the Go pool's handle; 0 once it is closing */
    uint16_t weak_lock;
    bool shared;
    char *base;       /* what offsets count from */
    size_t untouched; /* offset of the first slot not used since the block was empty */
    dima_head_t *head;
    dima_block_t *next;
    uint64_t dead_serials __attribute__((aligned(8))); /* serials up to this one were in freed memory */
    uint64_t last_serial;
    uint64_t *serials;      /* by slot, for those with DIMA_SLOT_WEAK */
    dima_block_t *previous; /* on the list of blocks with room; stale in its front */
    size_t spare_cost;      /* bytes, or 0 while reserved */
    size_t bytes;
    char *memory;
};

/* A heap's heads share one. */
typedef struct dima_spare_budget_t {
    size_t bytes;
    size_t limit;
    bool keeps_one; /* even when that one is over the limit */
} dima_spare_budget_t;

/* Ties an allocator to the Go program that made it. All zeros in C's own. */
typedef struct dima_host_t {
    /* Hands Go a dying value, or the marker of a roll-back, to finish. A panic
     * discards the C frames below it, so it is the caller's last step. */
    void (*trampoline)(uintptr_t handle, void *subject);
    dima_table_t *table;
    uint32_t handle;
    bool drops;   /* values need the trampoline */
    bool watched; /* Go leaves every slot and bump to C */
    bool fills;   /* dead memory gets a pattern */
} dima_host_t;

/* The default value follows it. */
struct dima_head_t {
    /* Headers, less the index, that dima_release handles inline; or DIMA_NO_HEADER. */
    uint64_t last_header;  /* a count of 1, where the slot needs only to be freed */
    uint64_t plain_header; /* a count of 2; higher ones follow */
    uint64_t stamp_step;
    uint64_t recent_ref; /* the next Ref to `recent`. Only Go sets the two in its heads */
    uint64_t go_queue;   /* the values that wait for a Go Drop */
    uint64_t *go_queue_tail;
    dima_slot_t *recent; /* the last released slot, kept from its block for the next value */
    dima_block_t *recent_block;
    dima_block_t *front; /* the list of blocks that are in use and have room */
    size_t used;         /* the sum of the blocks' */
    size_t stride;
    size_t value_room; /* type_size, up to a multiple of 8 and at least 8 */
    size_t type_size;
    dima_block_t **blocks;
    size_t block_count;
    dima_block_t *spares; /* the list of empty blocks */
    dima_spare_budget_t *budget;
    dima_cache_t **caches; /* hash buckets, if shared */
    dima_head_t *next;     /* in its account */
    uint32_t mode;
    bool zero_default;

    /* Go reads nothing below. */
    void *(*allocate)(dima_head_t *head);                                   /* what is not inline */
    void (*release)(dima_head_t *head, dima_slot_t *slot, uint64_t header); /* every other release */
    uint64_t stamp;                                                         /* in each header of a C head */
    dima_head_drop_fn drop;
    void *context;
    dima_drain_t *drain; /* the drops in progress, if not shared */
    dima_account_t *account;
    dima_host_t host;
    const char *name;
    size_t align;
    size_t own_bytes;     /* of this struct, with the default and the name */
    size_t held_bytes;    /* in its blocks */
    size_t least_ceiling; /* in bytes, for a block */
    size_t described;     /* entries of `blocks`, trailing holes included */
    size_t blocks_room;
    dima_cache_t *newest_cache;
    dima_cache_t *depot;  /* batches on their way from one thread to another; used under the lock */
    size_t bypasses_left; /* releases that may still skip the caches, to let sparse blocks drain */
    size_t cache_slots;   /* the most that one thread keeps */
    size_t live_bytes;    /* if shared: the part that no cache has counted */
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
typedef struct dima_cut_t {
    uint64_t epoch;
    uint64_t offset;
} dima_cut_t;

struct dima_stack_t {
    uint64_t id;
    uint64_t epoch;
    char *top;
    uintptr_t limit;           /* for an inline bump; 0 while rolling back, or if watched */
    uintptr_t open_limit;      /* what limit is outside a roll-back */
    uintptr_t origin;          /* top - origin is the offset */
    char *bottom;              /* of the current segment */
    size_t floor;              /* the lowest offset that needs no change of segment */
    dima_drop_record_t *drops; /* the newest */
    size_t highest_marker;
    dima_cut_t *cuts; /* rising in both fields */
    size_t cut_count;
    size_t cut_room;
    bool rolling_back;

    /* Go reads nothing below. */
    bool grows;
    bool watched;
    bool is_chunk;
    dima_segment_t *segment;
    dima_segment_t *spares;
    char *base;
    size_t next_capacity;
    dima_account_t *account;
    dima_host_t host;
};

void *dima_allocate_any(dima_head_t *head);
void dima_retain_slowly(dima_slot_t *slot);
void dima_block_relist(dima_head_t *head, dima_block_t *block);
char *dima_stack_bump_slowly(dima_stack_t *stack, size_t size, size_t align, size_t lead);

DIMA_INLINE dima_slot_t *dima_slot_of(const void *value) {
    return (dima_slot_t *)((uintptr_t)value - sizeof(dima_slot_t));
}

DIMA_INLINE dima_slot_t *dima_block_slot(const dima_block_t *block, size_t offset) {
    return (dima_slot_t *)(void *)(block->base + offset);
}

DIMA_INLINE size_t dima_block_offset(const dima_block_t *block, const dima_slot_t *slot) {
    return (uintptr_t)slot - (uintptr_t)block->base;
}

DIMA_INLINE size_t dima_header_index(uint64_t header) {
    return (size_t)(header >> DIMA_INDEX_SHIFT) & (DIMA_MAX_BLOCKS - 1);
}

/* Takes a slot from `block`, the head's front, and gives it the flags and count `state`. */
DIMA_INLINE dima_slot_t *dima_allocate_in_block(dima_head_t *head, dima_block_t *block, uint64_t state) {
    dima_slot_t *slot;
    uint64_t header;
    if (block->first_free != 0) {
        slot = dima_block_slot(block, block->first_free);
        header = DIMA_PEEK(slot->header);
        block->first_free = (uint32_t)(header & DIMA_COUNT_MASK);
        header &= DIMA_TAG_MASK;
    } else {
        slot = dima_block_slot(block, block->untouched);
        header = block->fresh_header;
        block->untouched += head->stride;
    }
    if (DIMA_UNLIKELY(++block->used == block->capacity)) {
        head->front = block->next;
    }
    DIMA_UPDATE(head->used, +, 1);
    DIMA_POKE(slot->header, header + state);
    return slot;
}

/* Puts a slot, already marked free, on its block's list. */
DIMA_INLINE void dima_block_push(dima_head_t *head, dima_block_t *block, dima_slot_t *slot) {
    uint32_t used = block->used--;
    uint32_t link = block->first_free;
    block->first_free = (uint32_t)dima_block_offset(block, slot);
    DIMA_UPDATE(slot->header, |, link);
    DIMA_UPDATE(head->used, -, 1);
    if (DIMA_UNLIKELY(used == block->capacity || used == 1)) {
        dima_block_relist(head, block);
    }
}

/* Reusing a slot of a nearly empty block would keep that block alive for ever. */
DIMA_INLINE bool dima_block_is_worth_filling(const dima_head_t *head, const dima_block_t *block) {
    return DIMA_LIKELY(block->used > block->capacity / 8) || block == head->front;
}

/* Makes a slot, already marked free, the recent one. */
DIMA_INLINE void dima_head_keep_recent(dima_head_t *head, dima_block_t *block, dima_slot_t *slot) {
    dima_slot_t *older = head->recent;
    dima_block_t *older_block = head->recent_block;
    head->recent_block = block;
    DIMA_POKE(head->recent, slot);
    if (older != NULL) {
        dima_block_push(head, older_block, older);
    }
}

/* Copies the first and the last `part` bytes, which covers up to twice `part`. */
DIMA_INLINE void dima_value_copy_ends(char *value, const char *source, size_t room, size_t part) {
    memcpy(value, source, part);
    memcpy(value + room - part, source + room - part, part);
}

DIMA_INLINE void *dima_slot_set_default(const dima_head_t *head, dima_slot_t *slot, size_t room) {
    char *value = (char *)(slot + 1);
    const char *source = (const char *)(head + 1);
    if (room - 16 <= 16) {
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

/* `known_room` is the head's value_room where the compiler knows it, else 0. */
DIMA_INLINE void *dima_head_allocate(dima_head_t *head, size_t known_room) {
    if (DIMA_UNLIKELY(head == NULL)) {
        return dima_allocate_any(head);
    }
    dima_slot_t *slot = head->recent;
    if (slot != NULL) {
        if (DIMA_UNLIKELY(!dima_block_is_worth_filling(head, head->recent_block))) {
            return dima_allocate_any(head);
        }
        DIMA_POKE(head->recent, (dima_slot_t *)NULL);
        DIMA_UPDATE(slot->header, -, DIMA_SLOT_FREE - 1);
    } else {
        if (DIMA_UNLIKELY((head->mode & DIMA_MODE_NOT_INLINE) != 0 || head->front == NULL)) {
            return head->allocate(head);
        }
        slot = dima_allocate_in_block(head, head->front, 1);
    }
    return dima_slot_set_default(head, slot, known_room != 0 ? known_room : head->value_room);
}

DIMA_INLINE void *dima_allocate(dima_head_t **head_ref) {
    return dima_head_allocate(*head_ref, 0);
}

DIMA_INLINE void *dima_retain(void *value) {
    if (DIMA_LIKELY(value != NULL)) {
        dima_slot_t *slot = dima_slot_of(value);
        uint64_t header = DIMA_PEEK(slot->header);
        if (DIMA_LIKELY((uint32_t)header - 1 < DIMA_COUNT_MASK - 1)) {
            DIMA_POKE(slot->header, header + 1);
        } else {
            dima_retain_slowly(slot);
        }
    }
    return value;
}

/* The block of a slot that bears an unshared head's stamp, or NULL. Stamps repeat
 * after a million heads, so a last release checks the address too. */
DIMA_INLINE dima_block_t *dima_head_own_block(const dima_head_t *head, const dima_slot_t *slot, uint64_t header) {
    size_t index = dima_header_index(header);
    if (DIMA_UNLIKELY(index >= head->block_count)) {
        return NULL;
    }
    dima_block_t *block = head->blocks[index];
    return DIMA_LIKELY(dima_block_offset(block, slot) < block->untouched) ? block : NULL;
}

DIMA_INLINE void dima_release(dima_head_t **head_ref, void *value) {
    dima_head_t *head = *head_ref;
    if (DIMA_UNLIKELY(value == NULL || head == NULL)) {
        return;
    }
    dima_slot_t *slot = dima_slot_of(value);
    uint64_t header = DIMA_PEEK(slot->header);
    uint64_t state = header & ~DIMA_INDEX_MASK;
    dima_block_t *block;
    if (state == head->last_header && (block = dima_head_own_block(head, slot, header)) != NULL) {
        DIMA_POKE(slot->header, header + (DIMA_SLOT_FREE - 1));
        dima_head_keep_recent(head, block, slot);
    } else if (DIMA_LIKELY(state - head->plain_header < DIMA_COUNT_MASK - 1)) {
        DIMA_POKE(slot->header, header - 1);
    } else {
        head->release(head, slot, header);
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

DIMA_INLINE void dima_stack_push_record(dima_stack_t *stack, char *value, dima_drop_fn drop) {
    dima_drop_record_t *record = (dima_drop_record_t *)(void *)value - 1;
    record->previous = (uintptr_t)stack->drops;
    record->action.drop = drop;
    stack->drops = record;
}

DIMA_INLINE void *dima_stack_alloc(dima_stack_t *stack, size_t size, size_t align, dima_drop_fn drop) {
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
        dima_stack_push_record(stack, value, drop);
    }
    return memset(value, 0, size);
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
