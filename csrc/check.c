/* The invariants of heads, heaps and stacks, as code. */
#include "internal.h"

#define DIMA_CHECK(condition, problem) \
    do {                               \
        if (!(condition)) {            \
            return problem;            \
        }                              \
    } while (0)

static bool dima_block_has_slot_at(const dima_block_t *block, size_t offset) {
    return offset >= DIMA_FIRST_OFFSET && offset < block->untouched &&
           (offset - DIMA_FIRST_OFFSET) % block->head->stride == 0;
}

/* Adds to *set_aside the free slots that are not on the block's list. */
static const char *dima_block_check(const dima_head_t *head, size_t index, size_t *set_aside) {
    const dima_block_t *block = dima_block_at(head, index);
    DIMA_CHECK(block->untouched >= DIMA_FIRST_OFFSET, "a block has no first slot");
    size_t touched = (block->untouched - DIMA_FIRST_OFFSET) / head->stride;
    DIMA_CHECK(touched <= block->capacity, "a block has handed out more slots than it has");
    DIMA_CHECK(block->used > 0 || touched == 0 || block->evacuating, "an empty block has not forgotten its list");
    DIMA_CHECK((uintptr_t)(dima_block_slot(block, DIMA_FIRST_OFFSET) + 1) % head->align == 0, "a block is misaligned");

    size_t free_slots = 0;
    for (size_t offset = DIMA_FIRST_OFFSET; offset < block->untouched; offset += head->stride) {
        uint64_t header = dima_block_slot(block, offset)->header;
        bool is_free = (header & DIMA_SLOT_FREE) != 0;
        bool is_dying = (header & DIMA_SLOT_DYING) != 0;
        DIMA_CHECK(is_free + is_dying + dima_header_is_live(header) == 1,
                   "a slot is not just one of live, dying and free");
        DIMA_CHECK(is_dying || dima_header_index(header) == index, "a slot names another block");
        DIMA_CHECK(is_free || is_dying || ((header & DIMA_SLOT_SHARED) != 0) == head->account->shared,
                   "a slot and its head disagree about sharing");
        free_slots += is_free;
    }
    size_t listed = 0;
    for (size_t offset = block->first_free; offset != 0; listed++) {
        DIMA_CHECK(listed < free_slots, "a free list has a cycle or too many slots");
        DIMA_CHECK(dima_block_has_slot_at(block, offset), "a free list leaves its block");
        uint64_t header = dima_block_slot(block, offset)->header;
        DIMA_CHECK((header & DIMA_SLOT_FREE) != 0, "a free list holds a slot that is in use");
        offset = dima_header_count(header);
    }
    DIMA_CHECK(block->used == touched - listed, "a block's used count is wrong");
    *set_aside += free_slots - listed;
    return NULL;
}

static bool dima_token_is_free(const dima_head_t *head, uint64_t token) {
    const dima_slot_t *slot = dima_token_slot(head, token);
    size_t index = dima_header_index(slot->header);
    return (uint32_t)slot->header == DIMA_SLOT_FREE && index < head->block_count &&
           dima_block_has_slot_at(dima_block_at(head, index), dima_block_offset(dima_block_at(head, index), slot)) &&
           dima_slot_token(head, slot) == token;
}

/* Adds the cache's tokens to *found. It may be NULL. */
static const char *dima_cache_check(const dima_head_t *head, const dima_cache_t *cache, size_t *found) {
    if (cache == NULL) {
        return NULL;
    }
    DIMA_CHECK(cache->use == DIMA_USE_NONE && (cache->notice & DIMA_NOTICE_STOPPED) == 0,
               "an idle cache is marked as in use");
    size_t count = dima_tokens_count(&cache->ready) + dima_tokens_count(&cache->leaving);
    DIMA_CHECK(count <= cache->room && cache->room <= head->cache_slots, "a cache is over its bounds");
    const dima_tokens_t *sets[] = {&cache->ready, &cache->leaving};
    for (size_t set = 0; set < 2; set++) {
        for (const uint64_t *token = sets[set]->bottom; token != sets[set]->top; token++) {
            DIMA_CHECK(dima_token_is_free(head, *token), "a cached slot is not free");
        }
    }
    *found += count;
    return NULL;
}

