/* Finds the block of an address that may be anything, without reading from it. */
#include "internal.h"

static dima_block_t *dima_blocks_search(const dima_head_t *head, uintptr_t slot, uint64_t *header) {
    /* The later blocks are the larger. */
    for (size_t index = head->block_count; index-- > 0;) {
        dima_block_t *block = dima_block_at(head, index);
        size_t offset = slot - (uintptr_t)block->base;
        size_t from_first = offset - DIMA_FIRST_OFFSET;
        if (block->bytes != 0 && from_first < block->capacity * head->stride && from_first % head->stride == 0) {
            *header = offset < block->untouched ? DIMA_PEEK(dima_block_slot(block, offset)->header) : DIMA_SLOT_FREE;
            return block;
        }
    }
    return NULL;
}

/* Stores the slot's header if it finds the slot, else returns NULL. */
dima_block_t *dima_account_find_slot(dima_account_t *account, uintptr_t slot, uint64_t *header) {
    dima_block_t *block = NULL;
    dima_lock_acquire(&account->lock);
    for (const dima_head_t *head = account->heads; head != NULL && block == NULL; head = head->next) {
        block = dima_blocks_search(head, slot, header);
    }
    dima_lock_release(&account->lock);
    return block;
}

dima_block_t *dima_process_find_slot(uintptr_t slot, uint64_t *header) {
    dima_block_t *block = NULL;
    for (dima_account_t *account = dima_accounts_lock(); account != NULL && block == NULL; account = account->next) {
        block = dima_account_find_slot(account, slot, header);
    }
    dima_accounts_unlock();
    return block;
}

bool dima_is_valid(const void *value) {
    uint64_t header = DIMA_SLOT_FREE;
    (void)dima_process_find_slot((uintptr_t)value - sizeof(dima_slot_t), &header);
    return dima_header_is_live(header);
}
