/* Sizing, creating, keeping and freeing a head's blocks. */
#include "internal.h"

/* A Ref has 24 bits for an offset, in units of 8 bytes. */
#define DIMA_MAX_BLOCK_BYTES (128 * DIMA_MIB)

#define DIMA_HEAP_FIRST_BLOCK 512
#define DIMA_HEAP_SMALL_BLOCK (64 * DIMA_KIB)
#define DIMA_LARGE_SLOT (128 * DIMA_KIB)
#define DIMA_RED_ZONE 16

/* 2^20 over the golden ratio: stamps that leap by it stay far from earlier ones. */
#define DIMA_REWIND_LEAP 0x9e377
#define DIMA_KNOWN_REWINDS 8
#define DIMA_KNOWN_REUSES 512

/* The capacity at `index`, or `most` if that is less. */
static size_t dima_capacity_at(size_t index, size_t most) {
    size_t capacity = DIMA_BASE_CAPACITY;
    for (; index > 0 && capacity < most; index--) {
        /* The growth, rounded up, in a form that cannot wrap. */
        const size_t tenths = DIMA_GROWTH_FACTOR - 10;
        size_t growth = capacity / 10 * tenths + (capacity % 10 * tenths + 9) / 10;
        capacity += dima_size_min(growth, most - capacity);
    }
    return dima_size_min(capacity, most);
}

size_t dima_get_block_capacity(size_t index) {
    return dima_capacity_at(index, SIZE_MAX);
}

/* A tool's red zones count against no limit, so that the same values fit. */
static size_t dima_red_zone(const dima_head_t *head) {
    return (head->mode & DIMA_MODE_RED_ZONES) != 0 ? dima_size_max(DIMA_RED_ZONE, head->align) : 0;
}

/* An array has its size before its header. */
size_t dima_stride_for(const dima_head_t *head) {
    size_t words = (head->mode & DIMA_MODE_HEAP) != 0 ? 2 : 1;
    return dima_size_round_up(words * sizeof(uint64_t) + head->value_room, head->align) + dima_red_zone(head);
}

/* Bytes before a block's first value. */
static size_t dima_block_lead(const dima_head_t *head) {
    return dima_size_max(head->align, DIMA_FIRST_OFFSET + sizeof(dima_slot_t));
}

static size_t dima_slots_in(const dima_head_t *head, size_t bytes) {
    size_t lead = dima_block_lead(head);
    return bytes > lead ? (bytes - lead) / (head->stride - dima_red_zone(head)) : 0;
}

static size_t dima_block_bytes(const dima_head_t *head, size_t capacity) {
    return dima_block_lead(head) + capacity * (head->stride - dima_red_zone(head));
}

/* A size class starts tiny, since a small heap has many. Memory moves between
 * classes a block at a time, so blocks also stay small beside a limit. */
static size_t dima_class_block_bytes(const dima_head_t *head) {
    size_t held = head->held_bytes, limit = head->account->limit_bytes;
    size_t young = dima_size_min(dima_size_max(DIMA_HEAP_FIRST_BLOCK, held / 4), DIMA_HEAP_SMALL_BLOCK);
    size_t ceiling = dima_size_max(dima_size_min(limit / 256, DIMA_HEAP_SMALL_BLOCK), limit / 512);
    /* Each piece that is freed can leave a page resident, so a heap of any size has only so many. */
    size_t share = dima_size_max(held / 16, head->account->held_bytes / 1024);
    return dima_size_min(dima_size_max(young, share), dima_size_min(ceiling, DIMA_HUGE_PAGE));
}

/* The slots that a block at `index` should have, whatever room the limit leaves. */
static size_t dima_block_choose_capacity(const dima_head_t *head, size_t index) {
    bool in_heap = (head->mode & DIMA_MODE_HEAP) != 0;
    /* One survivor pins a whole block, so blocks stay small beside the head. They
     * must also grow with it, or there would be too many. */
    size_t share = dima_size_min(head->held_bytes / 256, DIMA_MAX_BLOCK_BYTES / (dima_red_zone(head) != 0 ? 2 : 1));
    size_t bytes = dima_size_max(share < DIMA_HUGE_PAGE ? share : share & ~(DIMA_HUGE_PAGE - 1),
                                 in_heap ? dima_class_block_bytes(head) : DIMA_HUGE_PAGE);
    size_t most = dima_size_max(1, dima_slots_in(head, bytes));
    size_t formula = in_heap ? most : dima_capacity_at(index, most);
    /* Page faults cost a large pool more than all else, and huge pages take far fewer. */
    bool is_large = head->held_bytes + dima_block_bytes(head, formula) > DIMA_HUGE_PAGE;
    return is_large && head->account->spare_limit != 0 ? most : formula;
}

static dima_pages_t dima_block_choose_pages(const dima_head_t *head, size_t capacity) {
    if (!dima_account_is_on_malloc(head->account) || (head->mode & DIMA_MODE_WATCHED) != 0) {
        return DIMA_PAGES_PLAIN;
    }
    if (head->stride < DIMA_LARGE_SLOT) {
        return DIMA_PAGES_HUGE;
    }
    /* With no cache in between, the block sees its slot come back. */
    bool stays_known = capacity == 1 && head->cache_slots == 0;
    return stays_known && head->zero_default && head->align <= DIMA_MALLOC_ALIGN ? DIMA_PAGES_ZEROED : DIMA_PAGES_PLAIN;
}

