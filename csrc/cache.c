/* Fills and empties caches, and decides how many tokens each may keep. */
#include "internal.h"

#define DIMA_BATCH_SLOTS 512
#define DIMA_BATCH_BYTES (64 * DIMA_KIB)
#define DIMA_LEAST_ROOM 8
#define DIMA_LEAST_SPARSE_BYTES (256 * DIMA_KIB)

/* Two cache lines, which x86 fetches together. No two threads write within one. */
#define DIMA_APART 128

DIMA_STATIC_ASSERT(sizeof(dima_cache_t) <= DIMA_APART, "a cache must fit its allocation");

/* The most slots that one refill takes. */
static size_t dima_batch(const dima_head_t *head) {
    size_t slots =
        head->stride <= DIMA_BATCH_BYTES / DIMA_BATCH_SLOTS ? DIMA_BATCH_SLOTS : DIMA_BATCH_BYTES / head->stride;
    return dima_size_min(head->cache_slots, dima_size_max(1, slots));
}

static void *dima_cache_allocate(const dima_head_t *head, size_t size) {
    const dima_account_t *account = head->account;
    return dima_memory_allocate(&account->backing, size, account->shared ? DIMA_APART : 8, DIMA_PAGES_PLAIN);
}

static size_t dima_cache_array_bytes(const dima_head_t *head, size_t room) {
    return dima_size_round_up(room * sizeof(uint64_t), head->account->shared ? DIMA_APART : 8);
}

/* NULL when memory runs out. A cache is only an aid, so its owner then goes without. */
static dima_cache_t *dima_cache_create(const dima_head_t *head) {
    dima_cache_t *cache = dima_cache_allocate(head, DIMA_APART);
    if (cache != NULL) {
        *cache = (dima_cache_t){.notice = DIMA_PEEK(dima_first_notice)};
    }
    return cache;
}

/* Gives an owner a cache for its next call. */
static void dima_cache_ensure(dima_head_t *head, size_t owner) {
    if (owner != 0 && head->cache_slots > 0 && dima_cache_of(head, owner) == NULL &&
        dima_list_make_room(head->account, &head->caches, owner)) {
        __atomic_store_n(&head->caches->entries[owner].cache, dima_cache_create(head), __ATOMIC_RELEASE);
    }
}

/* Sets the ends of an empty set of tokens. Go and statistics read the top without the lock. */
static void dima_tokens_place(dima_tokens_t *tokens, uint64_t *bottom, size_t room) {
    DIMA_POKE(tokens->top, bottom);
    tokens->bottom = bottom;
    tokens->limit = (uint64_t *)((uintptr_t)bottom + room * sizeof(uint64_t));
}

/* Lets a cache take `count` released slots: as ready ones, or in a sparse head as
 * leaving ones, in the upper half of its array. */
static void dima_cache_open(dima_head_t *head, dima_cache_t *cache, size_t count) {
    dima_tokens_t *ready = &cache->ready;
    size_t half = cache->room / 2;
    if (head->patience > 0 && half > 0 && dima_tokens_count(ready) <= half) {
        dima_tokens_place(&cache->leaving, ready->bottom + half, dima_size_min(count, half));
        count = 0;
    }
    ready->limit = (uint64_t *)((uintptr_t)ready->bottom + dima_size_min(count, cache->room) * sizeof(uint64_t));
    if (cache == &head->cache) {
        head->inline_limit = (head->mode & (DIMA_MODE_DROP | DIMA_MODE_ZERO)) == 0 ? ready->limit : NULL;
        head->inline_bottom = (head->mode & DIMA_MODE_HOSTED) == 0 ? ready->bottom : (uint64_t *)UINTPTR_MAX;
    }
}

/* Gives the array room for `wanted` tokens if it may, and keeps the ready ones. None is leaving. */
static void dima_cache_grow(const dima_head_t *head, dima_cache_t *cache, size_t wanted) {
    size_t room = dima_size_min(head->cache_slots, dima_size_max(DIMA_LEAST_ROOM, 2 * wanted));
    uint64_t *tokens;
    if (wanted <= cache->room || room <= cache->room ||
        (tokens = dima_cache_allocate(head, dima_cache_array_bytes(head, room))) == NULL) {
        return;
    }
    size_t count = dima_tokens_count(&cache->ready);
    if (count > 0) {
        memcpy(tokens, cache->ready.bottom, count * sizeof(*tokens));
    }
    dima_account_deallocate(head->account, cache->ready.bottom, dima_cache_array_bytes(head, cache->room));
    cache->ready.bottom = tokens;
    DIMA_POKE(cache->ready.top, tokens + count);
    cache->room = room;
}

static void dima_tokens_flush(dima_head_t *head, dima_tokens_t *tokens) {
    dima_slots_return(head, tokens->bottom, dima_tokens_count(tokens));
    dima_tokens_place(tokens, tokens->bottom, 0);
}

