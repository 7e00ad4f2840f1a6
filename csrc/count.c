/* Adding references, and saying why a slot cannot be used. */
#include "internal.h"

void dima_slot_abort_dead(uint64_t header, const char *operation, const char *name) {
    dima_system_abort(operation, name,
                      (header & DIMA_SLOT_DYING) != 0 ? "the value is dying: its last reference was already released"
                                                      : "the value is dead: a double release or a use after release");
}

/* The block of a slot, which must be live and lie in this head. It reads nothing
 * that changes while that block has a live value. */
dima_block_t *dima_slot_require(const dima_head_t *head, const dima_slot_t *slot, const char *operation) {
    uint64_t header = DIMA_PEEK(slot->header);
    if (!dima_header_is_live(header)) {
        dima_slot_abort_dead(header, operation, head->account->name);
    }
    size_t index = dima_header_index(header);
    dima_block_t *block = index < DIMA_PEEK(head->block_count) ? dima_block_at(head, index) : NULL;
    if (block == NULL || dima_block_offset(block, slot) >= DIMA_PEEK(block->untouched)) {
        dima_system_abort(operation, head->account->name,
                          (head->mode & DIMA_MODE_HEAP) != 0 ? "wrong heap: the array is not one of its own"
                                                             : "wrong head: the value is not one of its own");
    }
    return block;
}

/* Adds a reference if the value is live and has `required_flags`. */
dima_retain_result_t dima_slot_try_retain(dima_slot_t *slot, uint64_t required_flags) {
    uint64_t header = DIMA_PEEK(slot->header);
    do {
        if (!dima_header_is_live(header) || (header & required_flags) != required_flags) {
            return DIMA_NOT_LIVE;
        }
        if (dima_header_count(header) == DIMA_COUNT_MASK) {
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
    const char *name = block != NULL ? block->head->account->name : "an unknown head";
    if (dima_header_is_live(header)) {
        dima_system_abort(operation, name, "count overflow");
    }
    dima_slot_abort_dead(header, operation, name);
}

void dima_slot_retain_slowly(dima_slot_t *slot) {
    if (dima_slot_try_retain(slot, 0) != DIMA_RETAINED) {
        dima_slot_abort_retain(slot, "dima_retain");
    }
}

size_t dima_get_ref_count(const void *value) {
    if (value == NULL) {
        return 0;
    }
    uint64_t header = DIMA_PEEK(dima_slot_of(value)->header);
    if ((header & DIMA_SLOT_FREE) != 0) {
        dima_slot_abort_retain(dima_slot_of(value), "dima_get_ref_count");
    }
    return dima_header_is_live(header) ? dima_header_count(header) : 0;
}
