/* The allocations and releases that are not inline: those of shared, watched and
 * Go's heads, those with a drop, and those that meet an empty or full cache. */
#include "internal.h"

/* This thread's cache for a call under the lock, or NULL. */
static dima_cache_t *dima_cache_for(dima_head_t *head, size_t *owner) {
    if ((head->mode & DIMA_MODE_SHARED) == 0) {
        *owner = 0;
        return &head->cache;
    }
    *owner = dima_thread_cache_owner(head);
    return dima_cache_of(head, *owner);
}

__attribute__((noinline)) dima_slot_t *dima_slot_take_slowly(dima_head_t *head, size_t bytes) {
    size_t owner;
    dima_cache_t *cache = dima_cache_for(head, &owner);
    uint64_t token = dima_cache_refill(head, cache, owner, bytes);
    return token >= DIMA_LEAST_TOKEN ? dima_token_slot(head, token) : NULL;
}

__attribute__((noinline)) void dima_slot_give_slowly(dima_head_t *head, dima_slot_t *slot, size_t bytes) {
    size_t owner;
    dima_cache_t *cache = dima_cache_for(head, &owner);
    dima_cache_overflow(head, cache, owner, bytes, dima_slot_token(head, slot));
}

/* Writes the value's own bytes and no others, which a tool may be watching. */
static void dima_slot_set_default_exactly(const dima_head_t *head, dima_slot_t *slot) {
    if (!head->zero_default) {
        memcpy(slot + 1, head + 1, head->type_size);
    } else if (!dima_slot_is_zeroed(head, slot)) {
        memset(slot + 1, 0, head->type_size);
    }
}

void *dima_value_allocate_slowly(dima_head_t *head) {
    dima_require_head(head, "dima_allocate");
    dima_slot_t *slot = dima_slot_take(head, 0);
    if (DIMA_UNLIKELY(slot == NULL)) {
        return NULL;
    }
    if (DIMA_LIKELY(head->cache_slots != 0)) {
        dima_slot_set_default(head, slot, head->value_room);
    } else {
        dima_slot_set_default_exactly(head, slot);
    }
    dima_slot_publish(head, slot);
    return slot + 1;
}

static const char *dima_release_name(const dima_head_t *head) {
    return (head->mode & DIMA_MODE_HEAP) != 0 ? "dima_heap_release" : "dima_release";
}

/* Lowers a live value's count. True if that was the last reference: then the
 * slot is dying if the head has a drop, and else free. */
DIMA_HOT bool dima_slot_decrement(const dima_head_t *head, uint32_t mode, dima_slot_t *slot, uint64_t header) {
    for (;;) {
        bool last = dima_header_count(header) == 1;
        uint64_t next = header - 1;
        if (DIMA_LIKELY(last)) {
            next = (mode & DIMA_MODE_DROP) != 0
                       ? dima_header_with(header, DIMA_SLOT_DYING)
                       : dima_header_freed(header, (mode & DIMA_MODE_HOSTED) != 0 ? DIMA_STAMP_STEP : 0);
        }
        if ((mode & DIMA_MODE_SHARED) == 0) {
            DIMA_POKE(slot->header, next);
            return last;
        }
        if (DIMA_LIKELY(
                __atomic_compare_exchange_n(&slot->header, &header, next, true, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED))) {
            return last;
        }
        if (!dima_header_is_live(header)) {
            dima_slot_abort_dead(header, dima_release_name(head), head->account->name);
        }
    }
}

/* Releases a live value of this head. `mode` is the head's: where it is a constant, its tests compile away. */
DIMA_HOT void dima_slot_release_as(dima_head_t *head, uint32_t mode, dima_slot_t *slot, uint64_t header, size_t bytes) {
    if (!dima_slot_decrement(head, mode, slot, header)) {
        return;
    }
    if ((mode & DIMA_MODE_DROP) == 0) {
        dima_slot_give(head, mode, slot, bytes);
    } else if (DIMA_LIKELY(dima_drain_is_near(head->drain))) {
        dima_drop_run(head, mode, slot);
    } else {
        dima_drop_dying(head, slot);
    }
}

__attribute__((noinline)) static void dima_slot_release_any(dima_head_t *head, dima_slot_t *slot, size_t bytes) {
    if ((head->mode & DIMA_MODE_CLOSING) == 0) {
        uint64_t header = DIMA_PEEK(slot->header);
        if (!dima_header_is_live_in(header, head->sole_header)) {
            (void)dima_slot_require(head, slot, dima_release_name(head));
        }
        dima_slot_release_as(head, head->mode, slot, header, bytes);
    }
}

__attribute__((noinline)) static void dima_slot_release_dropping(dima_head_t *head, dima_slot_t *slot,
                                                                 uint64_t header) {
    dima_slot_release_as(head, DIMA_MODE_DROP, slot, header, 0);
}

void dima_slot_release_slowly(dima_head_t *head, dima_slot_t *slot, size_t bytes) {
    uint64_t header = DIMA_PEEK(slot->header);
    bool is_own = dima_header_is_live_in(header, head->sole_header);
    if (is_own && head->mode == DIMA_MODE_DROP) {
        dima_slot_release_dropping(head, slot, header);
    } else if (is_own && (head->mode & ~DIMA_MODE_HEAP) == DIMA_MODE_SHARED) {
        dima_slot_release_as(head, DIMA_MODE_SHARED, slot, header, bytes);
    } else {
        dima_slot_release_any(head, slot, bytes);
    }
}

/* The exported twins of the inline functions. */
extern void *dima_allocate(dima_head_t **head_ref);
extern void *dima_retain(void *value);
extern void dima_release(dima_head_t **head_ref, void *value);
