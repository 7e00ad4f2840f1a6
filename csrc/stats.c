/* Statistics of an allocator, and of the process. */
#include "internal.h"

/* The counters change as they are read, so a sum can dip below zero. */
static size_t dima_size_clamp_negative(size_t size) {
    return size > SIZE_MAX / 4 * 3 ? 0 : size;
}

/* Takes a cache's free slots from `live`, and adds its bytes. Does nothing for NULL. */
static void dima_cache_add_stats(const dima_cache_t *cache, dima_stats_t *stats) {
    if (cache != NULL) {
        stats->live -= dima_tokens_count(&cache->ready) + dima_tokens_count(&cache->leaving);
        stats->live_bytes += DIMA_PEEK(cache->live_bytes);
    }
}

/* The caller holds the account's lock. */
static dima_stats_t dima_account_count(const dima_account_t *account) {
    dima_stats_t stats = {.held_bytes = account->held_bytes, .allocators = 1};
    const dima_head_t *pool = NULL;
    for (const dima_head_t *head = account->heads; head != NULL; head = head->next) {
        pool = (head->mode & DIMA_MODE_HEAP) == 0 ? head : NULL;
        stats.live += head->used;
        dima_cache_add_stats(&head->cache, &stats);
        dima_cache_add_stats(head->depot, &stats);
        for (size_t owner = 0; owner < dima_cache_owners(head); owner++) {
            dima_cache_add_stats(dima_cache_of(head, owner), &stats);
        }
    }
    stats.live = dima_size_clamp_negative(stats.live - (account->quarantine != NULL ? account->quarantine->count : 0));
    stats.live_bytes = pool != NULL ? stats.live * pool->type_size : dima_size_clamp_negative(stats.live_bytes);
    if (account->stack != NULL) {
        stats.live_bytes = (uintptr_t)DIMA_PEEK(account->stack->top) - account->stack->origin;
    }
    return stats;
}

/* For the allocator's own user. */
dima_stats_t dima_account_stats(dima_account_t *account) {
    dima_lock_acquire(&account->lock);
    /* A pool that was given a budget shows just the spares that it allows. */
    if (!account->parks && account->keeps_one && !account->shared) {
        dima_account_flush_caches(account);
    }
    dima_stats_t stats = dima_account_count(account);
    dima_lock_release(&account->lock);
    return stats;
}

dima_stats_t dima_process_stats(void) {
    dima_stats_t total = {0, 0, 0, 0};
    for (dima_account_t *account = dima_accounts_lock(); account != NULL; account = account->next) {
        dima_lock_acquire(&account->lock);
        dima_stats_t stats = dima_account_count(account);
        dima_lock_release(&account->lock);
        total.live += stats.live;
        total.live_bytes += stats.live_bytes;
        total.held_bytes += stats.held_bytes;
        total.allocators++;
    }
    dima_accounts_unlock();
    return total;
}

dima_stats_t dima_head_stats(dima_head_t *head) {
    return head != NULL ? dima_account_stats(head->account) : (dima_stats_t){0, 0, 0, 0};
}

dima_stats_t dima_heap_stats(dima_heap_t *heap) {
    return dima_account_stats(heap->account);
}

size_t dima_get_used_count(const dima_head_t *head) {
    if (head == NULL) {
        return 0;
    }
    if ((head->mode & (DIMA_MODE_SHARED | DIMA_MODE_WATCHED)) == 0) {
        return head->used - dima_tokens_count(&head->cache.ready) - dima_tokens_count(&head->cache.leaving);
    }
    dima_lock_acquire(&head->account->lock);
    size_t live = dima_account_count(head->account).live;
    dima_lock_release(&head->account->lock);
    return live;
}

size_t dima_get_active_capacity(const dima_head_t *head) {
    if (head == NULL) {
        return 0;
    }
    dima_lock_acquire(&head->account->lock);
    dima_account_flush_caches(head->account);
    size_t capacity = head->active_slots;
    for (const dima_block_t *block = head->spares; block != NULL; block = block->next) {
        capacity += block->reserved ? block->capacity : 0;
    }
    dima_lock_release(&head->account->lock);
    return capacity;
}
