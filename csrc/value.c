/* A value's life in any kind of head: shared, watched, or with a drop. */
#include "internal.h"

/* A head's drops nest, for speed, until they have used this much stack. Beyond it they queue. */
#define DIMA_NESTED_DROP_BYTES 4096

#define DIMA_QUEUE_LINK_MASK (DIMA_COUNT_MASK | DIMA_INDEX_MASK)

/* The drops of one head that are in progress on one thread. */
struct dima_drain_t {
    const dima_head_t *head;
    dima_drain_t *outer;
    uint64_t queue; /* a block index and an offset; each queued header holds the next */
};

/* Shared heads' drains. Its address also names this thread to the caches. A
 * second copy of the library has its own, which costs only a second cache. */
#if defined(__GLIBC__)
__attribute__((tls_model("initial-exec")))
#endif
static _Thread_local dima_drain_t *dima_thread_drains;

static inline uintptr_t dima_thread_owner(void) {
    return (uintptr_t)&dima_thread_drains;
}

static inline uint64_t dima_header_freed(const dima_head_t *head, uint64_t header) {
    return ((header & DIMA_TAG_MASK) + head->stamp_step) | DIMA_SLOT_FREE;
}

/* A token, or 0 if this thread's cache is empty or out of reach. */
static DIMA_INLINE uint64_t dima_thread_pop(dima_head_t *head, size_t bytes) {
    dima_cache_t *cache = dima_cache_enter(head, dima_thread_owner());
    if (DIMA_UNLIKELY(cache == NULL)) {
        return 0;
    }
    uint64_t token = DIMA_LIKELY(cache->count > 0) ? dima_cache_pop(cache, bytes) : 0;
    dima_cache_leave(cache);
    return token;
}

static dima_status_t dima_slot_take_shared(dima_head_t *head, size_t bytes, dima_slot_t **taken) {
    uint64_t token = dima_thread_pop(head, bytes);
    if (token != 0) {
        *taken = dima_token_slot(head, token);
        return DIMA_OK;
    }
    uintptr_t owner = dima_thread_owner();
    return dima_cache_refill(head, dima_cache_enter(head, owner), owner, bytes, taken);
}

static DIMA_INLINE void dima_slot_give_shared(dima_head_t *head, uint64_t token, size_t bytes) {
    dima_cache_t *cache = dima_cache_enter(head, dima_thread_owner());
    if (DIMA_LIKELY(cache != NULL && cache->count < cache->limit)) {
        dima_cache_push(cache, token, bytes);
        dima_cache_leave(cache);
    } else {
        dima_cache_overflow(head, cache, dima_thread_owner(), bytes, token);
    }
}

/* Takes a slot, still marked free, for the caller to fill and publish. DIMA_INVALID while closing. */
dima_status_t dima_slot_take(dima_head_t *head, size_t bytes, dima_slot_t **taken) {
    if ((head->mode & DIMA_MODE_CLOSING) != 0) {
        return DIMA_INVALID;
    }
    dima_status_t status;
    if (dima_head_is_shared(head)) {
        status = dima_slot_take_shared(head, bytes, taken);
    } else {
        dima_head_return_recent(head);
        status = dima_head_fill_front(head);
        if (status == DIMA_OK) {
            *taken = dima_allocate_in_block(head, head->front, DIMA_SLOT_FREE);
        }
    }
    if (status == DIMA_OK && (head->mode & DIMA_MODE_WATCHED) != 0) {
        dima_watch_show(*taken + 1, dima_value_room(bytes));
    }
    return status;
}

/* Gives back a slot that is already marked free. */
void dima_slot_give(dima_head_t *head, dima_block_t *block, dima_slot_t *slot, size_t bytes) {
    if ((head->mode & DIMA_MODE_ZERO) != 0) {
        memset(slot + 1, 0, dima_value_room(bytes));
        if ((head->mode & DIMA_MODE_WATCHED) != 0) {
            dima_watch_hide(slot + 1, dima_value_room(bytes));
        }
    } else if ((head->mode & DIMA_MODE_WATCHED) != 0) {
        dima_watch_bury(&head->host, slot + 1, dima_value_room(bytes));
    }
    if (dima_head_is_shared(head)) {
        dima_slot_give_shared(head, dima_slot_token(head, block, slot), bytes);
    } else if ((head->mode & (DIMA_MODE_WATCHED | DIMA_MODE_NO_SPARE)) != 0 || head->host.table != NULL) {
        dima_head_return_recent(head);
        dima_block_push(head, block, slot);
    } else {
        dima_head_keep_recent(head, block, slot);
    }
}

