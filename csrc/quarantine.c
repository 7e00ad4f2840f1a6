/* Keeps the dead slots of a watched pool or heap from reuse for a while, so that
 * a pointer that was kept too long still meets dead memory. */
#include "internal.h"

#define DIMA_QUARANTINE_BYTES DIMA_MIB

static size_t dima_quarantine_place(const dima_quarantine_t *quarantine, size_t age) {
    return (quarantine->oldest + age) % DIMA_QUARANTINE_SLOTS;
}

static void dima_quarantine_release_oldest(dima_quarantine_t *quarantine) {
    dima_head_t *head = quarantine->ring[quarantine->oldest].head;
    uint64_t token = quarantine->ring[quarantine->oldest].token;
    quarantine->oldest = dima_quarantine_place(quarantine, 1);
    quarantine->count--;
    quarantine->bytes -= head->stride;
    bool has_pattern = head->account->host.fills && (head->mode & DIMA_MODE_ZERO) == 0;
    if (has_pattern && !dima_watch_is_untouched(dima_token_slot(head, token) + 1, head->value_room)) {
        dima_system_abort("a check of dead memory", head->account->name, "a value was written after its release");
    }
    dima_slots_return(head, &token, 1);
}

/* Whether all the slots that keep this token's block in use are dead. */
static bool dima_quarantine_holds_block(const dima_quarantine_t *quarantine, const dima_head_t *head, uint64_t token) {
    const dima_block_t *block = dima_slot_block(head, dima_token_slot(head, token));
    size_t dead = 0;
    for (size_t age = 0; age < quarantine->count && block->used <= quarantine->count; age++) {
        uint64_t other = quarantine->ring[dima_quarantine_place(quarantine, age)].token;
        dead += dima_slot_block(head, dima_token_slot(head, other)) == block;
    }
    return dead == block->used;
}

/* Takes a slot that is marked free. Without memory for the ring, it goes straight back. */
void dima_quarantine_add(dima_head_t *head, uint64_t token) {
    dima_account_t *account = head->account;
    dima_quarantine_t *quarantine = account->quarantine;
    if (quarantine == NULL) {
        quarantine = account->quarantine = dima_account_allocate(account, sizeof(*quarantine));
        if (quarantine == NULL) {
            dima_slots_return(head, &token, 1);
            return;
        }
        quarantine->oldest = quarantine->count = quarantine->bytes = 0;
    }
    size_t most_bytes = dima_size_min(DIMA_QUARANTINE_BYTES, account->limit_bytes / 32);
    while (quarantine->count == DIMA_QUARANTINE_SLOTS ||
           (quarantine->count > 0 && quarantine->bytes + head->stride > most_bytes)) {
        dima_quarantine_release_oldest(quarantine);
    }
    size_t place = dima_quarantine_place(quarantine, quarantine->count++);
    quarantine->ring[place].head = head;
    quarantine->ring[place].token = token;
    quarantine->bytes += head->stride;
    /* A pool without spares frees a block with its last value, watched or not. */
    if (account->spare_limit == 0 && dima_quarantine_holds_block(quarantine, head, token)) {
        dima_quarantine_flush(account);
    }
}

void dima_quarantine_flush(dima_account_t *account) {
    while (account->quarantine != NULL && account->quarantine->count > 0) {
        dima_quarantine_release_oldest(account->quarantine);
    }
}
