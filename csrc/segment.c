/* A stack's memory: one segment, or a chain of them if it grows. Offsets run on
 * from one segment to the next, skipping the unused end of the lower one. */
#include "internal.h"

#define DIMA_LEAST_SEGMENT (4 * DIMA_KIB)
#define DIMA_MOST_SEGMENT (64 * DIMA_MIB)

/* The most bytes from a segment's description to its bottom. */
#define DIMA_SEGMENT_LEAD (sizeof(dima_segment_t) + DIMA_SEGMENT_ALIGN)

/* In a watched stack a segment has this much more than its capacity, for detours. No limit counts it. */
static size_t dima_segment_slack(const dima_stack_t *stack, size_t capacity) {
    const dima_account_t *account = stack->account;
    return account->host.watched && dima_account_is_on_malloc(account)
               ? 256 * DIMA_KIB + dima_size_min(capacity, 16 * DIMA_MIB)
               : 0;
}

static size_t dima_segment_bytes(const dima_stack_t *stack, size_t capacity) {
    return DIMA_SEGMENT_LEAD + capacity + dima_segment_slack(stack, capacity);
}

static char *dima_segment_aligned_after(const dima_segment_t *segment) {
    return (char *)dima_size_round_up((uintptr_t)(segment + 1), DIMA_SEGMENT_ALIGN);
}

static dima_segment_t *dima_segment_create(dima_stack_t *stack, size_t capacity) {
    size_t bytes = dima_segment_bytes(stack, capacity);
    dima_segment_t *segment = dima_account_allocate(stack->account, bytes);
    if (segment != NULL) {
        char *bottom = dima_segment_aligned_after(segment);
        *segment = (dima_segment_t){.bottom = bottom, .capacity = capacity, .whole = segment, .dead_end = bottom};
        DIMA_POKE(stack->account->held_bytes, stack->account->held_bytes + capacity);
        dima_swing_note_created(&stack->swing, capacity);
        if (stack->account->host.watched) {
            dima_watch_hide(segment + 1, bytes - sizeof(*segment));
        }
    }
    return segment;
}

/* Takes the segment at *link off its list, and frees it. */
static void dima_segment_free(const dima_stack_t *stack, dima_segment_t **link) {
    dima_account_t *account = stack->account;
    dima_segment_t *segment = *link;
    *link = segment->next;
    if (segment->whole != segment) {
        return;
    }
    size_t bytes = dima_segment_bytes(stack, segment->capacity);
    if (account->host.watched) {
        dima_watch_show(segment + 1, bytes - sizeof(*segment));
    }
    dima_spare_end(account, NULL, &segment->spare, segment->capacity);
    DIMA_POKE(account->held_bytes, account->held_bytes - segment->capacity);
    dima_account_deallocate(account, segment, bytes);
}

/* Frees the spares: all of them, or only those made for one value. */
static void dima_stack_free_spares(dima_stack_t *stack, bool only_oversize) {
    for (dima_segment_t **link = &stack->spares; *link != NULL;) {
        if (only_oversize && !(*link)->oversize) {
            link = &(*link)->next;
        } else {
            dima_segment_free(stack, link);
        }
    }
}

/* In a watched stack: a segment that goes on from `offset` in `below`, past the dead
 * bytes there, with the same room and alignment. Once the slack is used up it is
 * `below` itself, and those bytes are reused. */
static dima_segment_t *dima_segment_detour(const dima_stack_t *stack, dima_segment_t *below, size_t offset) {
    dima_segment_t *whole = below->whole;
    char *top = below->bottom + (offset - below->offset);
    size_t capacity = below->capacity - (offset - below->offset);
    dima_segment_t *detour = (dima_segment_t *)dima_size_round_up((uintptr_t)whole->dead_end, DIMA_SEGMENT_ALIGN);
    char *bottom = (char *)((uintptr_t)dima_segment_aligned_after(detour) + (uintptr_t)top % DIMA_SEGMENT_ALIGN);
    if (whole->dead_end <= top || stack->base_is_known ||
        (uintptr_t)bottom + capacity > (uintptr_t)whole + dima_segment_bytes(stack, whole->capacity)) {
        whole->dead_end = top;
        return below;
    }
    dima_watch_show(detour, sizeof(*detour));
    *detour = (dima_segment_t){.next = below, .bottom = bottom, .capacity = capacity, .offset = offset, .whole = whole};
    return detour;
}

/* Makes `segment` the current one, with the top at the stack's offset `offset`. */
static void dima_stack_enter(dima_stack_t *stack, dima_segment_t *segment, size_t offset) {
    bool watched = stack->account->host.watched;
    segment = watched ? dima_segment_detour(stack, segment, offset) : segment;
    stack->segment = segment;
    stack->bottom = segment->bottom;
    stack->end = segment->bottom + segment->capacity;
    stack->origin = (uintptr_t)segment->bottom - segment->offset;
    DIMA_POKE(stack->top, segment->bottom + (offset - segment->offset));
    stack->open_limit = watched ? 0 : (uintptr_t)stack->end;
    stack->limit = stack->open_limit;
    stack->floor = watched ? SIZE_MAX : segment->offset + (segment->next != NULL);
}

static size_t dima_capacity_after(size_t capacity) {
    return dima_size_max(DIMA_LEAST_SEGMENT, 2 * dima_size_min(capacity, DIMA_MOST_SEGMENT / 2));
}

/* The account is not yet listed. */
dima_status_t dima_stack_open_segments(dima_stack_t *stack, size_t capacity) {
    dima_segment_t *segment = dima_segment_create(stack, capacity);
    if (segment == NULL) {
        return DIMA_NO_MEMORY;
    }
    dima_stack_enter(stack, segment, 0);
    stack->base = stack->bottom;
    stack->next_capacity = dima_capacity_after(capacity);
    return DIMA_OK;
}

