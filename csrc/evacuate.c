/* Empties some of a heap's blocks, with the help of their arrays' owner, so that
 * their memory can serve another size. */
#include "internal.h"

/* A block is chosen among this many of its class, and more for a large request. */
#define DIMA_LEAST_SAMPLE 64
#define DIMA_FILL_LEVELS 16

/* Which blocks a pass takes. */
typedef struct dima_choice_t {
    size_t level;      /* the most that one may be full, of DIMA_FILL_LEVELS */
    size_t most_bytes; /* the most that it may have */
    bool must_fit;     /* its arrays, in the other blocks of its class */
} dima_choice_t;

static bool dima_block_is_chosen(const dima_head_t *head, const dima_block_t *block, dima_choice_t choice) {
    return block->bytes != 0 && block->used > 0 && !block->evacuating && block->bytes <= choice.most_bytes &&
           (uint64_t)block->used * DIMA_FILL_LEVELS <= (uint64_t)block->capacity * choice.level &&
           (!choice.must_fit || head->used + head->evacuating_slots + block->capacity <= head->active_slots);
}

/* Takes sampled blocks of each class until they come to `wanted` bytes. Returns what is still wanted. */
static size_t dima_evacuation_choose(dima_evacuation_t *evacuation, const dima_account_t *account, dima_choice_t choice,
                                     size_t wanted) {
    for (dima_head_t *head = account->heads; head != NULL && wanted > 0; head = head->next) {
        size_t count = head->block_count;
        if (count == 0 || (choice.level < DIMA_FILL_LEVELS && head->front == NULL)) {
            continue;
        }
        size_t mean_bytes = dima_size_max(1, head->held_bytes / count); /* holes count too */
        size_t sample = dima_size_min(count, DIMA_LEAST_SAMPLE + wanted / mean_bytes * 2);
        for (size_t index = account->samples % count; sample > 0 && wanted > 0; sample--) {
            dima_block_t *block = dima_block_at(head, index);
            index = index + 1 < count ? index + 1 : 0;
            if (dima_block_is_chosen(head, block, choice)) {
                if (block->used < block->capacity) {
                    dima_block_unlink(head, block);
                }
                block->evacuating = true;
                block->next = evacuation->blocks;
                evacuation->blocks = block;
                head->evacuating_slots += block->capacity;
                wanted -= dima_size_min(wanted, block->bytes);
            }
        }
    }
    return wanted;
}

/* Sets aside the emptiest blocks. Until the end, no cache of the heap keeps a slot. */
void dima_evacuation_begin(dima_heap_t *heap, size_t bytes, dima_evacuation_t *evacuation) {
    dima_account_t *account = heap->account;
    *evacuation = (dima_evacuation_t){NULL, NULL, DIMA_FIRST_OFFSET};
    /* The block of one such array: its class, its two words and the block's own. */
    size_t wanted = dima_class_size(dima_size_class(dima_size_min(bytes, DIMA_MAX_SIZE))) + 32;
    wanted = bytes != 0 ? dima_size_max(wanted, dima_heap_least_room(account)) : 0;
    dima_lock_acquire(&account->lock);
    account->evacuations++;
    dima_account_flush_caches(account);
    /* A class's newest block is often its emptiest, but copying its arrays would need another. */
    for (int must_fit = 1; must_fit >= 0; must_fit--) {
        for (size_t level = 1; level < DIMA_FILL_LEVELS; level++) {
            wanted = dima_evacuation_choose(evacuation, account, (dima_choice_t){level, SIZE_MAX, must_fit}, wanted);
        }
    }
    /* Among full blocks the small go first, so that a small request costs no large array. */
    for (uint64_t most = dima_size_min(wanted, account->held_bytes); wanted > 0 && most / 4 < account->held_bytes;
         most *= 4) {
        dima_choice_t choice = {DIMA_FILL_LEVELS, most < SIZE_MAX ? (size_t)most : SIZE_MAX, false};
        wanted = dima_evacuation_choose(evacuation, account, choice, wanted);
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
        block->head->evacuating_slots -= block->capacity;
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
