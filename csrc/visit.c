/* Walks over a head's live values. */
#include "internal.h"

/* The next live slot from *offset on, or NULL. It moves *offset past that slot. */
dima_slot_t *dima_block_next_live(const dima_block_t *block, size_t *offset) {
    while (*offset < DIMA_PEEK(block->untouched)) {
        dima_slot_t *slot = dima_block_slot(block, *offset);
        *offset += block->head->stride;
        if (dima_header_is_live(DIMA_PEEK(slot->header))) {
            return slot;
        }
    }
    return NULL;
}

/* The next live slot, or NULL. Blocks may come and go between calls; those past
 * the list's end at the first call are left out, so that a walk always ends. */
dima_slot_t *dima_cursor_next_live(const dima_head_t *head, dima_cursor_t *cursor) {
    if (cursor->offset == 0) {
        *cursor = (dima_cursor_t){.block_limit = DIMA_PEEK(head->block_count), .offset = DIMA_FIRST_OFFSET};
    }
    for (; cursor->index < cursor->block_limit; cursor->index++, cursor->offset = DIMA_FIRST_OFFSET) {
        dima_slot_t *slot = dima_block_next_live(dima_block_at(head, cursor->index), &cursor->offset);
        if (slot != NULL) {
            return slot;
        }
    }
    return NULL;
}

/* Gives a walker a reference, and returns the slot's token. Else it returns
 * DIMA_NOT_LIVE or DIMA_OVERFLOW. */
uint64_t dima_slot_retain_for_turn(const dima_head_t *head, dima_slot_t *slot) {
    dima_retain_result_t result = dima_slot_try_retain(slot, 0);
    return result == DIMA_RETAINED ? dima_slot_token(head, slot) : result;
}

/* dima_slot_retain_for_turn of a shared head's next live slot. DIMA_NOT_LIVE is the end. */
uint64_t dima_cursor_retain_next(const dima_head_t *head, dima_cursor_t *cursor) {
    uint64_t token = DIMA_NOT_LIVE;
    dima_lock_acquire(&head->account->lock);
    for (dima_slot_t *slot; token == DIMA_NOT_LIVE && (slot = dima_cursor_next_live(head, cursor)) != NULL;) {
        token = dima_slot_retain_for_turn(head, slot);
    }
    dima_lock_release(&head->account->lock);
    return token;
}

void dima_head_visit(dima_head_t *head, dima_visit_fn visit, void *context) {
    dima_require_head(head, "dima_head_visit");
    dima_cursor_t cursor = {0, 0, 0};
    if ((head->mode & DIMA_MODE_SHARED) == 0) {
        for (dima_slot_t *slot; (slot = dima_cursor_next_live(head, &cursor)) != NULL && visit(slot + 1, context);) {
        }
        return;
    }
    uint64_t token;
    for (bool more = true; more && (token = dima_cursor_retain_next(head, &cursor)) != DIMA_NOT_LIVE;) {
        if (token == DIMA_OVERFLOW) {
            dima_system_abort("dima_head_visit", head->account->name, "count overflow");
        }
        dima_slot_t *slot = dima_token_slot(head, token);
        more = visit(slot + 1, context);
        dima_slot_release_slowly(head, slot, 0);
    }
}
