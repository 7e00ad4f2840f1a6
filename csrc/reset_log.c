/* The memory of a stack's log of resets, which says which markers are void. */
#include "internal.h"

static void dima_reset_log_move(dima_stack_t *stack, dima_reset_t *log, size_t room) {
    memcpy(log, stack->reset_log, stack->reset_count * sizeof(*log));
    if (stack->reset_log != dima_first_resets(stack)) {
        dima_account_deallocate(stack->account, stack->reset_log, stack->reset_room * sizeof(*log));
    }
    stack->reset_log = log;
    stack->reset_room = room;
}

/* False when memory runs out. */
bool dima_reset_log_grow(dima_stack_t *stack) {
    dima_reset_t *log = dima_account_allocate(stack->account, 2 * stack->reset_room * sizeof(*log));
    if (log != NULL) {
        dima_reset_log_move(stack, log, 2 * stack->reset_room);
    }
    return log != NULL;
}

/* Frees a grown log that is short again. It leaves room for one more entry, which an open scope counts on. */
void dima_reset_log_shrink(dima_stack_t *stack) {
    if (stack->reset_room > DIMA_FIRST_RESETS && stack->reset_count < DIMA_FIRST_RESETS) {
        dima_reset_log_move(stack, dima_first_resets(stack), DIMA_FIRST_RESETS);
    }
}
