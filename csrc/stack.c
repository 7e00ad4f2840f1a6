/* Stacks: creation, markers, roll-backs and drop records. */
#include "internal.h"

/* The first cuts lie right after the stack, so a full reset never needs memory. */
#define DIMA_FIRST_CUTS 8
#define DIMA_STACK_BYTES (sizeof(dima_stack_t) + DIMA_FIRST_CUTS * sizeof(dima_cut_t))

static dima_cut_t *dima_stack_first_cuts(dima_stack_t *stack) {
    return (dima_cut_t *)(void *)(stack + 1);
}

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
    dima_account_t *account = dima_account_open(options->backing, options->limit_bytes);
    if (account == NULL) {
        return DIMA_NO_MEMORY;
    }
    dima_stack_t *stack = dima_account_allocate(account, DIMA_STACK_BYTES, sizeof(uint64_t));
    if (stack == NULL) {
        dima_account_close(account);
        return DIMA_NO_MEMORY;
    }
    *stack = (dima_stack_t){
        .id = __atomic_add_fetch(&stacks_made, 1, __ATOMIC_RELAXED),
        .cuts = dima_stack_first_cuts(stack),
        .cut_room = DIMA_FIRST_CUTS,
        .grows = options->grow,
        .watched = dima_watch_is_wanted(host),
        .account = account,
        .host = *host,
    };
    dima_status_t status = dima_stack_open_segments(stack, options->capacity);
    if (status != DIMA_OK) {
        dima_stack_free(stack);
        return status;
    }
    *stack_ref = stack;
    return DIMA_OK;
}

dima_status_t dima_stack_create_with(const dima_stack_options_t *options, dima_stack_t **stack_ref) {
    return dima_stack_create_hosted(options, &(dima_host_t){.trampoline = NULL}, stack_ref);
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

static char *dima_stack_bump_in_segment(dima_stack_t *stack, size_t size, size_t align, size_t lead) {
    return dima_stack_bump(stack, (uintptr_t)stack->bottom + stack->segment->capacity, size, align, lead);
}

/* dima_stack_bump that may grow the stack, which is not rolling back. */
dima_status_t dima_stack_take(dima_stack_t *stack, size_t size, size_t align, size_t lead, char **taken) {
    if (size > DIMA_MAX_SIZE || align > DIMA_MAX_SIZE) {
        return DIMA_INVALID;
    }
    *taken = dima_stack_bump_in_segment(stack, size, align, lead);
    if (*taken == NULL) {
        if (!stack->grows) {
            return DIMA_FULL;
        }
        size_t most_before = align <= DIMA_SEGMENT_ALIGN ? dima_size_round_up(lead, align) : align;
        dima_status_t status = dima_stack_grow(stack, most_before + size);
        if (status != DIMA_OK) {
            return status;
        }
        *taken = dima_stack_bump_in_segment(stack, size, align, lead);
    }
    if (stack->watched) {
        dima_watch_show(*taken - lead, lead + size);
    }
    return DIMA_OK;
}

char *dima_stack_bump_slowly(dima_stack_t *stack, size_t size, size_t align, size_t lead) {
    if (!dima_align_is_valid(align)) {
        dima_system_abort("dima_stack_alloc", "a stack", "bad alignment: it must be a power of two");
    }
    dima_stack_require_idle(stack, "dima_stack_alloc");
    char *value = NULL;
    (void)dima_stack_take(stack, size, align, lead, &value);
    return value;
}

/* A marker is good unless a reset since its epoch went below it. */
static inline bool dima_stack_accepts(const dima_stack_t *stack, const dima_marker_t *marker) {
    if (marker->stack_id != stack->id || marker->offset > stack->highest_marker) {
        return false;
    }
    for (size_t count = stack->cut_count; count > 0 && stack->cuts[count - 1].epoch > marker->epoch; count--) {
        if (stack->cuts[count - 1].offset < marker->offset) {
            return false;
        }
    }
    return true;
}

static inline bool dima_stack_has_room_for_cut(const dima_stack_t *stack, size_t offset) {
    return stack->cut_count < stack->cut_room || stack->cuts[stack->cut_count - 1].offset >= offset;
}

static void dima_stack_free_cuts(dima_stack_t *stack) {
    if (stack->cuts != dima_stack_first_cuts(stack)) {
        dima_account_deallocate(stack->account, stack->cuts, stack->cut_room * sizeof(dima_cut_t));
    }
}

/* False when memory runs out. */
bool dima_stack_grow_cuts(dima_stack_t *stack) {
    dima_cut_t *cuts = dima_account_allocate(stack->account, 2 * stack->cut_room * sizeof(*cuts), sizeof(uint64_t));
    if (cuts == NULL) {
        return false;
    }
    memcpy(cuts, stack->cuts, stack->cut_count * sizeof(*cuts));
    dima_stack_free_cuts(stack);
    stack->cuts = cuts;
    stack->cut_room *= 2;
    return true;
}

/* Lowers the top, and voids the markers above it. */
static inline void dima_stack_rewind(dima_stack_t *stack, size_t offset) {
    if (offset < stack->highest_marker) {
        while (stack->cut_count > 0 && stack->cuts[stack->cut_count - 1].offset >= offset) {
            stack->cut_count--;
        }
        stack->cuts[stack->cut_count++] = (dima_cut_t){++stack->epoch, offset};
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
    if (stack->host.trampoline != NULL && (stack->drops != marker->drops || stack->watched)) {
        stack->host.trampoline(stack->host.handle, marker);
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
        !(dima_stack_has_room_for_cut(stack, marker.offset) || dima_stack_grow_cuts(stack))) {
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
    dima_stack_free_segments(stack);
    dima_stack_free_cuts(stack);
    dima_account_deallocate(account, stack, DIMA_STACK_BYTES);
    dima_account_close(account);
}

void dima_stack_destroy(dima_stack_t *stack) {
    if (stack == NULL) {
        return;
    }
    if (stack->host.trampoline != NULL) {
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
extern dima_marker_t dima_stack_marker(dima_stack_t *stack);
