/* Block numbers for Go's Refs. The table never moves and is never freed, so a
 * Ref can be checked after its block, or its pool, has gone. */
#include "internal.h"

#include <stdlib.h>

/* Untouched entries cost only address space. Some mallocs would touch them all in calloc. */
#define DIMA_TABLE_SIZE (sizeof(size_t) < 8 ? 1U << 18 : 1U << 20)

/* How many closed numbers wait before one is reused. Until then a release
 * through one is still known to be for a closed pool. */
#define DIMA_TABLE_QUARANTINE 8192

DIMA_STATIC_ASSERT(sizeof(dima_block_t) <= DIMA_TABLE_STRIDE, "a block must fit its table entry");

/* NULL when memory runs out. */
dima_table_t *dima_table_create(void) {
    dima_table_t *table = malloc(sizeof(*table) + ((size_t)DIMA_TABLE_SIZE + 1) * DIMA_TABLE_STRIDE);
    if (table != NULL) {
        *table = (dima_table_t){.entries = (char *)dima_size_round_up((uintptr_t)(table + 1), DIMA_TABLE_STRIDE),
                                .next_number = 1};
        dima_lock_init(&table->lock);
        *dima_table_block(table, 0) = (dima_block_t){.untouched = 0}; /* the nil Ref's: a hole */
    }
    return table;
}

/* NULL when every number is in use. A reused block keeps its stamp and serials. */
dima_block_t *dima_table_take(dima_table_t *table) {
    dima_block_t *block = NULL;
    dima_lock_acquire(&table->lock);
    if (table->closed_count <= DIMA_TABLE_QUARANTINE && table->next_number < DIMA_TABLE_SIZE) {
        block = dima_table_block(table, table->next_number);
        *block = (dima_block_t){.number = table->next_number++};
        /* Away from 0, which a value's own bytes most often are. */
        block->fresh_header = (block->number * UINT64_C(0x9e3779b97f4a7c15)) & DIMA_STAMP_MASK;
    } else if (table->closed_count > 0) {
        block = table->oldest_closed;
        table->oldest_closed = block->next;
        table->closed_count--;
        block->reused = true;
        block->rewinds = 0;
    }
    dima_lock_release(&table->lock);
    return block;
}

void dima_table_give(dima_table_t *table, dima_block_t *block) {
    block->handle = 0;
    block->head = NULL;
    dima_lock_acquire(&table->lock);
    *(table->closed_count++ > 0 ? &table->newest_closed->next : &table->oldest_closed) = block;
    table->newest_closed = block;
    dima_lock_release(&table->lock);
}
