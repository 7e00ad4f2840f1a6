/* Moves slots between a shared head and its threads' caches, in batches. */
#include "internal.h"

#define DIMA_CACHE_LEAST_ROOM 8
#define DIMA_CACHE_ALIGN 128 /* two cache lines, which x86 fetches together */

_Static_assert(sizeof(dima_cache_t) <= DIMA_CACHE_ALIGN, "a cache must fit its allocation");

/* How many slots one refill takes. */
static size_t dima_head_batch(const dima_head_t *head) {
    return dima_size_min(head->cache_slots, dima_size_max(1, dima_size_min(256, 32 * DIMA_KIB / head->stride)));
}

/* NULL when memory runs out. A cache is only an aid, so its owner then goes without. */
static dima_cache_t *dima_cache_create(dima_head_t *head, uintptr_t owner) {
    dima_cache_t *cache = dima_account_allocate(head->account, DIMA_CACHE_ALIGN, DIMA_CACHE_ALIGN);
    if (cache != NULL) {
        *cache = (dima_cache_t){.owner = owner, .older = head->newest_cache};
        __atomic_store_n(&head->newest_cache, cache, __ATOMIC_RELEASE);
    }
    return cache;
}

static void dima_cache_ensure(dima_head_t *head, uintptr_t owner) {
    dima_cache_t *cache;
    if (head->cache_slots > 0 && dima_cache_find(head, owner) == NULL &&
        (cache = dima_cache_create(head, owner)) != NULL) {
        dima_cache_t **bucket = &head->caches[dima_cache_bucket(owner)];
        cache->next = *bucket;
        __atomic_store_n(bucket, cache, __ATOMIC_RELEASE);
    }
}

/* The cache is empty. It stays as it is when memory runs out. */
static void dima_cache_resize(const dima_head_t *head, dima_cache_t *cache, size_t room) {
    uint64_t *tokens = dima_account_allocate(head->account, room * sizeof(*tokens), DIMA_CACHE_ALIGN);
    if (tokens != NULL) {
        dima_account_deallocate(head->account, cache->tokens, cache->room * sizeof(*tokens));
        cache->tokens = tokens;
        cache->room = room;
    }
}

/* Doubles an empty cache until it holds a batch, and after that whenever its
 * owner turns from taking slots to giving them or back: those it would have reused. */
static void dima_cache_adapt(const dima_head_t *head, dima_cache_t *cache, bool overflowing) {
    size_t room = dima_size_min(head->cache_slots, dima_size_max(DIMA_CACHE_LEAST_ROOM, 2 * cache->room));
    if (room > cache->room && (cache->room < dima_head_batch(head) || overflowing != cache->overflowed)) {
        dima_cache_resize(head, cache, room);
    }
    cache->overflowed = overflowing;
}

/* How many released slots a cache may keep. Each can pin a block, which matters
 * only in a head that is larger than its spares would be. */
static size_t dima_cache_choose_limit(dima_head_t *head, const dima_cache_t *cache) {
    size_t active_bytes = head->held_bytes - dima_size_min(head->held_bytes, head->budget->bytes);
    if (active_bytes <= DIMA_DEFAULT_SPARE_BYTES) {
        return cache->room;
    }
    if (head->used >= active_bytes / head->stride / 8) {
        head->bypasses_left = dima_size_min(head->used, SIZE_MAX / 16) * 16;
    } else if (head->bypasses_left > 0) {
        /* Reusing the slot just released would keep every sparse block alive. Some
         * values never die, so give up once the others have had time to. */
        head->bypasses_left--;
        return 0;
    }
    /* While the head drains, keep fewer and fewer. */
    return cache->overflowed ? dima_size_min(cache->room, head->used / 2) : cache->room;
}

static void dima_head_push_token(dima_head_t *head, uint64_t token) {
    dima_slot_t *slot = dima_token_slot(head, token);
    dima_block_push(head, head->blocks[dima_header_index(DIMA_PEEK(slot->header))], slot);
}