static inline dima_drain_t *dima_head_drain(const dima_head_t *head) {
    if (!dima_head_is_shared(head)) {
        return head->drain;
    }
    dima_drain_t *drain = dima_thread_drains;
    while (drain != NULL && drain->head != head) {
        drain = drain->outer;
    }
    return drain;
}

/* Whether this thread is inside one of the head's drops. */
bool dima_head_is_dropping(const dima_head_t *head) {
    return dima_head_drain(head) != NULL;
}

static DIMA_INLINE void dima_slot_run_drop(dima_head_t *head, dima_block_t *block, dima_slot_t *slot) {
    head->drop(slot + 1, head->context);
    DIMA_POKE(slot->header, dima_header_freed(head, DIMA_PEEK(slot->header)));
    dima_slot_give(head, block, slot, head->type_size);
}

/* The link borrows the header's index bits, so queueing needs no memory. */
static void dima_drain_push(dima_drain_t *drain, const dima_block_t *block, dima_slot_t *slot) {
    uint64_t header = DIMA_PEEK(slot->header);
    DIMA_POKE(slot->header, (header & ~DIMA_QUEUE_LINK_MASK) | drain->queue);
    drain->queue = (header & DIMA_QUEUE_LINK_MASK) | dima_block_offset(block, slot);
}

__attribute__((noinline)) static void dima_drain_run(dima_head_t *head, dima_block_t *block, dima_slot_t *slot) {
    dima_drain_t **current = dima_head_is_shared(head) ? &dima_thread_drains : &head->drain;
    dima_drain_t drain = {.head = head, .outer = *current};
    *current = &drain;
    dima_slot_run_drop(head, block, slot);
    while (drain.queue != 0) {
        uint64_t link = drain.queue;
        block = head->blocks[dima_header_index(link)];
        slot = dima_block_slot(block, (size_t)(link & DIMA_COUNT_MASK));
        uint64_t header = DIMA_PEEK(slot->header);
        drain.queue = header & DIMA_QUEUE_LINK_MASK;
        DIMA_POKE(slot->header, (header & ~DIMA_QUEUE_LINK_MASK) | (link & DIMA_TAG_MASK));
        dima_slot_run_drop(head, block, slot);
    }
    *current = drain.outer;
}

/* A drain lies on the stack of the outermost release. False for NULL. */
static DIMA_INLINE bool dima_drain_is_near(const dima_drain_t *drain) {
    return (uintptr_t)drain - (uintptr_t)__builtin_frame_address(0) < DIMA_NESTED_DROP_BYTES;
}

/* Runs the drop of a dying value, now or before the outermost release returns,
 * and gives its slot back. */
static void dima_slot_drop(dima_head_t *head, dima_block_t *block, dima_slot_t *slot) {
    dima_drain_t *drain = dima_head_drain(head);
    if (drain == NULL) {
        dima_drain_run(head, block, slot);
    } else if (dima_drain_is_near(drain)) {
        dima_slot_run_drop(head, block, slot);
    } else {
        dima_drain_push(drain, block, slot);
    }
}

/* Lowers a live value's count. True if that was the last reference: then the
 * slot is dying if the head has a drop, and else free. */
static DIMA_INLINE bool dima_slot_decrement(const dima_head_t *head, dima_slot_t *slot, uint64_t header,
                                            const char *operation) {
    for (;;) {
        bool last = (header & DIMA_COUNT_MASK) == 1;
        uint64_t next = header - 1;
        if (last) {
            next = (head->mode & DIMA_MODE_DROP) != 0 ? (header & DIMA_TAG_MASK) | DIMA_SLOT_DYING
                                                      : dima_header_freed(head, header);
        }
        if (!dima_head_is_shared(head)) {
            DIMA_POKE(slot->header, next);
            return last;
        }
        if (DIMA_LIKELY(
                __atomic_compare_exchange_n(&slot->header, &header, next, true, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED))) {
            return last;
        }
        if (!dima_header_is_live(header)) {
            dima_slot_abort_dead(header, operation, head->name);
        }
    }
}

void dima_slot_release(dima_head_t *head, dima_slot_t *slot, size_t bytes, const char *operation) {
    if ((head->mode & DIMA_MODE_CLOSING) != 0) {
        return;
    }
    uint64_t header = DIMA_PEEK(slot->header);
    if (!dima_header_is_live(header)) {
        dima_slot_abort_dead(header, operation, head->name);
    }
    dima_block_t *block = dima_head_block_of(head, slot, header, operation);
    if (!dima_slot_decrement(head, slot, header, operation)) {
        return;
    }
    if ((head->mode & DIMA_MODE_DROP) == 0) {
        dima_slot_give(head, block, slot, bytes);
    } else if (head->drop != NULL) {
        dima_slot_drop(head, block, slot);
    } else {
        head->host.trampoline(head->host.handle, slot);
    }
}

