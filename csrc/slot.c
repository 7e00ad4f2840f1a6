/* The parts of taking a slot, returning it and counting that are not inline. */
#include "internal.h"

static void dima_head_unlink(dima_head_t *head, dima_block_t *block) {
    if (block == head->front) {
        head->front = block->next;
        return;
    }
    block->previous->next = block->next;
    if (block->next != NULL) {
        block->next->previous = block->previous;
    }
}

/* Moves a block that has just stopped being full, or become empty, or both. */
void dima_block_relist(dima_head_t *head, dima_block_t *block) {
    if (block->used + 1 == block->capacity) {
        dima_head_push_front(head, block);
    }
    if (block->used == 0) {
        dima_head_unlink(head, block);
        dima_block_rewind(head, block);
        if (!dima_head_keep_spare(head, block)) {
            dima_block_discard(head, block);
        }
    }
}

/* Makes sure that the head has a front: a spare if there is one, else a new block. */
dima_status_t dima_head_fill_front(dima_head_t *head) {
    if (head->front != NULL) {
        return DIMA_OK;
    }
    dima_block_t *block = NULL;
    dima_status_t status = DIMA_OK;
    if (head->spares != NULL) {
        block = dima_head_pop_spare(head);
    } else {
        dima_head_lock_unless_shared(head);
        status = dima_create_block(head, &block);
        dima_head_unlock_unless_shared(head);
    }
    if (status == DIMA_OK) {
        dima_head_push_front(head, block);
    }
    return status;
}

void dima_head_return_recent(dima_head_t *head) {
    if (head->recent != NULL) {
        dima_head_keep_recent(head, NULL, NULL);
    }
}

void dima_slot_abort_dead(uint64_t header, const char *operation, const char *name) {
    dima_system_abort(operation, name,
                      (header & DIMA_SLOT_DYING) != 0 ? "the value is dying: its last reference was already released"
                                                      : "the value is dead: a double release or a use after release");
}

/* Adds a reference if the value is live and has `required_flags`. */
dima_retain_result_t dima_slot_try_retain(dima_slot_t *slot, uint64_t required_flags) {
    uint64_t header = DIMA_PEEK(slot->header);
    do {
        if (!dima_header_is_live(header) || (header & required_flags) != required_flags) {
            return DIMA_NOT_LIVE;
        }
        if ((header & DIMA_COUNT_MASK) == DIMA_COUNT_MASK) {
            return DIMA_OVERFLOW;
        }
        if ((header & DIMA_SLOT_SHARED) == 0) {
            DIMA_POKE(slot->header, header + 1);
            break;
        }
    } while (
        !__atomic_compare_exchange_n(&slot->header, &header, header + 1, true, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED));
    return DIMA_RETAINED;
}

/* Says why dima_slot_try_retain failed. */
void dima_slot_abort_retain(const dima_slot_t *slot, const char *operation) {
    uint64_t header = DIMA_SLOT_FREE;
    const dima_block_t *block = dima_process_find_slot((uintptr_t)slot, &header);
    const char *name = block != NULL ? block->head->name : "an unknown head";
    if (dima_header_is_live(header)) {
        dima_system_abort(operation, name, "count overflow");
    }
    dima_slot_abort_dead(header, operation, name);
}

void dima_retain_slowly(dima_slot_t *slot) {
    if (dima_slot_try_retain(slot, 0) != DIMA_RETAINED) {
        dima_slot_abort_retain(slot, "dima_retain");
    }
}