static void dima_cache_flush(dima_head_t *head, dima_cache_t *cache) {
    /* Newest first, so that the blocks' lists come out in the order of release. */
    for (size_t count = cache->count; count > 0; count--) {
        dima_head_push_token(head, cache->tokens[count - 1]);
    }
    DIMA_POKE(cache->count, 0);
}

static void dima_cache_move(dima_cache_t *from, dima_cache_t *to, size_t count) {
    memcpy(to->tokens + to->count, from->tokens + (from->count - count), count * sizeof(uint64_t));
    DIMA_POKE(from->count, from->count - count);
    DIMA_POKE(to->count, to->count + count);
}

/* Empties a full cache. Between threads, passing the tokens on is far quicker
 * than linking the slots into their blocks for another core to follow. */
static void dima_cache_unload(dima_head_t *head, dima_cache_t *cache) {
    bool has_other_threads = head->newest_cache->older != NULL;
    if (head->depot == NULL && has_other_threads && (head->depot = dima_cache_create(head, 0)) != NULL) {
        dima_cache_resize(head, head->depot, head->cache_slots);
    }
    dima_cache_t *depot = head->depot;
    if (depot != NULL && cache->count > 0 && cache->limit == cache->room &&
        cache->count <= depot->room - depot->count) {
        dima_cache_move(cache, depot, cache->count);
        return;
    }
    if (depot != NULL) {
        dima_cache_flush(head, depot); /* nobody is taking them, or the head is draining */
    }
    dima_cache_flush(head, cache);
}

/* Takes what the front blocks have, up to a batch. It opens no block for this. */
static void dima_cache_fill(dima_head_t *head, dima_cache_t *cache) {
    size_t wanted = dima_size_min(cache->room, dima_head_batch(head));
    size_t count = 0;
    /* From the top down, so that they are popped in the order taken. */
    for (; count < wanted && head->front != NULL; count++) {
        dima_block_t *block = head->front;
        cache->tokens[wanted - 1 - count] =
            dima_slot_token(head, block, dima_allocate_in_block(head, block, DIMA_SLOT_FREE));
    }
    if (count > 0 && count < wanted) {
        memmove(cache->tokens, cache->tokens + (wanted - count), count * sizeof(uint64_t));
    }
    DIMA_POKE(cache->count, count);
}

/* Takes one slot, and fills `empty` too unless that is NULL. */
static dima_status_t dima_head_take_batch(dima_head_t *head, dima_cache_t *empty, dima_slot_t **taken) {
    dima_cache_t *depot = head->depot;
    if (depot != NULL && depot->count > 0) {
        *taken = dima_token_slot(head, dima_cache_pop(depot, 0));
        if (empty != NULL && empty->room > 0) {
            dima_cache_move(depot, empty, dima_size_min(depot->count, empty->room));
        }
        return DIMA_OK;
    }
    dima_status_t status = dima_head_fill_front(head);
    if (status == DIMA_OK) {
        *taken = dima_allocate_in_block(head, head->front, DIMA_SLOT_FREE);
        if (empty != NULL) {
            dima_cache_fill(head, empty);
        }
    }
    return status;
}

static dima_status_t dima_cache_try_refill(dima_head_t *head, dima_cache_t *cache, uintptr_t owner, size_t bytes,
                                           dima_slot_t **taken) {
    /* The cache may have been out of reach, not empty, when the owner last looked. */
    dima_cache_t *empty = cache != NULL && cache->count == 0 ? cache : NULL;
    dima_lock_acquire(&head->account->lock);
    if (empty != NULL) {
        dima_cache_adapt(head, empty, false);
    }
    dima_status_t status = dima_head_take_batch(head, empty, taken);
    if (status == DIMA_OK) {
        head->live_bytes += bytes;
        dima_cache_ensure(head, owner);
    }
    if (empty != NULL) {
        empty->limit = dima_cache_choose_limit(head, empty);
    }
    dima_lock_release(&head->account->lock);
    if (cache != NULL) {
        dima_cache_leave(cache);
    }
    return status;
}

