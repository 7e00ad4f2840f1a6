/* Which empty blocks and segments stay: one policy for pools, heaps and stacks.
 *
 * A few are kept as spares, within the account's budget. The rest are freed at
 * once. But an allocator that has to create again what it freed moments ago may
 * park that much from then on, until it has lain idle for DIMA_IDLE_SECONDS. */
#include "internal.h"

/* When dima_review next has work, in dima_system_seconds; or 0. */
uint32_t dima_review_due;

/* Has dima_review run once memory that was last used at `since` is idle. */
void dima_review_schedule(uint32_t since, uint32_t now) {
    uint32_t due = since + DIMA_IDLE_SECONDS + 1;
    uint32_t known = DIMA_PEEK(dima_review_due);
    while ((known == 0 || (int32_t)(known - now) > (int32_t)(due - now)) &&
           !__atomic_compare_exchange_n(&dima_review_due, &known, due, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
}

/* If the answer is no, a later review will ask again. */
bool dima_is_idle(uint32_t since, uint32_t now) {
    bool idle = now - since > DIMA_IDLE_SECONDS;
    if (!idle) {
        dima_review_schedule(since, now);
    }
    return idle;
}

/* False if the swing does not allow it. */
bool dima_spare_park(const dima_account_t *account, dima_swing_t *swing, dima_spare_t *spare, size_t bytes) {
    if (bytes > swing->allowance) {
        return false;
    }
    swing->allowance -= bytes;
    *spare = (dima_spare_t){.since = account->returned_at, .keep = DIMA_KEEP_PARKED};
    dima_review_schedule(spare->since, spare->since);
    return true;
}

/* False if the memory is to be freed. */
bool dima_spare_keep(dima_account_t *account, dima_swing_t *swing, dima_spare_t *spare, size_t bytes) {
    if (account->spare_bytes + bytes <= account->spare_limit || (account->keeps_one && account->spare_bytes == 0)) {
        account->spare_bytes += bytes;
        spare->keep = DIMA_KEEP_SPARE;
        return true;
    }
    return dima_spare_park(account, swing, spare, bytes);
}

/* Undoes dima_spare_keep. `reuser` is the swing if the memory is reused, and NULL if it is freed. */
void dima_spare_end(dima_account_t *account, dima_swing_t *reuser, dima_spare_t *spare, size_t bytes) {
    if (spare->keep == DIMA_KEEP_SPARE) {
        account->spare_bytes -= bytes;
    } else if (spare->keep == DIMA_KEEP_PARKED && reuser != NULL) {
        reuser->allowance += bytes;
    }
    spare->keep = DIMA_KEEP_NOT;
}

static size_t dima_swing_freed_lately(const dima_swing_t *swing, uint32_t now) {
    return now - swing->freed_at <= DIMA_IDLE_SECONDS ? swing->freed_bytes : 0;
}

/* For memory that was freed for want of budget. */
void dima_swing_note_freed(const dima_account_t *account, dima_swing_t *swing, size_t bytes) {
    if (account->parks) {
        swing->freed_bytes = dima_swing_freed_lately(swing, account->returned_at) + bytes;
        swing->freed_at = account->returned_at;
    }
}

void dima_swing_note_created(dima_swing_t *swing, size_t bytes) {
    size_t freed = swing->freed_bytes != 0 ? dima_swing_freed_lately(swing, dima_system_seconds()) : 0;
    swing->allowance += freed != 0 ? bytes : 0;
    swing->freed_bytes = freed - dima_size_min(freed, bytes);
}