/* Takes the first spare that is large enough. Spares lie in the order of their
 * last use, so a repeated workload finds the same ones. */
static dima_segment_t *dima_stack_take_spare(dima_stack_t *stack, size_t needed) {
    for (dima_segment_t **link = &stack->spares; *link != NULL; link = &(*link)->next) {
        dima_segment_t *segment = *link;
        if (segment->capacity >= needed) {
            *link = segment->next;
            dima_spare_end(stack->account, &stack->swing, &segment->spare, segment->capacity);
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
    /* Doubling, not the value's size, sets the pace: many huge values in a row
     * soon share segments, and one alone inflates nothing. */
    size_t pace = dima_size_min(stack->next_capacity, dima_capacity_after(account->held_bytes));
    bool oversize = needed > pace;
    if (needed > account->limit_bytes - account->held_bytes) {
        dima_stack_free_spares(stack, false);
    } else if (oversize) {
        /* Ever larger values must not leave a trail of segments that none fits. */
        dima_stack_free_spares(stack, true);
    }
    *added = dima_segment_create(
        stack, dima_size_min(dima_size_max(needed, pace), account->limit_bytes - account->held_bytes));
    if (*added == NULL) {
        return DIMA_NO_MEMORY;
    }
    (*added)->oversize = oversize;
    stack->next_capacity = dima_capacity_after(pace);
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
    dima_review_if_due();
    return status;
}

/* Hides the bytes of a watched segment from the stack's offset `from` up to `until`. */
static void dima_segment_mark_dead(const dima_stack_t *stack, dima_segment_t *segment, size_t from, size_t until) {
    char *end = segment->bottom + (until - segment->offset);
    dima_watch_mark_dead(&stack->account->host, end - (until - from), until - from);
    segment->whole->dead_end = end > segment->whole->dead_end ? end : segment->whole->dead_end;
}

/* Keeps or frees the segments that a roll-back has just put first among the spares, lowest first. */
static void dima_stack_retire_segments(dima_stack_t *stack) {
    dima_account_t *account = stack->account;
    for (dima_segment_t **link = &stack->spares; *link != NULL && (*link)->spare.keep == DIMA_KEEP_NOT;) {
        dima_segment_t *segment = *link;
        account->returned_at = dima_system_seconds();
        if (dima_spare_keep(account, &stack->swing, &segment->spare, segment->capacity)) {
            link = &segment->next;
        } else {
            dima_swing_note_freed(account, &stack->swing, segment->capacity);
            dima_segment_free(stack, link);
            dima_reset_log_shrink(stack);
        }
    }
}

/* Lowers the top to `offset`. The segments above it become spares, or are freed. */
void dima_stack_lower_top(dima_stack_t *stack, size_t offset) {
    size_t end = dima_stack_used(stack);
    dima_segment_t *segment = stack->segment;
    dima_lock_acquire(&stack->account->lock);
    for (;;) {
        if (stack->account->host.watched) {
            dima_segment_mark_dead(stack, segment, dima_size_max(offset, segment->offset), end);
        }
        if (segment->next == NULL || offset > segment->offset) {
            break;
        }
        dima_segment_t *below = segment->next;
        end = segment->offset;
        if (segment->whole == segment) {
            segment->next = stack->spares;
            stack->spares = segment;
        } else {
            dima_watch_mark_dead(&stack->account->host, segment, sizeof(*segment));
        }
        segment = below;
    }
    dima_stack_enter(stack, segment, offset);
    dima_stack_retire_segments(stack);
    dima_lock_release(&stack->account->lock);
    dima_review_if_due();
}

/* Whether `size` bytes at `address` lie below the top. */
bool dima_stack_holds(const dima_stack_t *stack, uintptr_t address, size_t size) {
    size_t end = dima_stack_used(stack);
    for (const dima_segment_t *segment = stack->segment; segment != NULL; segment = segment->next) {
        size_t used = end - segment->offset;
        if (size <= used && address - (uintptr_t)segment->bottom <= used - size) {
            return true;
        }
        end = segment->offset;
    }
    return false;
}

void dima_stack_trim(dima_stack_t *stack) {
    dima_lock_acquire(&stack->account->lock);
    dima_stack_free_spares(stack, false);
    stack->swing = (dima_swing_t){0, 0, 0};
    dima_reset_log_shrink(stack);
    dima_lock_release(&stack->account->lock);
}

/* The caller holds the account's lock, and may be any thread. */
void dima_stack_free_idle(dima_stack_t *stack, uint32_t now) {
    for (dima_segment_t **link = &stack->spares; *link != NULL;) {
        if (dima_spare_has_expired(&(*link)->spare, now)) {
            dima_segment_free(stack, link);
        } else {
            link = &(*link)->next;
        }
    }
}

/* The account is no longer listed. */
void dima_stack_free_segments(dima_stack_t *stack) {
    dima_stack_free_spares(stack, false);
    while (stack->segment != NULL) {
        dima_segment_free(stack, &stack->segment);
    }
}

size_t dima_stack_capacity(const dima_stack_t *stack) {
    return DIMA_PEEK(stack->account->held_bytes);
}

size_t dima_stack_used(const dima_stack_t *stack) {
    return (uintptr_t)stack->top - stack->origin;
}

void *dima_stack_base(const dima_stack_t *stack) {
    if (stack->account->host.watched) {
        stack->account->stack->base_is_known = true;
    }
    return stack->grows ? stack->base : (char *)stack->origin;
}
