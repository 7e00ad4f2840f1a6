/* What only Go's bindings need. */
#include "internal.h"

#define DIMA_FIELD(type, field) offsetof(type, field), sizeof(((type *)NULL)->field)

/* Every size, offset and constant that Go assumes, in the order of internal/hot/layout.go.
 * Entry 0 is their number; past the end the result is 0. */
size_t dima_layout_entry(size_t index) {
    /* NOLINTBEGIN(bugprone-sizeof-expression): some fields are pointers */
    static const size_t layout[] = {
        DIMA_INDEX_SHIFT,
        DIMA_STAMP_SHIFT,
        DIMA_COUNT_MASK,
        DIMA_SLOT_SHARED,
        DIMA_SLOT_WEAK,
        DIMA_SLOT_DYING,
        DIMA_SLOT_FREE,
        DIMA_MODE_SHARED,
        DIMA_MODE_DROP,
        DIMA_MODE_ZERO,
        DIMA_MODE_HEAP,
        DIMA_USE_INSIDE,
        DIMA_USE_LENT,
        DIMA_NOTICE_STOPPED,
        DIMA_FIRST_OFFSET,
        DIMA_TABLE_STRIDE,
        DIMA_REF_OFFSET_BITS,
        DIMA_LEAST_TOKEN,
        DIMA_SIZE_BITS,
        DIMA_MAX_SIZE,
        DIMA_MAX_ALIGN,
        DIMA_RECORD_GO,
        DIMA_INVALID,
        DIMA_OVERFLOW,
        sizeof(dima_slot_t),
        sizeof(dima_evacuation_t),
        sizeof(dima_cursor_t),

        DIMA_FIELD(dima_table_t, entries),

        DIMA_FIELD(dima_block_t, base),
        DIMA_FIELD(dima_block_t, untouched),
        DIMA_FIELD(dima_block_t, head),
        DIMA_FIELD(dima_block_t, serials),
        DIMA_FIELD(dima_block_t, dead_serials),
        DIMA_FIELD(dima_block_t, number),
        DIMA_FIELD(dima_block_t, handle),
        DIMA_FIELD(dima_block_t, shared),
        DIMA_FIELD(dima_block_t, zeroed),

        DIMA_FIELD(dima_tokens_t, top),
        DIMA_FIELD(dima_tokens_t, bottom),
        DIMA_FIELD(dima_tokens_t, limit),

        DIMA_FIELD(dima_cache_t, ready),
        DIMA_FIELD(dima_cache_t, leaving),
        DIMA_FIELD(dima_cache_t, live_bytes),
        DIMA_FIELD(dima_cache_t, use),
        DIMA_FIELD(dima_cache_t, notice),
        DIMA_FIELD(dima_cache_t, room),

        DIMA_FIELD(dima_list_t, room),
        DIMA_FIELD(dima_list_t, previous),

        DIMA_FIELD(dima_head_t, cache),
        DIMA_FIELD(dima_head_t, inline_limit),
        DIMA_FIELD(dima_head_t, caches),
        DIMA_FIELD(dima_head_t, blocks),
        DIMA_FIELD(dima_head_t, block_count),
        DIMA_FIELD(dima_head_t, used),
        DIMA_FIELD(dima_head_t, stride),
        DIMA_FIELD(dima_head_t, type_size),
        DIMA_FIELD(dima_head_t, next_size),
        DIMA_FIELD(dima_head_t, least_size),
        DIMA_FIELD(dima_head_t, account),
        DIMA_FIELD(dima_head_t, next),
        DIMA_FIELD(dima_head_t, mode),

        DIMA_FIELD(dima_heap_t, by_class),
        DIMA_FIELD(dima_heap_t, account),

        DIMA_FIELD(dima_stack_t, id),
        DIMA_FIELD(dima_stack_t, epoch),
        DIMA_FIELD(dima_stack_t, top),
        DIMA_FIELD(dima_stack_t, limit),
        DIMA_FIELD(dima_stack_t, open_limit),
        DIMA_FIELD(dima_stack_t, origin),
        DIMA_FIELD(dima_stack_t, bottom),
        DIMA_FIELD(dima_stack_t, end),
        DIMA_FIELD(dima_stack_t, floor),
        DIMA_FIELD(dima_stack_t, drops),
        DIMA_FIELD(dima_stack_t, highest_marker),
        DIMA_FIELD(dima_stack_t, reset_log),
        DIMA_FIELD(dima_stack_t, reset_count),
        DIMA_FIELD(dima_stack_t, reset_room),
        DIMA_FIELD(dima_stack_t, rolling_back),

        DIMA_FIELD(dima_drop_record_t, previous),
        DIMA_FIELD(dima_drop_record_t, action),

        DIMA_FIELD(dima_reset_t, epoch),
        DIMA_FIELD(dima_reset_t, offset),

        DIMA_FIELD(dima_marker_t, stack_id),
        DIMA_FIELD(dima_marker_t, epoch),
        DIMA_FIELD(dima_marker_t, offset),
        DIMA_FIELD(dima_marker_t, drops),

        DIMA_FIELD(dima_stats_t, live),
        DIMA_FIELD(dima_stats_t, live_bytes),
        DIMA_FIELD(dima_stats_t, held_bytes),
        DIMA_FIELD(dima_stats_t, allocators),

        DIMA_FIELD(dima_host_t, trampoline),
        DIMA_FIELD(dima_host_t, table),
        DIMA_FIELD(dima_host_t, handle),
        DIMA_FIELD(dima_host_t, drops),
        DIMA_FIELD(dima_host_t, watched),
        DIMA_FIELD(dima_host_t, fills),

        DIMA_FIELD(dima_head_options_t, name),
        DIMA_FIELD(dima_head_options_t, default_value),
        DIMA_FIELD(dima_head_options_t, type_size),
        DIMA_FIELD(dima_head_options_t, align),
        DIMA_FIELD(dima_head_options_t, limit_bytes),
        DIMA_FIELD(dima_head_options_t, spare_bytes),
        DIMA_FIELD(dima_head_options_t, drop),
        DIMA_FIELD(dima_head_options_t, context),
        DIMA_FIELD(dima_head_options_t, backing),
        DIMA_FIELD(dima_head_options_t, shared),
        DIMA_FIELD(dima_head_options_t, zero_on_release),

        DIMA_FIELD(dima_heap_options_t, limit_bytes),
        DIMA_FIELD(dima_heap_options_t, backing),
        DIMA_FIELD(dima_heap_options_t, unshared),

        DIMA_FIELD(dima_stack_options_t, capacity),
        DIMA_FIELD(dima_stack_options_t, limit_bytes),
        DIMA_FIELD(dima_stack_options_t, backing),
        DIMA_FIELD(dima_stack_options_t, grow),
    };
    /* NOLINTEND(bugprone-sizeof-expression) */
    size_t count = sizeof(layout) / sizeof(layout[0]);
    if (index == 0) {
        return count;
    }
    return index <= count ? layout[index - 1] : 0;
}

/* A NULL account is the whole process. purego cannot return a struct on every platform. */
void dima_read_stats(dima_account_t *account, dima_stats_t *stats) {
    *stats = account != NULL ? dima_account_stats(account) : dima_process_stats();
}

uint32_t *dima_review_due_address(void) {
    return &dima_review_due;
}

/* Go has no storage of its own for a goroutine, so one that is locked to its thread uses this. */

uint32_t dima_thread_go_drain(void) {
    return dima_thread.go_drain;
}

void dima_thread_set_go_drain(uint32_t handle) {
    dima_thread.go_drain = handle;
}
