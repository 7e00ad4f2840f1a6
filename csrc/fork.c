/* Holds every lock across a fork, so that the child can go on using its allocators.
 * No holder of one waits for a goroutine, so a goroutine may fork too. */
#include "internal.h"

#ifndef _WIN32

#include <stdlib.h>

static dima_account_t *dima_forking_accounts;

static void dima_fork_prepare(void) {
    dima_forking_accounts = dima_accounts_lock();
    for (dima_account_t *account = dima_forking_accounts; account != NULL; account = account->next) {
        dima_lock_acquire(&account->lock);
    }
}

static void dima_fork_resume(void) {
    for (dima_account_t *account = dima_forking_accounts; account != NULL; account = account->next) {
        dima_lock_release(&account->lock);
    }
    dima_accounts_unlock();
}

/* The threads that held these flags do not exist in the child. Each is read
 * first, since a write would copy the page. */
static void dima_fork_clear_flags(const dima_head_t *head) {
    for (size_t owner = 0; owner < dima_cache_owners(head); owner++) {
        dima_cache_t *cache = dima_cache_of(head, owner);
        if (cache != NULL && cache->use != DIMA_USE_NONE) {
            dima_cache_leave(cache);
        }
    }
    for (size_t index = 0; index < head->descriptor_count; index++) {
        if (dima_block_at(head, index)->weak_lock != 0) {
            dima_block_unlock_weak(dima_block_at(head, index));
        }
    }
}

static void dima_fork_resume_child(void) {
    for (const dima_account_t *account = dima_forking_accounts; account != NULL; account = account->next) {
        for (const dima_head_t *head = account->heads; head != NULL; head = head->next) {
            dima_fork_clear_flags(head);
        }
    }
    dima_fork_resume();
}

/* Prepare handlers run last to first. The program's may call dima, and dima calls
 * malloc under its locks. So this runs before the program's constructors, and
 * first has malloc start up and register its own. */
__attribute__((constructor(101))) static void dima_fork_register(void) {
    void *volatile first_allocation = malloc(1);
    free(first_allocation);
    (void)pthread_atfork(dima_fork_prepare, dima_fork_resume, dima_fork_resume_child);
}

#endif
