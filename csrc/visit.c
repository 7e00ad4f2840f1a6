/* Walks over a head's live values. */
#include "internal.h"

/* The next live slot, or NULL. Blocks may come and go between calls; those past
 * the array's end at the first call are left out, so that a walk always ends. */
dima_slot_t *dima_cursor_next_live(const dima_head_t *head, dima_cursor_t *cursor) {
    if (cursor->offset == 0) {
        *cursor = (dima_cursor_t){.block_limit = head->block_count, .offset = DIMA_FIRST_OFFSET};
    }
    for (; cursor->index < cursor->block_limit; cursor->index++, cursor->offset = DIMA_FIRST_OFFSET) {
        const dima_block_t *block = head->blocks[cursor->index];
        while (cursor->offset < block->untouched) {
            dima_slot_t *slot = dima_block_slot(block, cursor->offset);
            cursor->offset += head->stride;
            if (dima_header_is_live(DIMA_PEEK(slot->header))) {
                return slot;
            }
        }
    }
    return NULL;
}

/* For a shared head: stores the next live slot, and gives the caller a reference
 * to it. DIMA_NOT_LIVE at the end. */
dima_retain_result_t dima_cursor_retain_next(const dima_head_t *head, dima_cursor_t *cursor, dima_slot_t **next) {
    dima_retain_result_t result = DIMA_NOT_LIVE;
    dima_lock_acquire(&head->account->lock);
    while (result == DIMA_NOT_LIVE && (*next = dima_cursor_next_live(head, cursor)) != NULL) {
        result = dima_slot_try_retain(*next, 0);
    }
    dima_lock_release(&head->account->lock);
    return result;
}

void dima_head_visit(dima_head_t *head, dima_visit_fn visit, void *context) {
    dima_head_require(head, "dima_head_visit");
    bool shared = dima_head_is_shared(head);
    dima_cursor_t cursor = {0, 0, 0};
    for (bool more = true; more;) {
        dima_slot_t *slot = NULL;
        if (!shared) {
            slot = dima_cursor_next_live(head, &cursor);
        } else if (dima_cursor_retain_next(head, &cursor, &slot) == DIMA_OVERFLOW) {
            dima_slot_abort_retain(slot, "dima_head_visit");
        }
        if (slot == NULL) {
            return;
        }
        more = visit(slot + 1, context);
        if (shared) {
            dima_slot_release(head, slot, head->type_size, "dima_head_visit");
        }
    }
}
