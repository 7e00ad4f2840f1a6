/* Accounts, and the process's list of them. */
#include "internal.h"

#define DIMA_STAMPS (1U << (64 - DIMA_STAMP_SHIFT))

/* The shared accounts come first, so that an exiting thread can stop after them. */
static dima_lock_t dima_accounts_guard = DIMA_LOCK_INIT;
static dima_account_t *dima_first_account;
static dima_account_t *dima_last_account;

/* No two live accounts have one stamp, so a header proves whose a value is. */
static uint32_t dima_stamps_taken[DIMA_STAMPS / 32];
static dima_numbers_t dima_stamps = {dima_stamps_taken, DIMA_STAMPS, 0};
static uint32_t dima_latest_stamp;

/* Takes the first free number from `first_choice` on, or 0 if there is none. */
uint32_t dima_numbers_take(dima_numbers_t *numbers, uint32_t first_choice) {
    if (numbers->count == numbers->bound - 1) {
        return 0;
    }
    for (uint32_t number = first_choice;; number++) {
        number = number < numbers->bound ? number : 1;
        uint32_t *word = &numbers->taken[number / 32];
        if ((*word >> number % 32 & 1) == 0) {
            *word |= 1U << number % 32;
            numbers->count++;
            return number;
        }
    }
}

/* Does nothing for 0. */
void dima_numbers_give(dima_numbers_t *numbers, uint32_t number) {
    numbers->taken[number / 32] &= ~(1U << number % 32);
    numbers->count -= number != 0;
}

/* Returns the first account. Take this lock before any account's. */
dima_account_t *dima_accounts_lock(void) {
    dima_lock_acquire(&dima_accounts_guard);
    return dima_first_account;
}

void dima_accounts_unlock(void) {
    dima_lock_release(&dima_accounts_guard);
}

/* An account that is not yet listed, followed by `body_bytes` that are not yet
 * set. NULL when memory runs out. A limit of 0 is none, and a NULL host is C. */
dima_account_t *dima_account_create(const dima_backing_t *backing, const dima_host_t *host, size_t limit_bytes,
                                    size_t body_bytes) {
    const dima_backing_t source = backing != NULL ? *backing : (dima_backing_t){NULL, NULL, NULL};
    size_t own_bytes = sizeof(dima_account_t) + body_bytes;
    dima_account_t *account = dima_memory_allocate(&source, own_bytes, __alignof__(dima_account_t), DIMA_PAGES_PLAIN);
    if (account == NULL) {
        return NULL;
    }
    dima_memory_clear(account, sizeof(*account));
    dima_lock_init(&account->lock);
    account->backing = source;
    account->host = host != NULL ? *host : (dima_host_t){.watched = dima_watch_has_tool()};
    account->own_bytes = own_bytes;
    account->limit_bytes = limit_bytes != 0 ? limit_bytes : SIZE_MAX;
    account->spare_limit = DIMA_DEFAULT_SPARE_BYTES;
    account->parks = backing == NULL;
    return account;
}

/* From here on other threads may take the account's lock and look inside. */
void dima_account_enlist(dima_account_t *account, bool wants_stamp) {
    (void)dima_accounts_lock();
    if (wants_stamp) {
        dima_latest_stamp = dima_numbers_take(&dima_stamps, dima_latest_stamp + 1);
        account->stamp = dima_latest_stamp * DIMA_STAMP_STEP;
    }
    account->next = account->shared ? dima_first_account : NULL;
    account->previous = account->shared ? NULL : dima_last_account;
    *(account->previous != NULL ? &account->previous->next : &dima_first_account) = account;
    *(account->next != NULL ? &account->next->previous : &dima_last_account) = account;
    dima_accounts_unlock();
}

/* From here on only the caller can reach the account, so it needs no lock. */
void dima_account_delist(dima_account_t *account) {
    (void)dima_accounts_lock();
    *(account->previous != NULL ? &account->previous->next : &dima_first_account) = account->next;
    *(account->next != NULL ? &account->next->previous : &dima_last_account) = account->previous;
    dima_numbers_give(&dima_stamps, (uint32_t)(account->stamp / DIMA_STAMP_STEP));
    dima_accounts_unlock();
}

void dima_account_free(dima_account_t *account) {
    dima_backing_t backing = account->backing;
    dima_lock_destroy(&account->lock);
    dima_memory_free(&backing, account, account->own_bytes, DIMA_PAGES_PLAIN);
    dima_review_if_due();
}