static void dima_tokens_move(dima_tokens_t *from, dima_tokens_t *to, size_t count) {
    DIMA_POKE(from->top, from->top - count);
    memcpy(to->top, from->top, count * sizeof(uint64_t));
    DIMA_POKE(to->top, to->top + count);
}

/* Returns a cache's slots and frees its array. Its owner's next call is a slow one. */
void dima_cache_empty(dima_head_t *head, dima_cache_t *cache) {
    if (cache->room == 0) {
        return;
    }
    dima_tokens_flush(head, &cache->leaving);
    dima_tokens_flush(head, &cache->ready);
    dima_account_deallocate(head->account, cache->ready.bottom, dima_cache_array_bytes(head, cache->room));
    dima_tokens_place(&cache->ready, NULL, 0);
    cache->room = 0;
    dima_cache_open(head, cache, 0);
}

/* Reusing the slot just released would keep every block of a sparse head alive, so
 * from an eighth full until half full, slots go back to their blocks first. Some
 * values never die, so it gives up once the others have had time to. */
static void dima_judge_sparseness(dima_head_t *head) {
    if (head->used >= head->active_slots / 2 || head->active_slots * head->stride < DIMA_LEAST_SPARSE_BYTES) {
        head->patience = 0;
        head->sparse_below = SIZE_MAX;
    } else if (head->used < dima_size_min(head->sparse_below, head->active_slots / 8)) {
        head->patience = dima_size_min(head->used, SIZE_MAX / 24) * 24;
        head->sparse_below = head->used / 2;
    }
}

/* Each token can pin a block, which matters in a head that is larger than its spares would be. */
static size_t dima_most_pinning_tokens(const dima_head_t *head) {
    return head->active_slots * head->stride > DIMA_DEFAULT_SPARE_BYTES ? head->used / 2 : SIZE_MAX;
}

/* Takes one slot, and fills `empty` too unless that is NULL. */
static uint64_t dima_cache_take_batch(dima_head_t *head, dima_cache_t *empty) {
    dima_tokens_t *depot =
        head->depot != NULL && head->depot->ready.top != head->depot->ready.bottom ? &head->depot->ready : NULL;
    dima_status_t status = depot != NULL ? DIMA_OK : dima_slots_ensure(head);
    if (status != DIMA_OK) {
        return status;
    }
    uint64_t token;
    dima_tokens_t single = {&token, &token, NULL};
    dima_tokens_t *target = &single;
    size_t count = 1;
    if (empty != NULL && head->cache_slots > 0 && head->account->evacuations == 0) {
        size_t share = head->patience > 0 ? 2 : 1; /* a sparse head needs half the array for leaving slots */
        size_t wanted =
            dima_size_min(dima_batch(head), depot != NULL ? dima_tokens_count(depot) : head->active_slots - head->used);
        dima_cache_grow(head, empty, share * wanted);
        if (empty->room >= share) {
            target = &empty->ready;
            count = dima_size_min(wanted, empty->room / share);
        }
    }
    if (depot != NULL) {
        dima_tokens_move(depot, target, count);
    } else {
        dima_slots_take(head, target->top, count);
        DIMA_POKE(target->top, target->top + count);
    }
    return dima_tokens_pop(target);
}

/* What refill and overflow both end with. `room` is what the cache may keep from now on. */
static void dima_cache_finish(dima_head_t *head, dima_cache_t *cache, size_t owner, size_t room) {
    dima_account_t *account = head->account;
    if (cache != NULL) {
        dima_cache_open(head, cache, account->evacuations == 0 ? room : 0);
        dima_cache_leave(cache);
    } else {
        dima_cache_ensure(head, owner);
    }
    dima_lock_release(&account->lock);
    dima_review_if_due();
}

/* Counts an array's bytes, which wrap below zero for a release. */
static void dima_cache_count_bytes(dima_head_t *head, size_t bytes) {
    if (bytes != 0) {
        (void)__atomic_fetch_add(&head->cache.live_bytes, bytes, __ATOMIC_RELAXED);
    }
}

/* Takes a free slot for an owner whose cache is empty or out of reach. Returns
 * its token, or a status: DIMA_INVALID while the head is closing. `bytes` is an
 * array's size, or 0 in a pool. */
