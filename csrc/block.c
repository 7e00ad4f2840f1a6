/* Sizing, creating and freeing a head's blocks, and the array that lists them. */
#include "internal.h"

/* A Ref has 24 bits for an offset, in units of 8 bytes. */
#define DIMA_MAX_BLOCK_BYTES (128 * DIMA_MIB)

/* The capacity at `index`, or `most` if that is less. */
static size_t dima_capacity_at(size_t index, size_t most) {
    size_t capacity = DIMA_BASE_CAPACITY;
    for (; index > 0 && capacity < most; index--) {
        /* (capacity * 11 + 9) / 10, in a form that cannot wrap */
        size_t growth = (capacity - 1) / 10 + 1;
        capacity += dima_size_min(growth, most - capacity);
    }
    return dima_size_min(capacity, most);
}

size_t dima_get_block_capacity(size_t index) {
    return dima_capacity_at(index, SIZE_MAX);
}

/* Bytes before a block's first value. */
static size_t dima_head_block_lead(const dima_head_t *head) {
    return dima_size_max(head->align, DIMA_FIRST_OFFSET + sizeof(dima_slot_t));
}

static size_t dima_head_slots_in(const dima_head_t *head, size_t bytes) {
    size_t lead = dima_head_block_lead(head);
    return bytes > lead ? (bytes - lead) / head->stride : 0;
}

/* One survivor pins a whole block, so blocks stay small beside the head. They
 * must also grow with it, or the array would fill. */
static size_t dima_head_block_ceiling(const dima_head_t *head) {
    size_t small = dima_size_max(head->least_ceiling, dima_size_min(head->held_bytes / 16, DIMA_HUGE_PAGE));
    size_t large = dima_size_min(head->held_bytes / 256, DIMA_MAX_BLOCK_BYTES) & ~(DIMA_HUGE_PAGE - 1);
    return dima_size_max(small, large);
}

static bool dima_head_grow_array(dima_head_t *head) {
    /* Other threads read a shared head's array without the lock, so it never moves. */
    size_t room = dima_head_is_shared(head) ? DIMA_MAX_BLOCKS : dima_size_max(16, 2 * head->blocks_room);
    dima_block_t **blocks = dima_account_allocate(head->account, room * sizeof(dima_block_t *), sizeof(dima_block_t *));
    if (blocks == NULL) {
        return false;
    }
    for (size_t index = 0; index < head->described; index++) {
        blocks[index] = head->blocks[index];
    }
    dima_account_deallocate(head->account, head->blocks, head->blocks_room * sizeof(dima_block_t *));
    head->blocks = blocks;
    head->blocks_room = room;
    return true;
}

/* Adds a hole at the end of the array. */
dima_status_t dima_head_describe_block(dima_head_t *head) {
    if (head->described == DIMA_MAX_BLOCKS) {
        return DIMA_LIMIT;
    }
    if (head->described == head->blocks_room && !dima_head_grow_array(head)) {
        return DIMA_NO_MEMORY;
    }
    dima_block_t *block;
    if (head->host.table != NULL) {
        block = dima_table_take(head->host.table);
        if (block == NULL) {
            return DIMA_LIMIT;
        }
    } else {
        block = dima_account_allocate(head->account, sizeof(*block), _Alignof(dima_block_t));
        if (block == NULL) {
            return DIMA_NO_MEMORY;
        }
        *block = (dima_block_t){.fresh_header = head->stamp};
    }
    block->fresh_header = (block->fresh_header & DIMA_STAMP_MASK) | (uint64_t)head->described << DIMA_INDEX_SHIFT;
    block->shared = dima_head_is_shared(head);
    block->head = head;
    block->owner = head->host.handle;
    head->blocks[head->described++] = block;
    return DIMA_OK;
}

/* Frees the spares of the other size classes of a heap. */
void dima_head_free_siblings_spares(const dima_head_t *head) {
    for (dima_head_t *sibling = head->account->heads; sibling != NULL; sibling = sibling->next) {
        if (sibling != head) {
            dima_head_free_spares(sibling);
        }
    }
}

/* The slots that a block at `index` gets: 0 at the limit. */
static size_t dima_head_choose_capacity(dima_head_t *head, size_t index) {
    const dima_account_t *account = head->account;
    size_t most = dima_size_max(1, dima_head_slots_in(head, dima_head_block_ceiling(head)));
    /* A large head that has been here before will probably go on. Page faults
     * would cost it more than all else, and huge pages take far fewer. */
    bool regrowing =
        index < head->described && head->held_bytes >= DIMA_HUGE_PAGE && (head->mode & DIMA_MODE_NO_SPARE) == 0;
    size_t capacity = regrowing ? most : dima_capacity_at(index, most);
    if (capacity > dima_head_slots_in(head, account->limit_bytes - account->held_bytes)) {
        dima_head_free_siblings_spares(head);
    }
    return dima_size_min(capacity, dima_head_slots_in(head, account->limit_bytes - account->held_bytes));
}

