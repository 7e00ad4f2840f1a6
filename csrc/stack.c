/* Stacks: creation, markers, roll-backs and drop records. */
#include "internal.h"

dima_status_t dima_stack_create_hosted(const dima_stack_options_t *options, const dima_host_t *host,
                                       dima_stack_t **stack_ref) {
    static uint64_t stacks_made __attribute__((aligned(8)));
    *stack_ref = NULL;
    if (options->capacity > DIMA_MAX_SIZE) {
        return DIMA_INVALID;
    }
    if (options->limit_bytes != 0 && options->capacity > options->limit_bytes) {
        return DIMA_LIMIT;
    }
    dima_account_t *account = dima_account_create(options->backing, host, options->limit_bytes,
                                                  sizeof(dima_stack_t) + DIMA_FIRST_RESETS * sizeof(dima_reset_t));
    if (account == NULL) {
        return DIMA_NO_MEMORY;
    }
    if (options->backing != NULL) { /* nothing is parked, so segments stay until a trim */
        account->spare_limit = SIZE_MAX;
    }
    dima_stack_t *stack = (dima_stack_t *)(void *)(account + 1);
    dima_memory_clear(stack, sizeof(*stack));
    stack->id = __atomic_add_fetch(&stacks_made, 1, __ATOMIC_RELAXED);
    stack->reset_log = dima_first_resets(stack);
    stack->reset_room = DIMA_FIRST_RESETS;
    stack->grows = options->grow;
    stack->account = account;
    account->stack = stack;
    if (dima_stack_open_segments(stack, options->capacity) != DIMA_OK) {
        dima_account_free(account);
        return DIMA_NO_MEMORY;
    }
    dima_account_enlist(account, false);
    *stack_ref = stack;
    return DIMA_OK;
}

dima_status_t dima_stack_create_with(const dima_stack_options_t *options, dima_stack_t **stack_ref) {
    return dima_stack_create_hosted(options, NULL, stack_ref);
}

dima_stack_t *dima_stack_create(size_t capacity) {
    dima_stack_t *stack = NULL;
    (void)dima_stack_create_with(&(dima_stack_options_t){.capacity = capacity}, &stack);
    return stack;
}

void dima_stack_require_idle(const dima_stack_t *stack, const char *operation) {
    if (stack->rolling_back) {
        dima_system_abort(operation, "a stack", "called from a drop, while the stack rolls back");
    }
}

/* dima_stack_bump that may grow the stack, which is not rolling back. Returns the
 * address, or below DIMA_LEAST_TOKEN a status. */
uintptr_t dima_stack_take(dima_stack_t *stack, size_t size, size_t align, size_t lead) {
    if (size > DIMA_MAX_SIZE || align > DIMA_MAX_SIZE) {
        return DIMA_INVALID;
    }
    char *value = dima_stack_bump(stack, (uintptr_t)stack->end, size, align, lead);
    if (value == NULL) {
        size_t most_before = align <= DIMA_SEGMENT_ALIGN ? dima_size_round_up(lead, align) : align;
        dima_status_t status = stack->grows ? dima_stack_grow(stack, most_before + size) : DIMA_FULL;
        if (status != DIMA_OK) {
            return status;
        }
        value = dima_stack_bump(stack, (uintptr_t)stack->end, size, align, lead);
    }
    if (stack->account->host.watched) {
        dima_watch_show(value - lead, lead + size);
    }
    return (uintptr_t)value;
}

char *dima_stack_bump_slowly(dima_stack_t *stack, size_t size, size_t align, size_t lead) {
    if (!dima_align_is_valid(align)) {
        dima_system_abort("dima_stack_alloc", "a stack", "bad alignment: it must be a power of two");
    }
    dima_stack_require_idle(stack, "dima_stack_alloc");
    uintptr_t address = dima_stack_take(stack, size, align, lead);
    return address >= DIMA_LEAST_TOKEN ? (char *)address : NULL;
}

/* A marker is good unless a reset since its epoch went below it. */
static inline bool dima_stack_accepts(const dima_stack_t *stack, const dima_marker_t *marker) {
    if (marker->stack_id != stack->id || marker->offset > stack->highest_marker) {
        return false;
    }
    for (size_t count = stack->reset_count; count > 0 && stack->reset_log[count - 1].epoch > marker->epoch; count--) {
        if (stack->reset_log[count - 1].offset < marker->offset) {
            return false;
        }
    }
    return true;
}

