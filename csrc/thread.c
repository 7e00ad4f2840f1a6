/* Numbers the threads that use shared heads, and empties their caches when they exit. */
#include "internal.h"

/* Threads beyond these go without caches. */
#define DIMA_NUMBERED_THREADS 65536

DIMA_THREAD_LOCAL dima_thread_t dima_thread;
const char dima_library_mark = 0;

/* Under the lock of the accounts' list. */
static uint32_t dima_threads_taken[DIMA_NUMBERED_THREADS / 32];
static dima_numbers_t dima_threads = {dima_threads_taken, DIMA_NUMBERED_THREADS, 0};

/* The swings may have been this thread's, so what its heads have parked goes too. The
 * caches themselves stay, for the next thread that gets the number. */
static void dima_thread_exit(void) {
    size_t owner = dima_thread.cache_owner;
    dima_thread.cache_owner = 0;
    for (dima_account_t *account = dima_accounts_lock(); account != NULL && account->shared; account = account->next) {
        dima_lock_acquire(&account->lock);
        for (dima_head_t *head = account->heads; head != NULL; head = head->next) {
            dima_cache_t *cache = dima_cache_of(head, owner);
            if (cache != NULL && cache->room > 0) {
                account->returned_at = dima_system_seconds();
                dima_cache_empty(head, cache);
                if (head->depot != NULL) {
                    dima_cache_empty(head, head->depot);
                }
                dima_spares_free_idle(head, account->returned_at + DIMA_IDLE_SECONDS + 1);
            }
        }
        dima_lock_release(&account->lock);
    }
    dima_numbers_give(&dima_threads, (uint32_t)(owner / 2));
    dima_accounts_unlock();
}

/* This thread's number among the owners of a shared head's caches, or 0. The caller holds no lock. */
size_t dima_thread_cache_owner(const dima_head_t *head) {
    if (head->library != &dima_library_mark || head->cache_slots == 0) {
        return 0;
    }
    if (dima_thread.cache_owner == 0) {
        (void)dima_accounts_lock();
        if (dima_system_call_at_thread_exit(dima_thread_exit)) {
            dima_thread.cache_owner = 2 * (size_t)dima_numbers_take(&dima_threads, 1);
        }
        dima_accounts_unlock();
    }
    return dima_thread.cache_owner;
}