/* Adds a hole at the end of the head's list. */
dima_status_t dima_block_describe(dima_head_t *head) {
    const dima_account_t *account = head->account;
    size_t index = head->descriptor_count;
    if (index == DIMA_MAX_BLOCKS) {
        return DIMA_LIMIT;
    }
    if (!dima_list_make_room(account, &head->blocks, index)) {
        return DIMA_NO_MEMORY;
    }
    dima_block_t *block;
    if (account->host.table != NULL) {
        block = dima_table_take(account->host.table);
        if (block == NULL) {
            return DIMA_LIMIT;
        }
    } else {
        block = dima_account_allocate(account, sizeof(*block));
        if (block == NULL) {
            return DIMA_NO_MEMORY;
        }
        dima_memory_clear(block, sizeof(*block));
        block->fresh_header = account->stamp;
    }
    block->fresh_header = (block->fresh_header & DIMA_STAMP_MASK) | (uint64_t)index << DIMA_INDEX_SHIFT;
    block->shared = account->shared;
    block->head = head;
    block->handle = account->host.handle;
    head->blocks->entries[index].block = block;
    head->descriptor_count++;
    return DIMA_OK;
}

/* An empty block hands out slots in address order again, under a new stamp. */
void dima_block_rewind(const dima_head_t *head, dima_block_t *block) {
    block->first_free = 0;
    DIMA_POKE(block->untouched, DIMA_FIRST_OFFSET);
    block->fresh_header += dima_stamp_step(head) * DIMA_REWIND_LEAP;
    block->rewinds = (uint8_t)dima_size_min(block->rewinds + 1U, DIMA_KNOWN_REWINDS);
}

/* Whether a dead Ref is known to be of the block's present head, and not of a closed
 * one that had its number: its stamp closely follows one that the block lately began with. */
bool dima_block_made_ref(const dima_block_t *block, uint64_t ref) {
    bool known = !block->reused;
    for (uint64_t back = 0; back < block->rewinds; back++) {
        uint64_t first = (block->fresh_header & DIMA_STAMP_MASK) - back * DIMA_REWIND_LEAP * DIMA_STAMP_STEP;
        known |= ref - first < DIMA_KNOWN_REUSES * DIMA_STAMP_STEP;
    }
    return known;
}

/* Takes the spare at *link off its list, and frees it. */
static void dima_spare_free(dima_head_t *head, dima_block_t **link) {
    dima_block_t *block = *link;
    *link = block->next;
    dima_spare_end(head->account, NULL, &block->spare, block->bytes);
    dima_block_destroy(head, block);
}

/* Frees the spares of a heap's other classes until the limit has room for `bytes`. */
void dima_siblings_make_room(const dima_head_t *head, size_t bytes) {
    const dima_account_t *account = head->account;
    for (dima_head_t *sibling = account->heads; sibling != NULL; sibling = sibling->next) {
        while (sibling != head && sibling->spares != NULL && bytes > account->limit_bytes - account->held_bytes) {
            dima_spare_free(sibling, &sibling->spares);
        }
    }
}