static const char *dima_caches_check(const dima_head_t *head, size_t expected) {
    size_t found = 0;
    const char *problem = dima_cache_check(head, &head->cache, &found);
    problem = problem != NULL ? problem : dima_cache_check(head, head->depot, &found);
    for (size_t owner = 0; problem == NULL && owner < dima_cache_owners(head); owner++) {
        problem = dima_cache_check(head, dima_cache_of(head, owner), &found);
    }
    DIMA_CHECK(problem == NULL, problem);
    const dima_quarantine_t *quarantine = head->account->quarantine;
    for (size_t age = 0; quarantine != NULL && age < quarantine->count; age++) {
        found += quarantine->ring[(quarantine->oldest + age) % DIMA_QUARANTINE_SLOTS].head == head;
    }
    DIMA_CHECK(found == expected, "a free slot is lost, or kept twice");
    return NULL;
}

static const char *dima_lists_check(const dima_head_t *head, size_t with_room, size_t empty) {
    for (const dima_block_t *block = head->front; block != NULL; block = block->next) {
        DIMA_CHECK(with_room-- > 0, "the list of blocks with room is too long");
        DIMA_CHECK(block->used > 0 && block->used < block->capacity, "a full or empty block is listed as having room");
        DIMA_CHECK(block->next == NULL || block->next->previous == block, "a back link is wrong");
    }
    DIMA_CHECK(with_room == 0, "a block with room is not listed");
    for (const dima_block_t *block = head->spares; block != NULL; block = block->next) {
        DIMA_CHECK(empty-- > 0, "the list of spares is too long");
        DIMA_CHECK(block->bytes != 0 && block->used == 0, "a spare is not empty");
    }
    DIMA_CHECK(empty == 0, "an empty block is not a spare");
    return NULL;
}

static const char *dima_blocks_check(const dima_head_t *head) {
    DIMA_CHECK(head->block_count <= head->descriptor_count, "the list is over its bounds");
    DIMA_CHECK(head->block_count == 0 || dima_block_at(head, head->block_count - 1)->bytes != 0,
               "the list ends in a hole");
    size_t used = 0, active_slots = 0, held_bytes = 0, with_room = 0, empty = 0, set_aside = 0;
    for (size_t index = 0; index < head->descriptor_count; index++) {
        const dima_block_t *block = dima_block_at(head, index);
        DIMA_CHECK(block->head == head && dima_header_index(block->fresh_header) == index, "a block is out of place");
        if (block->bytes == 0) {
            DIMA_CHECK(block->untouched == 0 && block->serials == NULL, "a hole has contents");
            DIMA_CHECK(index >= head->lowest_hole, "a hole would be passed over");
            continue;
        }
        DIMA_CHECK(index < head->block_count, "a block lies past the list's end");
        const char *problem = dima_block_check(head, index, &set_aside);
        DIMA_CHECK(problem == NULL, problem);
        used += block->used;
        held_bytes += block->bytes;
        active_slots += block->used > 0 || block->evacuating ? block->capacity : 0;
        with_room += block->used > 0 && block->used < block->capacity && !block->evacuating;
        empty += block->used == 0 && !block->evacuating;
    }
    DIMA_CHECK(used == head->used, "the head's used count is wrong");
    DIMA_CHECK(active_slots == head->active_slots, "the head's capacity is wrong");
    DIMA_CHECK(held_bytes == head->held_bytes, "the head's held bytes are wrong");
    const char *problem = dima_lists_check(head, with_room, empty);
    return problem != NULL ? problem : dima_caches_check(head, set_aside);
}

