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
    const dima_block_t *block = head->blocks[index];
    DIMA_CHECK(block->untouched >= DIMA_FIRST_OFFSET, "a block has no first slot");
    size_t touched = (block->untouched - DIMA_FIRST_OFFSET) / head->stride;
    DIMA_CHECK(touched <= block->capacity, "a block has handed out more slots than it has");
    DIMA_CHECK(block->used > 0 || touched == 0, "an empty block has not forgotten its list");
    DIMA_CHECK((uintptr_t)(dima_block_slot(block, DIMA_FIRST_OFFSET) + 1) % head->align == 0, "a block is misaligned");

    size_t free_slots = 0;
    for (size_t offset = DIMA_FIRST_OFFSET; offset < block->untouched; offset += head->stride) {
        uint64_t header = dima_block_slot(block, offset)->header;
        bool is_free = (header & DIMA_SLOT_FREE) != 0;
        bool is_dying = (header & DIMA_SLOT_DYING) != 0;
        DIMA_CHECK(is_free + is_dying + dima_header_is_live(header) == 1,
                   "a slot is not just one of live, dying and free");
        DIMA_CHECK(is_dying || dima_header_index(header) == index, "a slot names another block");
        DIMA_CHECK(is_free || is_dying || ((header & DIMA_SLOT_SHARED) != 0) == dima_head_is_shared(head),
                   "a slot and its head disagree about sharing");
        free_slots += is_free;
    }
    size_t listed = 0;
    for (size_t offset = block->first_free; offset != 0; listed++) {
        DIMA_CHECK(listed < free_slots, "a free list has a cycle or too many slots");
        DIMA_CHECK(dima_block_has_slot_at(block, offset), "a free list leaves its block");
        uint64_t header = dima_block_slot(block, offset)->header;
        DIMA_CHECK((header & DIMA_SLOT_FREE) != 0, "a free list holds a slot that is in use");
        offset = (size_t)(header & DIMA_COUNT_MASK);
    }
    DIMA_CHECK(block->used == touched - listed, "a block's used count is wrong");
    *set_aside += free_slots - listed;
    return NULL;
}

static bool dima_head_has_free_slot(const dima_head_t *head, const dima_slot_t *slot) {
    size_t index = dima_header_index(slot->header);
    return (slot->header & DIMA_SLOT_FREE) != 0 && index < head->block_count &&
           dima_block_has_slot_at(head->blocks[index], dima_block_offset(head->blocks[index], slot));
}

static const char *dima_head_check_set_aside(const dima_head_t *head, size_t expected) {
    size_t found = 0;
    if (head->recent != NULL) {
        DIMA_CHECK(dima_head_has_free_slot(head, head->recent), "the recent slot is not free");
        DIMA_CHECK(head->recent_block == head->blocks[dima_header_index(head->recent->header)],
                   "the recent block is wrong");
        found++;
    }
    for (dima_cache_t *cache = dima_head_caches(head); cache != NULL; cache = cache->older) {
        DIMA_CHECK(cache->busy == 0 && cache->stopped == 0, "an idle cache is marked as in use");
        DIMA_CHECK(cache->count <= cache->room && cache->limit <= cache->room && cache->room <= head->cache_slots,
                   "a cache is over its bounds");
        for (size_t at = 0; at < cache->count; at++) {
            DIMA_CHECK(dima_head_has_free_slot(head, dima_token_slot(head, cache->tokens[at])),
                       "a cached slot is not free");
        }
        found += cache->count;
    }
    DIMA_CHECK(found == expected, "a free slot is lost, or kept twice");
    return NULL;
}

static const char *dima_head_check_lists(const dima_head_t *head, size_t with_room, size_t empty) {
    for (const dima_block_t *block = head->front; block != NULL; block = block->next) {
        DIMA_CHECK(with_room-- > 0, "the list of blocks with room is too long");
        DIMA_CHECK(block->used > 0 && block->used < block->capacity, "a full or empty block is listed as having room");
        DIMA_CHECK(block->next == NULL || block->next->previous == block, "a back link is wrong");
    }
    DIMA_CHECK(with_room == 0, "a block with room is not listed");
    for (const dima_block_t *block = head->spares; block != NULL; block = block->next) {
        DIMA_CHECK(empty-- > 0, "the list of spares is too long");
        DIMA_CHECK(block->memory != NULL && block->used == 0, "a spare is not empty");
    }
    DIMA_CHECK(empty == 0, "an empty block is not a spare");
    return NULL;
}

