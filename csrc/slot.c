/* Takes free slots from a head's blocks and returns them, in batches of tokens. */
#include "internal.h"

/* Puts a block at the front of the list of those with room. */
void dima_block_link(dima_head_t *head, dima_block_t *block) {
    block->next = head->front;
    if (block->next != NULL) {
        block->next->previous = block;
    }
    head->front = block;
}

void dima_block_unlink(dima_head_t *head, dima_block_t *block) {
    if (block == head->front) {
        head->front = block->next;
        return;
    }
    block->previous->next = block->next;
    if (block->next != NULL) {
        block->next->previous = block->previous;
    }
}

/* Makes sure that a listed block has room: a spare if need be, else a new block.
 * The caller then takes at least one slot. */
dima_status_t dima_slots_ensure(dima_head_t *head) {
    if (head->front != NULL) {
        return DIMA_OK;
    }
    dima_block_t *block = head->spares;
    if (block != NULL) {
        head->spares = block->next;
        dima_spare_end(head->account, &head->swing, &block->spare, block->bytes);
    } else {
        dima_status_t status = dima_block_create(head, &block);
        if (status != DIMA_OK) {
            return status;
        }
    }
    head->active_slots += block->capacity;
    dima_block_link(head, block);
    return DIMA_OK;
}

/* Fills the `count` tokens below `end` from the top down: first with the slots
 * that came back last, then with untouched ones in address order. */
static void dima_block_take(const dima_head_t *head, dima_block_t *block, uint64_t *end, size_t count) {
    const bool hosted = (head->mode & DIMA_MODE_HOSTED) != 0;
    const uint64_t *start = end - count;
    size_t offset = block->first_free;
    while (end > start && offset != 0) {
        dima_slot_t *slot = dima_block_slot(block, offset);
        uint64_t header = DIMA_PEEK(slot->header);
        DIMA_POKE(slot->header, dima_header_with(header, DIMA_SLOT_FREE));
        *--end = hosted ? dima_block_ref(block, offset, header) : (uintptr_t)slot;
        offset = dima_header_count(header);
    }
    block->first_free = (uint32_t)offset;

    const size_t stride = head->stride, step = hosted ? stride / 8 : stride;
    const uint64_t header = dima_header_with(block->fresh_header, DIMA_SLOT_FREE);
    uintptr_t slot = (uintptr_t)block->base + block->untouched;
    for (uint64_t token = hosted ? dima_block_ref(block, block->untouched, header) : slot; end > start;
         token += step, slot += stride) {
        DIMA_POKE(((dima_slot_t *)slot)->header, header);
        *--end = token;
    }
    DIMA_POKE(block->untouched, slot - (uintptr_t)block->base);
}

/* Stores `count` tokens, the one to use first at the end. The listed blocks have that many. */
void dima_slots_take(dima_head_t *head, uint64_t *tokens, size_t count) {
    DIMA_POKE(head->used, head->used + count);
    while (count > 0) {
        dima_block_t *block = head->front;
        size_t taken = dima_size_min(count, block->capacity - block->used);
        dima_block_take(head, block, tokens + count, taken);
        count -= taken;
        block->used += (uint32_t)taken;
        if (block->used == block->capacity) {
            head->front = block->next;
        }
    }
}

/* Counts slots that are back on a block's free list, and moves it to the list where it now belongs. */
DIMA_HOT void dima_block_count_back(dima_head_t *head, dima_block_t *block, uint32_t count) {
    bool was_full = block->used == block->capacity;
    block->used -= count;
    if (DIMA_LIKELY(!was_full && block->used != 0) || block->evacuating) {
        return;
    }
    if (was_full) {
        dima_block_link(head, block);
    }
    if (block->used == 0) {
        dima_block_unlink(head, block);
        head->active_slots -= block->capacity;
        dima_block_retire(head, block);
    }
}

/* `hosted` is a constant, so that each kind of token gets a loop of its own. */
DIMA_HOT void dima_slots_return_as(dima_head_t *head, const uint64_t *token, const uint64_t *end, bool hosted) {
    while (token < end) {
        /* Neighbours are often in one block, which is looked up once for the run. */
        const uint64_t *run = token;
        dima_block_t *block = hosted ? dima_table_block(head->account->host.table, dima_ref_number(*token))
                                     : dima_slot_block(head, (dima_slot_t *)(uintptr_t)*token);
        const uintptr_t base = (uintptr_t)block->base;
        const size_t untouched = block->untouched;
        size_t link = block->first_free;
        do {
            size_t offset = hosted ? dima_ref_offset(*token) : (uintptr_t)*token - base;
            dima_slot_t *slot = (dima_slot_t *)(base + offset);
            DIMA_POKE(slot->header, DIMA_PEEK(slot->header) | link);
            link = offset;
        } while (++token < end &&
                 (hosted ? dima_ref_number(*token ^ *run) == 0 : (uintptr_t)*token - base < untouched));
        block->first_free = (uint32_t)link;
        dima_block_count_back(head, block, (uint32_t)(token - run));
    }
}

/* Puts free slots back in their blocks. Blocks that this empties are kept or freed. */
void dima_slots_return(dima_head_t *head, const uint64_t *tokens, size_t count) {
    if (count == 0) {
        return;
    }
    if ((head->mode & DIMA_MODE_HOSTED) != 0) {
        dima_slots_return_as(head, tokens, tokens + count, true);
    } else {
        dima_slots_return_as(head, tokens, tokens + count, false);
    }
    DIMA_POKE(head->used, head->used - count);
    head->patience -= dima_size_min(head->patience, count);
}