static const char *dima_account_check(const dima_account_t *account) {
    size_t held_bytes = 0, spare_bytes = 0, costly_spares = 0;
    for (const dima_head_t *head = account->heads; head != NULL; head = head->next) {
        const char *problem = dima_blocks_check(head);
        DIMA_CHECK(problem == NULL, problem);
        held_bytes += head->held_bytes;
        for (const dima_block_t *block = head->spares; block != NULL; block = block->next) {
            DIMA_CHECK(block->reserved == (block->spare.keep == DIMA_KEEP_NOT),
                       "a spare is kept for no reason, or two");
            spare_bytes += block->spare.keep == DIMA_KEEP_SPARE ? block->bytes : 0;
            costly_spares += block->spare.keep == DIMA_KEEP_SPARE;
        }
    }
    DIMA_CHECK(held_bytes == account->held_bytes, "the account's held bytes are wrong");
    DIMA_CHECK(held_bytes <= account->limit_bytes, "the limit is exceeded");
    DIMA_CHECK(spare_bytes == account->spare_bytes, "the spare bytes are wrong");
    DIMA_CHECK(spare_bytes <= account->spare_limit || (account->keeps_one && costly_spares == 1),
               "the spares are over their budget");
    return NULL;
}

/* Another thread may be freeing idle memory, so the checks run under the lock. */
static const char *dima_check_locked(dima_account_t *account, const char *(*check)(const dima_account_t *account)) {
    dima_lock_acquire(&account->lock);
    const char *problem = check(account);
    dima_lock_release(&account->lock);
    return problem;
}

const char *dima_head_check(const dima_head_t *head) {
    return dima_check_locked(head->account, dima_account_check);
}

const char *dima_heap_check(const dima_heap_t *heap) {
    return dima_check_locked(heap->account, dima_account_check);
}

static const char *dima_segments_check(const dima_account_t *account) {
    const dima_stack_t *stack = account->stack;
    size_t held_bytes = 0;
    size_t end = dima_stack_used(stack);
    for (const dima_segment_t *segment = stack->segment; segment != NULL; segment = segment->next) {
        DIMA_CHECK(end >= segment->offset && end - segment->offset <= segment->capacity,
                   "a segment is over its bounds");
        end = segment->offset;
        held_bytes += segment->whole == segment ? segment->capacity : 0;
    }
    DIMA_CHECK(end == 0, "the lowest segment does not start at 0");
    for (const dima_segment_t *segment = stack->spares; segment != NULL; segment = segment->next) {
        held_bytes += segment->capacity;
    }
    DIMA_CHECK(held_bytes == stack->account->held_bytes, "the stack's held bytes are wrong");
    DIMA_CHECK(held_bytes <= stack->account->limit_bytes, "the limit is exceeded");
    return NULL;
}

const char *dima_stack_check(const dima_stack_t *stack) {
    const char *problem = dima_check_locked(stack->account, dima_segments_check);
    DIMA_CHECK(problem == NULL, problem);
    size_t used = dima_stack_used(stack);
    DIMA_CHECK(stack->limit == (stack->rolling_back ? 0 : stack->open_limit), "the inline limit is wrong");
    DIMA_CHECK(stack->highest_marker <= used, "a marker above the top is still good");
    DIMA_CHECK(stack->reset_count <= stack->reset_room, "the logged resets are over their bounds");
    for (size_t at = 0; at < stack->reset_count; at++) {
        const dima_reset_t *reset = &stack->reset_log[at];
        DIMA_CHECK(reset->epoch <= stack->epoch && reset->offset <= used,
                   "a reset lies in the future or above the top");
        DIMA_CHECK(at == 0 || (reset[-1].epoch < reset->epoch && reset[-1].offset < reset->offset),
                   "the logged resets do not rise");
    }
    size_t most_records = used / sizeof(dima_drop_record_t);
    for (uintptr_t record = (uintptr_t)stack->drops; record != 0;) {
        DIMA_CHECK(most_records-- > 0, "the drop records have a cycle");
        DIMA_CHECK(dima_stack_holds(stack, record, sizeof(dima_drop_record_t)), "a drop record lies above the top");
        record = (uintptr_t)(((const dima_drop_record_t *)record)->previous & ~(uint64_t)DIMA_RECORD_GO);
    }
    return NULL;
}