static const char *dima_head_check_own(const dima_head_t *head) {
    DIMA_CHECK(head->block_count <= head->described && head->described <= head->blocks_room,
               "the array is over its bounds");
    DIMA_CHECK(head->block_count == 0 || head->blocks[head->block_count - 1]->memory != NULL,
               "the array ends in a hole");
    size_t used = 0, held_bytes = 0, with_room = 0, empty = 0, set_aside = 0;
    for (size_t index = 0; index < head->described; index++) {
        const dima_block_t *block = head->blocks[index];
        DIMA_CHECK(block->head == head && dima_header_index(block->fresh_header) == index, "a block is out of place");
        if (block->memory == NULL) {
            DIMA_CHECK(block->untouched == 0 && block->bytes == 0 && block->serials == NULL, "a hole has contents");
            continue;
        }
        DIMA_CHECK(index < head->block_count, "a block lies past the array's end");
        const char *problem = dima_block_check(head, index, &set_aside);
        DIMA_CHECK(problem == NULL, problem);
        used += block->used;
        held_bytes += block->bytes;
        with_room += block->used > 0 && block->used < block->capacity;
        empty += block->used == 0;
    }
    DIMA_CHECK(used == head->used, "the head's used count is wrong");
    DIMA_CHECK(held_bytes == head->held_bytes, "the head's held bytes are wrong");
    const char *problem = dima_head_check_lists(head, with_room, empty);
    return problem != NULL ? problem : dima_head_check_set_aside(head, set_aside);
}

static const char *dima_account_check(const dima_account_t *account) {
    size_t held_bytes = 0, spare_bytes = 0, costly_spares = 0;
    for (const dima_head_t *head = account->heads; head != NULL; head = head->next) {
        const char *problem = dima_head_check_own(head);
        DIMA_CHECK(problem == NULL, problem);
        held_bytes += head->held_bytes;
        for (const dima_block_t *block = head->spares; block != NULL; block = block->next) {
            spare_bytes += block->spare_cost;
            costly_spares += block->spare_cost != 0;
        }
    }
    DIMA_CHECK(held_bytes == account->held_bytes, "the account's held bytes are wrong");
    DIMA_CHECK(held_bytes <= account->limit_bytes, "the limit is exceeded");
    DIMA_CHECK(spare_bytes == account->budget.bytes, "the spare bytes are wrong");
    DIMA_CHECK(spare_bytes <= account->budget.limit || (account->budget.keeps_one && costly_spares == 1),
               "the spares are over their budget");
    return NULL;
}

const char *dima_head_check(const dima_head_t *head) {
    return dima_account_check(head->account);
}

const char *dima_heap_check(const dima_heap_t *heap) {
    return dima_account_check(heap->account);
}

static const char *dima_stack_check_segments(const dima_stack_t *stack) {
    size_t held_bytes = 0;
    size_t end = dima_stack_used(stack);
    for (const dima_segment_t *segment = stack->segment; segment != NULL; segment = segment->next) {
        DIMA_CHECK(end >= segment->offset && end - segment->offset <= segment->capacity,
                   "a segment is over its bounds");
        end = segment->offset;
        held_bytes += segment->capacity;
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
    const char *problem = dima_stack_check_segments(stack);
    DIMA_CHECK(problem == NULL, problem);
    size_t used = dima_stack_used(stack);
    DIMA_CHECK(stack->limit == (stack->rolling_back ? 0 : stack->open_limit), "the inline limit is wrong");
    DIMA_CHECK(stack->highest_marker <= used, "a marker above the top is still good");
    DIMA_CHECK(stack->cut_count <= stack->cut_room, "the cuts are over their bounds");
    for (size_t at = 0; at < stack->cut_count; at++) {
        const dima_cut_t *cut = &stack->cuts[at];
        DIMA_CHECK(cut->epoch <= stack->epoch && cut->offset <= used, "a cut lies in the future or above the top");
        DIMA_CHECK(at == 0 || (cut[-1].epoch < cut->epoch && cut[-1].offset < cut->offset), "the cuts do not rise");
    }
    size_t most_records = used / sizeof(dima_drop_record_t);
    for (uintptr_t record = (uintptr_t)stack->drops; record != 0;) {
        DIMA_CHECK(most_records-- > 0, "the drop records have a cycle");
        DIMA_CHECK(dima_stack_holds(stack, record, sizeof(dima_drop_record_t)), "a drop record lies above the top");
        record = (uintptr_t)(((const dima_drop_record_t *)record)->previous & ~(uint64_t)DIMA_RECORD_GO);
    }
    return NULL;
}
