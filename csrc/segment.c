/* A stack's memory: one segment, or a chain of them if it grows. Offsets run on
 * from one segment to the next, skipping the unused end of the lower one. */
#include "internal.h"

#define DIMA_LEAST_SEGMENT (4 * DIMA_KIB)
#define DIMA_MOST_SEGMENT (64 * DIMA_MIB)

_Static_assert(sizeof(dima_segment_t) <= DIMA_SEGMENT_ALIGN, "a segment's bytes must clear its description");

static dima_segment_t *dima_segment_create(const dima_stack_t *stack, size_t capacity) {
    dima_segment_t *segment = dima_account_allocate(stack->account, DIMA_SEGMENT_ALIGN + capacity, DIMA_SEGMENT_ALIGN);
    if (segment != NULL) {
        *segment = (dima_segment_t){.capacity = capacity};
        stack->account->held_bytes += capacity;
        if (stack->watched) {
            dima_watch_hide(dima_segment_bottom(segment), capacity);
        }
    }
    return segment;
}

/* Frees the segments of a list: all of them, or only those made for one value. */
static void dima_segments_free(const dima_stack_t *stack, dima_segment_t **list, bool only_oversize) {
    while (*list != NULL) {
        dima_segment_t *segment = *list;
        if (only_oversize && !segment->oversize) {
            list = &segment->next;
            continue;
        }
        *list = segment->next;
        if (stack->watched) {
            dima_watch_show(dima_segment_bottom(segment), segment->capacity);
        }
        stack->account->held_bytes -= segment->capacity;
        dima_account_deallocate(stack->account, segment, DIMA_SEGMENT_ALIGN + segment->capacity);
    }
}

/* Makes `segment` the current one, with the top at the stack's offset `offset`. */
static void dima_stack_enter(dima_stack_t *stack, dima_segment_t *segment, size_t offset) {
    stack->segment = segment;
    stack->bottom = dima_segment_bottom(segment);
    stack->origin = (uintptr_t)stack->bottom - segment->offset;
    DIMA_POKE(stack->top, stack->bottom + (offset - segment->offset));
    stack->open_limit = stack->watched ? 0 : (uintptr_t)stack->bottom + segment->capacity;
    stack->limit = stack->open_limit;
    stack->floor = stack->watched ? SIZE_MAX : segment->offset + (segment->next != NULL);
}

static size_t dima_capacity_after(size_t capacity) {
    return dima_size_max(DIMA_LEAST_SEGMENT, dima_size_min(2 * capacity, DIMA_MOST_SEGMENT));
}

dima_status_t dima_stack_open_segments(dima_stack_t *stack, size_t capacity) {
    dima_lock_acquire(&stack->account->lock);
    dima_segment_t *segment = dima_segment_create(stack, capacity);
    if (segment != NULL) {
        dima_stack_enter(stack, segment, 0);
        stack->base = stack->bottom;
        stack->next_capacity = dima_capacity_after(capacity);
        stack->account->stack = stack;
    }
    dima_lock_release(&stack->account->lock);
    return segment != NULL ? DIMA_OK : DIMA_NO_MEMORY;
}

/* Takes the first spare that is large enough. Spares lie in the order of their
 * last use, so a repeated workload finds the same ones. */
static dima_segment_t *dima_stack_take_spare(dima_stack_t *stack, size_t needed) {
    for (dima_segment_t **link = &stack->spares; *link != NULL; link = &(*link)->next) {
        dima_segment_t *segment = *link;
        if (segment->capacity >= needed) {
            *link = segment->next;
            return segment;
        }
    }
    return NULL;
}