/* Fills the lowest hole, or else extends the array. The new block is on no list. */
dima_status_t dima_create_block(dima_head_t *head, dima_block_t **created) {
    size_t index = 0;
    while (index < head->block_count && head->blocks[index]->memory != NULL) {
        index++;
    }
    size_t capacity = dima_head_choose_capacity(head, index);
    if (capacity == 0) {
        return DIMA_LIMIT;
    }
    dima_status_t status = index == head->described ? dima_head_describe_block(head) : DIMA_OK;
    if (status != DIMA_OK) {
        return status;
    }
    size_t lead = dima_head_block_lead(head);
    size_t bytes = lead + capacity * head->stride;
    char *memory = dima_account_allocate(head->account, bytes, head->align);
    if (memory == NULL) {
        return DIMA_NO_MEMORY;
    }
    for (size_t slot = 0; (head->mode & DIMA_MODE_WATCHED) != 0 && slot < capacity; slot++) {
        dima_watch_hide(memory + lead + slot * head->stride, head->value_room);
    }

    dima_block_t *block = head->blocks[index];
    block->memory = memory;
    block->base = memory + lead - sizeof(dima_slot_t) - DIMA_FIRST_OFFSET;
    block->bytes = bytes;
    block->spare_cost = bytes;
    block->capacity = (uint32_t)capacity;
    block->used = 0;
    dima_block_rewind(head, block);
    head->held_bytes += bytes;
    head->account->held_bytes += bytes;
    DIMA_POKE(head->block_count, dima_size_max(head->block_count, index + 1));
    *created = block;
    return DIMA_OK;
}

/* Keeps a block's memory and serials in place while a weak reference reads them. */
void dima_block_lock_weak(dima_block_t *block) {
    while (__atomic_exchange_n(&block->weak_lock, 1, __ATOMIC_ACQUIRE) != 0) {
        dima_system_yield();
    }
}

void dima_block_unlock_weak(dima_block_t *block) {
    __atomic_store_n(&block->weak_lock, 0, __ATOMIC_RELEASE);
}

/* Turns a block that is on no list into a hole. */
void dima_block_destroy(dima_head_t *head, dima_block_t *block) {
    dima_block_lock_weak(block);
    uint64_t *serials = block->serials;
    block->serials = NULL;
    DIMA_POKE(block->dead_serials, block->last_serial);
    dima_block_unlock_weak(block);
    dima_account_deallocate(head->account, serials, block->capacity * sizeof(*serials));

    block->untouched = 0;
    if ((head->mode & DIMA_MODE_ZERO) != 0 && block->used != 0) {
        dima_watch_show(block->memory, block->bytes);
        memset(block->memory, 0, block->bytes); /* values that died with their head */
    } else if ((head->mode & DIMA_MODE_WATCHED) != 0) {
        dima_watch_show(block->memory, block->bytes);
    }
    dima_account_deallocate(head->account, block->memory, block->bytes);
    head->held_bytes -= block->bytes;
    head->account->held_bytes -= block->bytes;
    block->memory = NULL;
    block->bytes = 0;

    size_t count = head->block_count;
    while (count > 0 && head->blocks[count - 1]->memory == NULL) {
        count--;
    }
    DIMA_POKE(head->block_count, count);
}

void dima_head_free_spares(dima_head_t *head) {
    while (head->spares != NULL) {
        dima_block_destroy(head, dima_head_pop_spare(head));
    }
}

/* Deals with an emptied block that the spare budget has no room for. */
void dima_block_discard(dima_head_t *head, dima_block_t *block) {
    dima_head_lock_unless_shared(head);
    /* A size class that has gone out of use must not hold the budget for ever. */
    if (block->spare_cost <= head->budget->limit) {
        dima_head_free_siblings_spares(head);
    }
    if (!dima_head_keep_spare(head, block)) {
        dima_block_destroy(head, block);
    }
    dima_head_unlock_unless_shared(head);
}

/* Frees every block, live or not, and the array. */
void dima_head_free_blocks(dima_head_t *head) {
    for (size_t index = head->described; index-- > 0;) {
        dima_block_t *block = head->blocks[index];
        if (block->memory != NULL) {
            dima_block_destroy(head, block);
        }
    }
    for (size_t index = 0; index < head->described; index++) {
        if (head->host.table != NULL) {
            dima_table_give(head->host.table, head->blocks[index]);
        } else {
            dima_account_deallocate(head->account, head->blocks[index], sizeof(dima_block_t));
        }
    }
    dima_account_deallocate(head->account, head->blocks, head->blocks_room * sizeof(dima_block_t *));
}