/* Takes a free slot for an owner whose cache is empty or out of reach. */
dima_status_t dima_cache_refill(dima_head_t *head, dima_cache_t *cache, uintptr_t owner, size_t bytes,
                                dima_slot_t **taken) {
    if (dima_cache_try_refill(head, cache, owner, bytes, taken) == DIMA_OK) {
        return DIMA_OK;
    }
    dima_account_reclaim(head->account);
    dima_lock_acquire(&head->account->lock);
    dima_head_free_siblings_spares(head);
    dima_lock_release(&head->account->lock);
    return dima_cache_try_refill(head, NULL, owner, bytes, taken);
}

/* Gives back a free slot for an owner whose cache is full or out of reach. */
void dima_cache_overflow(dima_head_t *head, dima_cache_t *cache, uintptr_t owner, size_t bytes, uint64_t token) {
    dima_lock_acquire(&head->account->lock);
    dima_head_push_token(head, token);
    head->live_bytes -= bytes;
    if (cache != NULL) {
        /* With a limit of 0, the cache holds only what a refill put there. */
        if (cache->limit > 0 || cache->count == 0) {
            dima_cache_unload(head, cache);
            dima_cache_adapt(head, cache, true);
        }
        cache->limit = dima_cache_choose_limit(head, cache);
    } else {
        dima_cache_ensure(head, owner);
    }
    dima_lock_release(&head->account->lock);
    if (cache != NULL) {
        dima_cache_leave(cache);
    }
}

/* Asks the owners of the caches that hold slots to keep out. False if there are none. */
static bool dima_heads_stop_caches(dima_head_t *heads) {
    bool any = false;
    for (dima_head_t *head = heads; head != NULL; head = head->next) {
        for (dima_cache_t *cache = dima_head_caches(head); cache != NULL; cache = cache->older) {
            if (DIMA_PEEK(cache->count) != 0) {
                (void)__atomic_exchange_n(&cache->stopped, 1, __ATOMIC_SEQ_CST);
                any = true;
            }
        }
    }
    return any;
}

static void dima_cache_reclaim(dima_head_t *head, dima_cache_t *cache) {
    while (__atomic_load_n(&cache->busy, __ATOMIC_SEQ_CST) != 0) {
        dima_system_yield();
    }
    dima_lock_acquire(&head->account->lock);
    dima_cache_flush(head, cache);
    dima_lock_release(&head->account->lock);
    __atomic_store_n(&cache->stopped, 0, __ATOMIC_RELEASE);
}

/* Empties every thread's cache, whether that thread is working, idle or gone.
 * The caller holds no lock and is in no cache. */
void dima_account_reclaim(dima_account_t *account) {
    dima_lock_acquire(&account->reclaim_lock);
    dima_lock_acquire(&account->lock);
    dima_head_t *heads = account->heads;
    dima_lock_release(&account->lock);

    if (dima_heads_stop_caches(heads)) {
        /* After this, an owner either shows as busy or will see that it is stopped. */
        dima_system_barrier();
        for (dima_head_t *head = heads; head != NULL; head = head->next) {
            for (dima_cache_t *cache = dima_head_caches(head); cache != NULL; cache = cache->older) {
                if (DIMA_PEEK(cache->stopped) != 0) {
                    dima_cache_reclaim(head, cache);
                }
            }
        }
    }
    dima_lock_release(&account->reclaim_lock);
}

void dima_head_free_caches(dima_head_t *head) {
    dima_cache_t *cache = dima_head_caches(head);
    while (cache != NULL) {
        dima_cache_t *next = cache->older;
        dima_account_deallocate(head->account, cache->tokens, cache->room * sizeof(uint64_t));
        dima_account_deallocate(head->account, cache, DIMA_CACHE_ALIGN);
        cache = next;
    }
    dima_account_deallocate(head->account, head->caches, DIMA_CACHE_BUCKETS * sizeof(dima_cache_t *));
}
