/* Empties the caches of other threads, which may be working, idle or gone. */
#include "internal.h"

/* What a new cache's notice starts as. */
uint32_t dima_first_notice = DIMA_REMOTE_FENCE ? 0 : DIMA_NOTICE_FENCE;

/* Asks the owners of a head's open caches to keep out. True if any of them runs no fence of its own. */
static bool dima_caches_stop(const dima_head_t *head) {
    bool needs_fence = false;
    for (size_t owner = 0; owner < dima_cache_owners(head); owner++) {
        dima_cache_t *cache = dima_cache_of(head, owner);
        if (cache != NULL && cache->room > 0) {
            uint32_t notice = __atomic_fetch_or(&cache->notice, DIMA_NOTICE_STOPPED, __ATOMIC_SEQ_CST);
            needs_fence |= (notice & DIMA_NOTICE_FENCE) == 0;
        }
    }
    return needs_fence;
}

/* An owner inside its cache takes no lock and needs no other goroutine, so the wait is short. */
static void dima_caches_empty_stopped(dima_head_t *head) {
    for (size_t owner = 0; owner < dima_cache_owners(head); owner++) {
        dima_cache_t *cache = dima_cache_of(head, owner);
        if (cache != NULL && (DIMA_PEEK(cache->notice) & DIMA_NOTICE_STOPPED) != 0) {
            while (__atomic_load_n(&cache->use, __ATOMIC_SEQ_CST) == DIMA_USE_INSIDE) {
                dima_system_yield();
            }
            dima_cache_empty(head, cache);
            __atomic_store_n(&cache->notice, DIMA_PEEK(dima_first_notice), __ATOMIC_RELEASE);
        }
    }
}

/* Returns every free slot to its block. Until the caller lets go of the lock, no
 * cache can take one again. In an unshared account, only its user may call this. */
void dima_account_flush_caches(dima_account_t *account) {
    bool needs_fence = false;
    for (const dima_head_t *head = account->heads; head != NULL; head = head->next) {
        needs_fence |= dima_caches_stop(head);
    }
    /* After this, an owner either shows as inside or will see that it is stopped. */
    if (needs_fence && !dima_system_fence_all_threads()) {
        DIMA_POKE(dima_first_notice, DIMA_NOTICE_FENCE);
    }
    for (dima_head_t *head = account->heads; head != NULL; head = head->next) {
        dima_caches_empty_stopped(head);
        dima_cache_empty(head, &head->cache);
        if (head->depot != NULL) {
            dima_cache_empty(head, head->depot);
        }
    }
    dima_quarantine_flush(account);
}
