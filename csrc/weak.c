/* Weak references. A value gets a serial, new in its block for all time, when
 * the first one is made. The header's weak flag dies with the value and says
 * whether the slot's serial is still its own, so death costs nothing extra. */
#include "internal.h"

static uint64_t *dima_block_serial(const dima_block_t *block, size_t offset) {
    return &block->serials[offset / block->head->stride];
}

/* Takes the account's lock first, as every other caller of the backing does. */
static bool dima_block_ensure_serials(dima_account_t *account, dima_block_t *block) {
    if (__atomic_load_n(&block->serials, __ATOMIC_ACQUIRE) != NULL) {
        return true;
    }
    dima_lock_acquire(&account->lock);
    uint64_t *serials = block->serials;
    if (serials == NULL) {
        serials = dima_account_allocate(account, block->capacity * sizeof(*serials));
        __atomic_store_n(&block->serials, serials, __ATOMIC_RELEASE);
    }
    dima_lock_release(&account->lock);
    return serials != NULL;
}

/* The serial of a value that the caller holds, or 0 when memory runs out. */
uint64_t dima_slot_serial(dima_block_t *block, dima_slot_t *slot) {
    if (!dima_block_ensure_serials(block->head->account, block)) {
        return 0;
    }
    uint64_t *entry = dima_block_serial(block, dima_block_offset(block, slot));
    dima_block_lock_weak(block);
    if ((DIMA_PEEK(slot->header) & DIMA_SLOT_WEAK) == 0) {
        *entry = ++block->last_serial;
        (void)__atomic_fetch_or(&slot->header, DIMA_SLOT_WEAK, __ATOMIC_RELEASE);
    }
    uint64_t serial = *entry;
    dima_block_unlock_weak(block);
    return serial;
}

/* Should the value die and its slot be reused meanwhile, the new value cannot
 * get the weak flag while this holds the lock. */
dima_retain_result_t dima_serial_upgrade(dima_block_t *block, size_t offset, uint64_t serial) {
    dima_retain_result_t result = DIMA_NOT_LIVE;
    dima_block_lock_weak(block);
    if (serial > block->dead_serials && *dima_block_serial(block, offset) == serial) {
        result = dima_slot_try_retain(dima_block_slot(block, offset), DIMA_SLOT_WEAK);
    }
    dima_block_unlock_weak(block);
    return result;
}

bool dima_weak_create(dima_head_t *head, void *value, dima_weak_t *weak) {
    dima_require_head(head, "dima_weak_create");
    *weak = (dima_weak_t){0, NULL, 0};
    if (value == NULL) {
        return true;
    }
    dima_slot_t *slot = dima_slot_of(value);
    dima_block_t *block = dima_slot_require(head, slot, "dima_weak_create");
    uint64_t serial = dima_slot_serial(block, slot);
    if (serial != 0) {
        *weak = (dima_weak_t){serial, block, dima_block_offset(block, slot)};
    }
    return serial != 0;
}

void *dima_weak_upgrade(const dima_weak_t *weak) {
    if (weak->block == NULL) {
        return NULL;
    }
    dima_retain_result_t result = dima_serial_upgrade(weak->block, weak->offset, weak->serial);
    if (result == DIMA_OVERFLOW) {
        dima_slot_abort_retain(dima_block_slot(weak->block, weak->offset), "dima_weak_upgrade");
    }
    return result == DIMA_RETAINED ? dima_block_slot(weak->block, weak->offset) + 1 : NULL;
}
