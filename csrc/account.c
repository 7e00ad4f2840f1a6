/* Accounts, and the process's list of them: statistics and fork read it. */
#include "internal.h"

static dima_lock_t dima_accounts_guard = DIMA_LOCK_INIT;
static dima_account_t *dima_accounts;

/* Returns the first account. Take this lock before any account's. */
dima_account_t *dima_accounts_lock(void) {
    dima_lock_acquire(&dima_accounts_guard);
    return dima_accounts;
}

void dima_accounts_unlock(void) {
    dima_lock_release(&dima_accounts_guard);
}

#ifndef _WIN32

static void dima_fork_prepare(void) {
    for (dima_account_t *account = dima_accounts_lock(); account != NULL; account = account->next) {
        dima_lock_acquire(&account->reclaim_lock);
        dima_lock_acquire(&account->lock);
    }
}

static void dima_fork_resume(void) {
    for (dima_account_t *account = dima_accounts; account != NULL; account = account->next) {
        dima_lock_release(&account->lock);
        dima_lock_release(&account->reclaim_lock);
    }
    dima_accounts_unlock();
}

/* The threads that held these flags do not exist in the child. */
static void dima_fork_resume_child(void) {
    for (dima_account_t *account = dima_accounts; account != NULL; account = account->next) {
        for (dima_head_t *head = account->heads; head != NULL; head = head->next) {
            for (dima_cache_t *cache = dima_head_caches(head); cache != NULL; cache = cache->older) {
                dima_cache_leave(cache);
            }
            for (size_t index = 0; index < head->described; index++) {
                if (head->blocks[index]->weak_lock != 0) { /* a write would copy the page */
                    head->blocks[index]->weak_lock = 0;
                }
            }
        }
    }
    dima_fork_resume();
}

__attribute__((constructor)) static void dima_fork_register(void) {
    (void)pthread_atfork(dima_fork_prepare, dima_fork_resume, dima_fork_resume_child);
}

#endif

/* NULL when memory runs out. A limit of 0 is none. */
dima_account_t *dima_account_open(const dima_backing_t *backing, size_t limit_bytes) {
    if (backing == NULL) {
        backing = &dima_system_backing;
    }
    dima_account_t *account = backing->allocate(backing->context, sizeof(*account), _Alignof(dima_account_t));
    if (account == NULL) {
        return NULL;
    }
    *account = (dima_account_t){.limit_bytes = limit_bytes != 0 ? limit_bytes : SIZE_MAX, .backing = *backing};
    dima_lock_init(&account->lock);
    dima_lock_init(&account->reclaim_lock);

    account->next = dima_accounts_lock();
    if (account->next != NULL) {
        account->next->previous = account;
    }
    dima_accounts = account;
    dima_accounts_unlock();
    return account;
}

void dima_account_close(dima_account_t *account) {
    (void)dima_accounts_lock();
    *(account->previous != NULL ? &account->previous->next : &dima_accounts) = account->next;
    if (account->next != NULL) {
        account->next->previous = account->previous;
    }
    dima_accounts_unlock();

    dima_lock_destroy(&account->lock);
    dima_lock_destroy(&account->reclaim_lock);
    dima_account_deallocate(account, account, sizeof(*account));
}

void *dima_account_allocate(const dima_account_t *account, size_t size, size_t align) {
    return account->backing.allocate(account->backing.context, size, align);
}

/* Does nothing for NULL. */
void dima_account_deallocate(const dima_account_t *account, void *memory, size_t size) {
    if (memory != NULL) {
        account->backing.deallocate(account->backing.context, memory, size);
    }
}

/* Makes resident memory fall after a trim. */
void dima_account_flush_backing(const dima_account_t *account) {
    if (account->backing.allocate == dima_system_backing.allocate) {
        dima_system_trim();
    }
}

/* The counters change as they are read, so a sum can dip below zero. */
static size_t dima_size_clamp_negative(size_t size) {
    return size > SIZE_MAX / 4 * 3 ? 0 : size;
}

static void dima_head_add_stats(const dima_head_t *head, dima_stats_t *stats) {
    size_t live = DIMA_PEEK(head->used) - (DIMA_PEEK(head->recent) != NULL);
    size_t live_bytes = head->caches != NULL ? head->live_bytes : live * head->type_size;
    for (dima_cache_t *cache = dima_head_caches(head); cache != NULL; cache = cache->older) {
        live -= DIMA_PEEK(cache->count);
        live_bytes += DIMA_PEEK(cache->live_bytes);
    }
    stats->live += dima_size_clamp_negative(live);
    stats->live_bytes += dima_size_clamp_negative(live_bytes);
}

static void dima_account_add_stats(dima_account_t *account, dima_stats_t *stats) {
    dima_lock_acquire(&account->lock);
    stats->allocators++;
    stats->held_bytes += account->held_bytes;
    for (const dima_head_t *head = account->heads; head != NULL; head = head->next) {
        dima_head_add_stats(head, stats);
    }
    if (account->stack != NULL) {
        stats->live_bytes += (uintptr_t)DIMA_PEEK(account->stack->top) - account->stack->origin;
    }
    dima_lock_release(&account->lock);
}

dima_stats_t dima_account_stats(dima_account_t *account) {
    dima_stats_t stats = {0, 0, 0, 0};
    dima_account_add_stats(account, &stats);
    return stats;
}

dima_stats_t dima_process_stats(void) {
    dima_stats_t stats = {0, 0, 0, 0};
    for (dima_account_t *account = dima_accounts_lock(); account != NULL; account = account->next) {
        dima_account_add_stats(account, &stats);
    }
    dima_accounts_unlock();
    return stats;
}
