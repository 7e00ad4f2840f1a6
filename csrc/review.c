/* Frees the memory that has lain idle, in every allocator. C starts no thread for
 * this: the calls that create and free memory look at the clock, and so does a timer in Go. */
#include "internal.h"

static void dima_account_review(dima_account_t *account, uint32_t now) {
    if (account->caches_may_pin && dima_is_idle(account->returned_at, now)) {
        account->caches_may_pin = false;
        dima_account_flush_caches(account);
    }
    for (dima_head_t *head = account->heads; head != NULL; head = head->next) {
        dima_spares_free_idle(head, now);
    }
    if (account->stack != NULL) {
        dima_stack_free_idle(account->stack, now);
    }
}

/* `ahead` is seconds to add to the clock, for tests. */
void dima_review(uint32_t ahead) {
    for (dima_account_t *account = dima_accounts_lock(); account != NULL; account = account->next) {
        if (account->parks) {
            dima_lock_acquire(&account->lock);
            dima_account_review(account, dima_system_seconds() + ahead);
            dima_lock_release(&account->lock);
        }
    }
    dima_accounts_unlock();
}

void dima_review_if_due(void) {
    uint32_t due = DIMA_PEEK(dima_review_due);
    /* It is not due for 1 to DIMA_IDLE_SECONDS + 1 seconds. More than that means that the clock went back. */
    if (due != 0 && due - dima_system_seconds() - 1 > DIMA_IDLE_SECONDS &&
        __atomic_compare_exchange_n(&dima_review_due, &due, 0, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
        dima_review(0);
    }
}