/* Fills the lowest hole, or else extends the head's list. The new block is on no list. */
dima_status_t dima_block_create(dima_head_t *head, dima_block_t **created) {
    dima_account_t *account = head->account;
    while (head->lowest_hole < head->block_count && dima_block_at(head, head->lowest_hole)->bytes != 0) {
        head->lowest_hole++;
    }
    size_t index = head->lowest_hole;
    size_t capacity = dima_block_choose_capacity(head, index);
    if (dima_block_bytes(head, capacity) > account->limit_bytes - account->held_bytes) {
        dima_siblings_make_room(head, dima_block_bytes(head, capacity));
        size_t room = account->limit_bytes - account->held_bytes;
        bool is_sliver = (head->mode & DIMA_MODE_HEAP) != 0 && room < dima_heap_least_room(account);
        capacity = dima_size_min(capacity, is_sliver ? 0 : dima_slots_in(head, room));
    }
    if (capacity == 0) {
        return DIMA_LIMIT;
    }
    dima_status_t status = index == head->descriptor_count ? dima_block_describe(head) : DIMA_OK;
    if (status != DIMA_OK) {
        return status;
    }
    size_t lead = dima_block_lead(head);
    dima_pages_t pages = dima_block_choose_pages(head, capacity);
    char *memory = dima_memory_allocate(&account->backing, lead + capacity * head->stride, head->align, pages);
    if (memory == NULL) {
        return DIMA_NO_MEMORY;
    }
    for (size_t slot = 0; dima_red_zone(head) != 0 && slot < capacity; slot++) {
        dima_watch_hide(memory + lead + slot * head->stride, head->value_room + dima_red_zone(head));
    }

    dima_block_t *block = dima_block_at(head, index);
    block->base = memory + lead - sizeof(dima_slot_t) - DIMA_FIRST_OFFSET;
    block->bytes = dima_block_bytes(head, capacity);
    block->pages = (uint8_t)pages;
    block->zeroed = pages == DIMA_PAGES_ZEROED;
    block->capacity = (uint32_t)capacity;
    block->used = 0;
    block->spare.keep = DIMA_KEEP_NOT;
    block->reserved = block->evacuating = false;
    dima_block_rewind(head, block);
    head->held_bytes += block->bytes;
    account->held_bytes += block->bytes;
    dima_swing_note_created(&head->swing, block->bytes);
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

static void dima_block_free_serials(const dima_head_t *head, dima_block_t *block) {
    uint64_t *serials = block->serials;
    if (serials != NULL) {
        dima_block_lock_weak(block);
        block->serials = NULL;
        DIMA_POKE(block->dead_serials, block->last_serial);
        dima_block_unlock_weak(block);
        dima_account_deallocate(head->account, serials, block->capacity * sizeof(*serials));
    }
}

/* Turns a block that is on no list into a hole. */
void dima_block_destroy(dima_head_t *head, dima_block_t *block) {
    dima_account_t *account = head->account;
    dima_block_free_serials(head, block);
    DIMA_POKE(block->untouched, 0);
    char *memory = (char *)(dima_block_slot(block, DIMA_FIRST_OFFSET) + 1) - dima_block_lead(head);
    size_t size = dima_block_lead(head) + block->capacity * head->stride;
    if ((head->mode & DIMA_MODE_WATCHED) != 0) {
        dima_watch_show(memory, size);
    }
    if ((head->mode & DIMA_MODE_ZERO) != 0 && block->used != 0) {
        dima_memory_clear(memory, size); /* values that died with their head */
    }
    dima_memory_free(&account->backing, memory, size, (dima_pages_t)block->pages);
    head->held_bytes -= block->bytes;
    account->held_bytes -= block->bytes;
    block->bytes = 0;

    head->lowest_hole = (uint16_t)dima_size_min(head->lowest_hole, dima_header_index(block->fresh_header));
    size_t count = head->block_count;
    while (count > 0 && dima_block_at(head, count - 1)->bytes == 0) {
        count--;
    }
    DIMA_POKE(head->block_count, count);
}

/* A size class that has gone out of use must not hold the heap's budget for ever. */
static void dima_siblings_yield_budget(const dima_head_t *head) {
    for (dima_head_t *sibling = head->account->heads; sibling != NULL; sibling = sibling->next) {
        for (dima_block_t **link = &sibling->spares; sibling != head && *link != NULL;) {
            dima_block_t *block = *link;
            if (block->spare.keep == DIMA_KEEP_SPARE) {
                dima_spare_end(head->account, NULL, &block->spare, block->bytes);
                if (!dima_spare_park(head->account, &sibling->swing, &block->spare, block->bytes)) {
                    dima_swing_note_freed(head->account, &sibling->swing, block->bytes);
                    dima_spare_free(sibling, link);
                    continue;
                }
            }
            link = &block->next;
        }
    }
}

/* Keeps or frees a block that has become empty, and is on no list. */
void dima_block_retire(dima_head_t *head, dima_block_t *block) {
    dima_account_t *account = head->account;
    dima_block_rewind(head, block);
    block->zeroed = false;
    bool kept = block->reserved || dima_spare_keep(account, &head->swing, &block->spare, block->bytes);
    if (!kept && block->bytes <= account->spare_limit) {
        dima_siblings_yield_budget(head);
        kept = dima_spare_keep(account, &head->swing, &block->spare, block->bytes);
    }
    if (kept) {
        block->next = head->spares;
        head->spares = block;
    } else {
        dima_swing_note_freed(account, &head->swing, block->bytes);
        dima_block_destroy(head, block);
    }
}

void dima_spares_free_all(dima_head_t *head) {
    while (head->spares != NULL) {
        dima_spare_free(head, &head->spares);
    }
    head->swing = (dima_swing_t){0, 0, 0};
}

void dima_spares_free_idle(dima_head_t *head, uint32_t now) {
    for (dima_block_t **link = &head->spares; *link != NULL;) {
        if (dima_spare_has_expired(&(*link)->spare, now)) {
            dima_spare_free(head, link);
        } else {
            link = &(*link)->next;
        }
    }
}

/* Frees every block, live or not, with its descriptor. The account is no longer listed. */
void dima_blocks_free(dima_head_t *head) {
    const dima_account_t *account = head->account;
    while (head->block_count > 0) {
        dima_block_destroy(head, dima_block_at(head, head->block_count - 1));
    }
    if (account->host.table != NULL) {
        (void)dima_accounts_lock();
        for (size_t index = 0; index < head->descriptor_count; index++) {
            dima_table_give(account->host.table, dima_block_at(head, index));
        }
        dima_accounts_unlock();
    } else {
        for (size_t index = 0; index < head->descriptor_count; index++) {
            dima_account_deallocate(account, dima_block_at(head, index), sizeof(dima_block_t));
        }
    }
    dima_list_free(account, head->blocks);
}
