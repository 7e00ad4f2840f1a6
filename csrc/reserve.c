/* Reserving room. A reserved block stays when it is empty, outside the budget of spares. */
#include "internal.h"

static size_t dima_held_slots(const dima_head_t *head) {
    size_t slots = 0;
    for (size_t index = 0; index < head->block_count; index++) {
        const dima_block_t *block = dima_block_at(head, index);
        slots += block->bytes != 0 ? block->capacity : 0;
    }
    return slots;
}

/* Creates blocks for `missing` slots, and appends them to the spares as reserved.
 * On failure it frees them again. */
static dima_status_t dima_add_reserved(dima_head_t *head, size_t missing) {
    dima_block_t **end = &head->spares;
    while (*end != NULL) {
        end = &(*end)->next;
    }
    dima_block_t **added = end;
    dima_status_t status = DIMA_OK;
    while (missing > 0 && (status = dima_block_create(head, end)) == DIMA_OK) {
        dima_block_t *block = *end;
        missing -= dima_size_min(missing, block->capacity);
        block->reserved = true;
        block->next = NULL;
        end = &block->next;
    }
    while (status != DIMA_OK && *added != NULL) {
        dima_block_t *block = *added;
        *added = block->next;
        dima_block_destroy(head, block);
    }
    return status;
}

/* Reserves blocks, those in use before spares, until they have `n` slots. */
static void dima_mark_reserved(dima_head_t *head, size_t n) {
    size_t slots = 0;
    for (size_t index = 0; index < head->block_count && slots < n; index++) {
        dima_block_t *block = dima_block_at(head, index);
        if (block->bytes != 0 && block->used > 0) {
            block->reserved = true;
            slots += block->capacity;
        }
    }
    for (dima_block_t *block = head->spares; block != NULL && slots < n; block = block->next) {
        dima_spare_end(head->account, NULL, &block->spare, block->bytes);
        block->reserved = true;
        slots += block->capacity;
    }
}

dima_status_t dima_pool_reserve(dima_head_t *head, size_t n) {
    dima_account_t *account = head->account;
    if (n > DIMA_MAX_SIZE / head->stride) {
        return DIMA_INVALID;
    }
    if (n > account->limit_bytes / head->value_room) {
        return DIMA_LIMIT;
    }
    dima_lock_acquire(&account->lock);
    dima_status_t status = dima_add_reserved(head, n - dima_size_min(n, dima_held_slots(head)));
    if (status == DIMA_OK) {
        dima_mark_reserved(head, n);
    }
    dima_lock_release(&account->lock);
    return status;
}

bool dima_reserve(dima_head_t **head_ref, size_t n) {
    dima_require_head(*head_ref, "dima_reserve");
    return dima_pool_reserve(*head_ref, n) == DIMA_OK;
}