__attribute__((noinline)) static void dima_release_any(dima_head_t *head, dima_slot_t *slot, uint64_t header) {
    (void)header;
    dima_slot_release(head, slot, head->type_size, "dima_release");
}

/* A shortcut for a last release from inside one of the head's drops. */
static void dima_release_with_drop(dima_head_t *head, dima_slot_t *slot, uint64_t header) {
    dima_block_t *block;
    if (DIMA_UNLIKELY((header & ~DIMA_INDEX_MASK) != head->stamp + 1 || !dima_drain_is_near(head->drain) ||
                      (block = dima_head_own_block(head, slot, header)) == NULL)) {
        dima_release_any(head, slot, header);
        return;
    }
    DIMA_POKE(slot->header, header + (DIMA_SLOT_DYING - 1));
    head->drop(slot + 1, head->context);
    DIMA_UPDATE(slot->header, +, DIMA_SLOT_FREE - DIMA_SLOT_DYING);
    dima_head_keep_recent(head, block, slot);
}

/* A shortcut for the last release of a shared value that needs only to be freed. */
static void dima_release_shared(dima_head_t *head, dima_slot_t *slot, uint64_t header) {
    uint64_t freed = header + (DIMA_SLOT_FREE - DIMA_SLOT_SHARED - 1);
    if (DIMA_LIKELY(
            (header & ~DIMA_INDEX_MASK) == head->stamp + DIMA_SLOT_SHARED + 1 &&
            dima_head_has_slot(head, dima_header_index(header), slot) &&
            __atomic_compare_exchange_n(&slot->header, &header, freed, false, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED))) {
        dima_slot_give_shared(head, (uintptr_t)slot, head->type_size);
    } else {
        dima_release_any(head, slot, header);
    }
}

__attribute__((noinline)) void *dima_allocate_any(dima_head_t *head) {
    dima_head_require(head, "dima_allocate");
    dima_slot_t *slot = NULL;
    if ((head->mode & DIMA_MODE_NOT_INLINE) == 0 && head->recent == NULL && head->spares != NULL) {
        dima_head_push_front(head, dima_head_pop_spare(head));
        slot = dima_allocate_in_block(head, head->front, DIMA_SLOT_FREE);
    } else if (dima_slot_take(head, head->type_size, &slot) != DIMA_OK) {
        return NULL;
    }
    void *value = dima_slot_set_default(head, slot, head->value_room);
    dima_slot_publish(head, slot);
    return value;
}

/* A shortcut for a small value of a shared head. */
static void *dima_allocate_shared(dima_head_t *head) {
    dima_slot_t *slot = (dima_slot_t *)(uintptr_t)dima_thread_pop(head, head->type_size);
    if (DIMA_UNLIKELY(slot == NULL)) {
        return dima_allocate_any(head);
    }
    void *value = dima_slot_set_default(head, slot, dima_size_min(head->value_room, DIMA_SMALL_VALUE));
    __atomic_store_n(&slot->header, DIMA_PEEK(slot->header) - (DIMA_SLOT_FREE - DIMA_SLOT_SHARED - 1),
                     __ATOMIC_RELEASE);
    return value;
}

/* Sets the shortcuts that the head's mode allows. Go's heads have none, since
 * their stamps do not name them. */
void dima_head_choose_shortcuts(dima_head_t *head) {
    bool named = head->stamp != 0 && (head->mode & DIMA_MODE_CLOSING) == 0;
    head->last_header = named && head->mode == 0 ? head->stamp + 1 : DIMA_NO_HEADER;
    head->plain_header = named ? head->stamp + 2 : DIMA_NO_HEADER;
    head->allocate = dima_allocate_any;
    head->release = dima_release_any;
    if (named && head->mode == DIMA_MODE_DROP) {
        head->release = dima_release_with_drop;
    } else if (named && head->mode == DIMA_MODE_SHARED) {
        head->allocate = head->value_room <= DIMA_SMALL_VALUE ? dima_allocate_shared : dima_allocate_any;
        head->release = dima_release_shared;
    }
}

/* The exported twins of the inline functions. */
extern void *dima_allocate(dima_head_t **head_ref);
extern void *dima_retain(void *value);
extern void dima_release(dima_head_t **head_ref, void *value);