static inline bool dima_reset_log_has_room(const dima_stack_t *stack, size_t offset) {
    return stack->reset_count < stack->reset_room || stack->reset_log[stack->reset_count - 1].offset >= offset;
}

/* Lowers the top, and voids the markers above it. */
static inline void dima_stack_rewind(dima_stack_t *stack, size_t offset) {
    if (offset < stack->highest_marker) {
        while (stack->reset_count > 0 && stack->reset_log[stack->reset_count - 1].offset >= offset) {
            stack->reset_count--;
        }
        stack->reset_log[stack->reset_count++] = (dima_reset_t){++stack->epoch, offset};
        stack->highest_marker = offset;
    }
    if (DIMA_LIKELY(offset >= stack->floor)) {
        DIMA_POKE(stack->top, (char *)(stack->origin + offset));
    } else {
        dima_stack_lower_top(stack, offset);
    }
}

/* Runs the drop of a record that C pushed. */
void dima_record_run(dima_drop_record_t *record) {
    record->action.drop(record + 1);
}

static inline dima_drop_record_t *dima_stack_pop_record(dima_stack_t *stack) {
    dima_drop_record_t *record = stack->drops;
    stack->drops = (dima_drop_record_t *)(uintptr_t)record->previous;
    return record;
}

static inline void dima_stack_roll_back(dima_stack_t *stack, dima_marker_t *marker) {
    const dima_host_t *host = &stack->account->host;
    if (host->trampoline != NULL && (stack->drops != marker->drops || host->watched)) {
        host->trampoline(host->handle, marker);
        return;
    }
    if (stack->drops != marker->drops) {
        stack->rolling_back = true;
        stack->limit = 0;
        while (stack->drops != marker->drops) {
            dima_record_run(dima_stack_pop_record(stack));
        }
        stack->limit = stack->open_limit;
        stack->rolling_back = false;
    }
    dima_stack_rewind(stack, marker->offset);
}

bool dima_stack_reset_to_marker(dima_stack_t *stack, dima_marker_t marker) {
    if (stack->rolling_back || !dima_stack_accepts(stack, &marker) ||
        !(dima_reset_log_has_room(stack, marker.offset) || dima_reset_log_grow(stack))) {
        return false;
    }
    dima_stack_roll_back(stack, &marker);
    return true;
}

void dima_stack_reset(dima_stack_t *stack) {
    dima_stack_require_idle(stack, "dima_stack_reset");
    dima_stack_roll_back(stack, &(dima_marker_t){.offset = 0});
}

/* Drops everything and refuses more, but leaves the memory readable: the drops
 * of a double-ended stack's other chunk may still look at it. */
void dima_stack_empty_for_good(dima_stack_t *stack) {
    stack->rolling_back = true;
    stack->limit = 0;
    while (stack->drops != NULL) {
        dima_record_run(dima_stack_pop_record(stack));
    }
}

/* Frees a stack without running any drop. */
void dima_stack_free(dima_stack_t *stack) {
    dima_account_t *account = stack->account;
    dima_account_delist(account);
    dima_stack_free_segments(stack);
    stack->reset_count = 0;
    dima_reset_log_shrink(stack);
    dima_account_free(account);
}

void dima_stack_destroy(dima_stack_t *stack) {
    if (stack == NULL) {
        return;
    }
    if (stack->account->host.trampoline != NULL) {
        dima_system_abort("dima_stack_destroy", "a stack", "Go owns this stack: call Close there");
    }
    if (stack->is_chunk) {
        dima_system_abort("dima_stack_destroy", "a stack", "it is one chunk: destroy the double-ended stack");
    }
    dima_stack_require_idle(stack, "dima_stack_destroy");
    dima_stack_empty_for_good(stack);
    dima_stack_free(stack);
}

/* The exported twins of the inline functions. */
extern void *dima_stack_alloc(dima_stack_t *stack, size_t size, size_t align, dima_drop_fn drop);
extern void *dima_stack_alloc_uninit(dima_stack_t *stack, size_t size, size_t align);
extern dima_marker_t dima_stack_marker(dima_stack_t *stack);