static dima_status_t dima_stack_add_segment(dima_stack_t *stack, size_t needed, dima_segment_t **added) {
    const dima_account_t *account = stack->account;
    size_t spare_bytes = 0;
    for (const dima_segment_t *spare = stack->spares; spare != NULL; spare = spare->next) {
        spare_bytes += spare->capacity;
    }
    if (needed > account->limit_bytes - (account->held_bytes - spare_bytes)) {
        return DIMA_LIMIT;
    }
    bool oversize = needed > stack->next_capacity;
    if (needed > account->limit_bytes - account->held_bytes) {
        dima_segments_free(stack, &stack->spares, false);
    } else if (oversize) {
        /* Ever larger values must not leave a trail of segments that none fits. */
        dima_segments_free(stack, &stack->spares, true);
    }
    size_t capacity =
        dima_size_min(dima_size_max(needed, stack->next_capacity), account->limit_bytes - account->held_bytes);
    *added = dima_segment_create(stack, capacity);
    if (*added == NULL) {
        return DIMA_NO_MEMORY;
    }
    (*added)->oversize = oversize;
    /* Doubling, not the value's size, sets the pace: many huge values in a row
     * soon share segments, and one alone inflates nothing. */
    stack->next_capacity = dima_capacity_after(stack->next_capacity);
    return DIMA_OK;
}

/* Moves the top into a segment of at least `needed` bytes. */
dima_status_t dima_stack_grow(dima_stack_t *stack, size_t needed) {
    dima_lock_acquire(&stack->account->lock);
    dima_segment_t *segment = dima_stack_take_spare(stack, needed);
    dima_status_t status = segment != NULL ? DIMA_OK : dima_stack_add_segment(stack, needed, &segment);
    if (status == DIMA_OK) {
        segment->next = stack->segment;
        segment->offset = dima_stack_used(stack);
        dima_stack_enter(stack, segment, segment->offset);
    }
    dima_lock_release(&stack->account->lock);
    return status;
}

/* Lowers the top to `offset`. The segments above it become spares. */
void dima_stack_lower_top(dima_stack_t *stack, size_t offset) {
    size_t end = dima_stack_used(stack);
    dima_segment_t *segment = stack->segment;
    dima_lock_acquire(&stack->account->lock);
    for (;;) {
        size_t start = dima_size_max(offset, segment->offset);
        if (stack->watched) {
            dima_watch_bury(&stack->host, dima_segment_bottom(segment) + (start - segment->offset), end - start);
        }
        if (segment->next == NULL || offset > segment->offset) {
            break;
        }
        dima_segment_t *below = segment->next;
        end = segment->offset;
        segment->next = stack->spares;
        stack->spares = segment;
        segment = below;
    }
    dima_stack_enter(stack, segment, offset);
    dima_lock_release(&stack->account->lock);
}

/* Whether `size` bytes at `address` lie below the top. */
bool dima_stack_holds(const dima_stack_t *stack, uintptr_t address, size_t size) {
    size_t end = dima_stack_used(stack);
    for (const dima_segment_t *segment = stack->segment; segment != NULL; segment = segment->next) {
        size_t used = end - segment->offset;
        if (size <= used && address - (uintptr_t)dima_segment_bottom(segment) <= used - size) {
            return true;
        }
        end = segment->offset;
    }
    return false;
}

void dima_stack_trim(dima_stack_t *stack) {
    dima_lock_acquire(&stack->account->lock);
    dima_segments_free(stack, &stack->spares, false);
    stack->next_capacity = dima_size_min(stack->next_capacity, dima_capacity_after(stack->account->held_bytes));
    dima_lock_release(&stack->account->lock);
    dima_account_flush_backing(stack->account);
}

void dima_stack_free_segments(dima_stack_t *stack) {
    dima_lock_acquire(&stack->account->lock);
    stack->account->stack = NULL;
    dima_segments_free(stack, &stack->spares, false);
    dima_segments_free(stack, &stack->segment, false);
    dima_lock_release(&stack->account->lock);
}

size_t dima_stack_capacity(const dima_stack_t *stack) {
    return stack->account->held_bytes;
}

size_t dima_stack_used(const dima_stack_t *stack) {
    return (uintptr_t)stack->top - stack->origin;
}

void *dima_stack_base(const dima_stack_t *stack) {
    return stack->base;
}