uint64_t dima_cache_refill(dima_head_t *head, dima_cache_t *cache, size_t owner, size_t bytes) {
    dima_lock_acquire(&head->account->lock);
    if (cache != NULL && cache->leaving.limit != cache->leaving.bottom) {
        head->account->returned_at = dima_system_seconds();
        dima_tokens_flush(head, &cache->leaving);
        dima_judge_sparseness(head);
    }
    uint64_t token = DIMA_INVALID;
    if (cache != NULL && dima_tokens_count(&cache->ready) > 0) { /* it was out of reach, not empty */
        token = dima_tokens_pop(&cache->ready);
    } else if ((head->mode & DIMA_MODE_CLOSING) == 0 &&
               (token = dima_cache_take_batch(head, cache)) < DIMA_LEAST_TOKEN) {
        dima_account_flush_caches(head->account);
        if (token == DIMA_NO_MEMORY) {
            dima_siblings_make_room(head, SIZE_MAX);
        }
        token = dima_cache_take_batch(head, NULL);
    }
    if (token >= DIMA_LEAST_TOKEN) {
        dima_cache_count_bytes(head, bytes);
        if ((head->mode & DIMA_MODE_WATCHED) != 0) {
            dima_watch_show(dima_token_slot(head, token) + 1,
                            (head->mode & DIMA_MODE_HEAP) != 0 ? bytes : head->type_size);
        }
    }
    size_t ready = cache != NULL ? dima_tokens_count(&cache->ready) : 0;
    dima_cache_finish(head, cache, owner, dima_size_max(ready + 1, dima_most_pinning_tokens(head)));
    return token;
}

/* Empties a full cache. Between threads, passing the tokens on is far quicker
 * than linking the slots into their blocks for another core to follow. */
static void dima_cache_unload(dima_head_t *head, dima_cache_t *cache) {
    size_t count = dima_tokens_count(&cache->ready);
    if (head->depot == NULL && head->account->shared) {
        head->depot = dima_cache_create(head);
    }
    dima_cache_t *depot = head->depot;
    if (depot != NULL) {
        size_t total = dima_tokens_count(&depot->ready) + count;
        if (count > 0 && head->patience == 0 &&
            total <= dima_size_min(head->cache_slots, dima_most_pinning_tokens(head))) {
            dima_cache_grow(head, depot, total);
            if (total <= depot->room) {
                dima_tokens_move(&cache->ready, &depot->ready, count);
                return;
            }
        }
        dima_tokens_flush(head, &depot->ready); /* nobody is taking them, or the head is draining */
    }
    dima_tokens_flush(head, &cache->ready);
}

/* Makes room for one more released slot by growing a cache that is simply full. */
static bool dima_cache_extend(const dima_head_t *head, dima_cache_t *cache) {
    size_t count = dima_tokens_count(&cache->ready);
    if (count < cache->room || count >= dima_most_pinning_tokens(head) || head->patience > 0 ||
        head->account->evacuations > 0) {
        return false;
    }
    dima_cache_grow(head, cache, count + 1);
    return count < cache->room;
}

/* Clears a dead value for a tool, or with the debug pattern, and keeps its slot aside. */
static void dima_cache_overflow_watched(dima_head_t *head, uint64_t token) {
    dima_slot_t *slot = dima_token_slot(head, token);
    if ((head->mode & DIMA_MODE_ZERO) != 0) {
        dima_watch_hide(slot + 1, head->value_room);
    } else {
        dima_watch_mark_dead(&head->account->host, slot + 1, head->value_room);
    }
    dima_quarantine_add(head, token);
}

/* Takes back a slot that is marked free, for an owner whose cache is full or out of reach. */
void dima_cache_overflow(dima_head_t *head, dima_cache_t *cache, size_t owner, size_t bytes, uint64_t token) {
    dima_account_t *account = head->account;
    dima_lock_acquire(&account->lock);
    dima_cache_count_bytes(head, 0 - bytes);
    if (cache != NULL && dima_cache_extend(head, cache)) {
        dima_tokens_push(&cache->ready, token);
        dima_cache_finish(head, cache, owner, dima_most_pinning_tokens(head));
        return;
    }
    account->returned_at = dima_system_seconds();
    if (cache != NULL) {
        dima_tokens_flush(head, &cache->leaving);
        dima_cache_unload(head, cache);
    }
    if ((head->mode & DIMA_MODE_WATCHED) != 0) {
        dima_cache_overflow_watched(head, token);
    } else {
        dima_slots_return(head, &token, 1);
    }
    dima_judge_sparseness(head);
    if (account->shared && account->parks && account->held_bytes > DIMA_DEFAULT_SPARE_BYTES) {
        account->caches_may_pin = true;
        dima_review_schedule(account->returned_at, account->returned_at);
    }
    /* The head may be draining, so until its next refill the cache keeps fewer and fewer. */
    dima_cache_finish(head, cache, owner, dima_size_min(dima_batch(head), head->used / 2));
}

static void dima_cache_free(const dima_head_t *head, dima_cache_t *cache) {
    if (cache != NULL) {
        dima_account_deallocate(head->account, cache->ready.bottom, dima_cache_array_bytes(head, cache->room));
        dima_account_deallocate(head->account, cache != &head->cache ? cache : NULL, DIMA_APART);
    }
}

void dima_caches_free(dima_head_t *head) {
    for (size_t owner = 0; owner < dima_cache_owners(head); owner++) {
        dima_cache_free(head, dima_cache_of(head, owner));
    }
    dima_cache_free(head, head->depot);
    dima_cache_free(head, &head->cache);
    dima_list_free(head->account, head->caches);
}
