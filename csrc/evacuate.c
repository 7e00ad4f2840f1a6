/* Empties some of a heap's blocks, with the help of their arrays' owner, so that
 * their memory can serve another size. */
#include "internal.h"

/* A block is chosen among this many of its class, and more for a large request. */
#define DIMA_LEAST_SAMPLE 64
#define DIMA_FILL_LEVELS 16

/* Takes sampled blocks that are at most `level` full and have at most `most_bytes`,
 * until they come to `wanted` bytes. Returns what is still wanted. */
static size_t dima_evacuation_choose(dima_evacuation_t *evacuation, dima_head_t *head, size_t level, size_t most_bytes,
                                     size_t wanted) {
    if (head->active_slots == 0) {
        return wanted;
    }
    size_t count = head->block_count;
    size_t sample = dima_size_min(count, DIMA_LEAST_SAMPLE + wanted / (head->held_bytes / count + 1) * 2);
    for (size_t index = head->account->samples % count; sample > 0 && wanted > 0; sample--) {
        dima_block_t *block = dima_block_at(head, index);
        index = index + 1 < count ? index + 1 : 0;
        if (block->bytes != 0 && block->bytes <= most_bytes && block->used > 0 && !block->evacuating &&
            (uint64_t)block->used * DIMA_FILL_LEVELS <= (uint64_t)block->capacity * level) {
            if (block->used < block->capacity) {
                dima_block_unlink(head, block);
            }
            block->evacuating = true;
            block->next = evacuation->blocks;
            evacuation->blocks = block;
            wanted -= dima_size_min(wanted, block->bytes);
        }
    }
    return wanted;
}

/* Sets aside the emptiest blocks. Until the end, no cache of the heap keeps a slot. */
void dima_evacuation_begin(dima_heap_t *heap, size_t bytes, dima_evacuation_t *evacuation) {
    dima_account_t *account = heap->account;
    *evacuation = (dima_evacuation_t){NULL, NULL, DIMA_FIRST_OFFSET};
    /* The block of one such array: its class, its two words and the block's own. */
    size_t wanted = bytes != 0 ? dima_class_size(dima_size_class(dima_size_min(bytes, DIMA_MAX_SIZE))) + 32 : 0;
    dima_lock_acquire(&account->lock);
    account->evacuations++;
    dima_account_flush_caches(account);
    for (size_t level = 1; level < DIMA_FILL_LEVELS && wanted > 0; level++) {
        for (dima_head_t *head = account->heads; head != NULL; head = head->next) {
            wanted = dima_evacuation_choose(evacuation, head, level, SIZE_MAX, wanted);
        }
    }
    /* Among full blocks the small go first, so that a small request costs no large array. */
    for (uint64_t most = wanted; wanted > 0 && most / 4 < account->held_bytes; most *= 4) {
        size_t most_bytes = most < SIZE_MAX ? (size_t)most : SIZE_MAX;
        for (dima_head_t *head = account->heads; head != NULL; head = head->next) {
            wanted = dima_evacuation_choose(evacuation, head, DIMA_FILL_LEVELS, most_bytes, wanted);
        }
    }
    account->samples += DIMA_LEAST_SAMPLE;
    evacuation->current = evacuation->blocks;
    dima_lock_release(&account->lock);
}

/* dima_slot_retain_for_turn of the next array. DIMA_NOT_LIVE is the end. */
uint64_t dima_evacuation_retain_next(dima_heap_t *heap, dima_evacuation_t *evacuation) {
    uint64_t token = DIMA_NOT_LIVE;
    dima_lock_acquire(&heap->account->lock);
    while (token == DIMA_NOT_LIVE && evacuation->current != NULL) {
        dima_slot_t *slot = dima_block_next_live(evacuation->current, &evacuation->offset);
        if (slot != NULL) {
            token = dima_slot_retain_for_turn(evacuation->current->head, slot);
        } else {
            evacuation->current = evacuation->current->next;
            evacuation->offset = DIMA_FIRST_OFFSET;
        }
    }
    dima_lock_release(&heap->account->lock);
    return token;
}

/* Frees the blocks that are now empty, and puts the others back to use. */
void dima_evacuation_end(dima_heap_t *heap, const dima_evacuation_t *evacuation) {
    dima_account_t *account = heap->account;
    dima_lock_acquire(&account->lock);
    dima_quarantine_flush(account);
    for (dima_block_t *block = evacuation->blocks, *next; block != NULL; block = next) {
        next = block->next;
        block->evacuating = false;
        if (block->used == 0) {
            block->head->active_slots -= block->capacity;
            dima_block_destroy(block->head, block);
        } else if (block->used < block->capacity) {
            dima_block_link(block->head, block);
        }
    }
    account->evacuations--;
    dima_lock_release(&account->lock);
}

void dima_heap_evacuate(dima_heap_t *heap, size_t bytes, dima_visit_fn visit, void *context) {
    dima_evacuation_t evacuation;
    dima_evacuation_begin(heap, bytes, &evacuation);
    uint64_t token;
    for (bool more = true; more && (token = dima_evacuation_retain_next(heap, &evacuation)) != DIMA_NOT_LIVE;) {
        if (token == DIMA_OVERFLOW) {
            dima_system_abort("dima_heap_evacuate", "a heap", "count overflow");
        }
        dima_slot_t *slot = (dima_slot_t *)(uintptr_t)token;
        more = visit(slot + 1, context);
        dima_heap_release(heap, slot + 1);
    }
    dima_evacuation_end(heap, &evacuation);
}
