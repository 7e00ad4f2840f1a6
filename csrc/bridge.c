/* What only Go's bindings need. */
#include "internal.h"

#define DIMA_FIELD(type, field) offsetof(type, field), sizeof(((type *)NULL)->field)

/* Every size, offset and constant that inline.go assumes, in layout.go's order.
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
        DIMA_FIRST_OFFSET,
        DIMA_MODE_SHARED,
        DIMA_MODE_WATCHED,
        DIMA_MODE_CLOSING,
        DIMA_MODE_DROP,
        DIMA_MODE_ZERO,
        DIMA_MODE_NO_SPARE,
        DIMA_REWIND_LEAP,
        DIMA_TABLE_STRIDE,
        DIMA_REF_OFFSET_BITS,
        DIMA_CACHE_BUCKET_BITS,
        DIMA_REMOTE_FENCE,
        DIMA_FINE_SIZES,
        DIMA_COARSE_SIZES,
        DIMA_MAX_SIZE,
        DIMA_MAX_ALIGN,
        DIMA_RECORD_GO,
        DIMA_UNSUPPORTED,
        DIMA_OVERFLOW,

        sizeof(dima_slot_t),

        DIMA_FIELD(dima_block_t, fresh_header),
        DIMA_FIELD(dima_block_t, first_free),
        DIMA_FIELD(dima_block_t, used),
        DIMA_FIELD(dima_block_t, capacity),
        DIMA_FIELD(dima_block_t, number),
        DIMA_FIELD(dima_block_t, owner),
        DIMA_FIELD(dima_block_t, weak_lock),
        DIMA_FIELD(dima_block_t, shared),
        DIMA_FIELD(dima_block_t, base),
        DIMA_FIELD(dima_block_t, untouched),
        DIMA_FIELD(dima_block_t, head),
        DIMA_FIELD(dima_block_t, next),
        DIMA_FIELD(dima_block_t, dead_serials),
        DIMA_FIELD(dima_block_t, last_serial),
        DIMA_FIELD(dima_block_t, serials),
        DIMA_FIELD(dima_block_t, previous),
        DIMA_FIELD(dima_block_t, spare_cost),

        DIMA_FIELD(dima_spare_budget_t, bytes),
        DIMA_FIELD(dima_spare_budget_t, limit),
        DIMA_FIELD(dima_spare_budget_t, keeps_one),

        DIMA_FIELD(dima_head_t, last_header),
        DIMA_FIELD(dima_head_t, plain_header),
        DIMA_FIELD(dima_head_t, stamp_step),
        DIMA_FIELD(dima_head_t, recent_ref),
        DIMA_FIELD(dima_head_t, go_queue),
        DIMA_FIELD(dima_head_t, go_queue_tail),
        DIMA_FIELD(dima_head_t, recent),
        DIMA_FIELD(dima_head_t, recent_block),
        DIMA_FIELD(dima_head_t, front),
        DIMA_FIELD(dima_head_t, used),
        DIMA_FIELD(dima_head_t, stride),
        DIMA_FIELD(dima_head_t, value_room),
        DIMA_FIELD(dima_head_t, type_size),
        DIMA_FIELD(dima_head_t, blocks),
        DIMA_FIELD(dima_head_t, block_count),
        DIMA_FIELD(dima_head_t, spares),
        DIMA_FIELD(dima_head_t, budget),
        DIMA_FIELD(dima_head_t, caches),
        DIMA_FIELD(dima_head_t, next),
        DIMA_FIELD(dima_head_t, mode),

        DIMA_FIELD(dima_cache_t, owner),
        DIMA_FIELD(dima_cache_t, next),
        DIMA_FIELD(dima_cache_t, apart),
        DIMA_FIELD(dima_cache_t, busy),
        DIMA_FIELD(dima_cache_t, stopped),
        DIMA_FIELD(dima_cache_t, count),
        DIMA_FIELD(dima_cache_t, limit),
        DIMA_FIELD(dima_cache_t, tokens),
        DIMA_FIELD(dima_cache_t, live_bytes),

        DIMA_FIELD(dima_heap_t, by_step),

        DIMA_FIELD(dima_stack_t, id),
        DIMA_FIELD(dima_stack_t, epoch),
        DIMA_FIELD(dima_stack_t, top),
        DIMA_FIELD(dima_stack_t, limit),
        DIMA_FIELD(dima_stack_t, open_limit),
        DIMA_FIELD(dima_stack_t, origin),
        DIMA_FIELD(dima_stack_t, bottom),
        DIMA_FIELD(dima_stack_t, floor),
        DIMA_FIELD(dima_stack_t, drops),
        DIMA_FIELD(dima_stack_t, highest_marker),
        DIMA_FIELD(dima_stack_t, cuts),
        DIMA_FIELD(dima_stack_t, cut_count),
        DIMA_FIELD(dima_stack_t, cut_room),
        DIMA_FIELD(dima_stack_t, rolling_back),

        DIMA_FIELD(dima_drop_record_t, previous),
        DIMA_FIELD(dima_drop_record_t, action),

        DIMA_FIELD(dima_cut_t, epoch),
        DIMA_FIELD(dima_cut_t, offset),

        DIMA_FIELD(dima_marker_t, stack_id),
        DIMA_FIELD(dima_marker_t, epoch),
        DIMA_FIELD(dima_marker_t, offset),
        DIMA_FIELD(dima_marker_t, drops),

        DIMA_FIELD(dima_cursor_t, block_limit),
        DIMA_FIELD(dima_cursor_t, index),
        DIMA_FIELD(dima_cursor_t, offset),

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

/* purego cannot return a struct on every platform. */

void dima_head_read_stats(dima_head_t *head, dima_stats_t *stats) {
    *stats = dima_head_stats(head);
}

void dima_heap_read_stats(dima_heap_t *heap, dima_stats_t *stats) {
    *stats = dima_heap_stats(heap);
}

void dima_process_read_stats(dima_stats_t *stats) {
    *stats = dima_process_stats();
}
