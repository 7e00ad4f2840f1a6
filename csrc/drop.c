/* Runs heads' drops on the releasing thread, in bounded stack. */
#include "internal.h"

/* The head's drain on this thread, or NULL if none of its drops is running here. */
dima_drain_t *dima_drain_find(const dima_head_t *head) {
    if ((head->mode & DIMA_MODE_SHARED) == 0) {
        return head->drain;
    }
    dima_drain_t *drain = dima_thread.drains;
    while (drain != NULL && drain->head != head) {
        drain = drain->outer;
    }
    return drain;
}

/* Queueing needs no memory. A value goes in after its elder siblings, and ahead
 * of those that were waiting before its parent's drop began. */
static void dima_drain_push(dima_drain_t *drain, dima_slot_t *slot) {
    uint64_t header = DIMA_PEEK(slot->header), before = DIMA_PEEK(drain->tail->header);
    uint64_t link = dima_header_queue_link(header) | dima_block_offset(dima_slot_block(drain->head, slot), slot);
    DIMA_POKE(slot->header, dima_header_with_queue_link(header, dima_header_queue_link(before)));
    DIMA_POKE(drain->tail->header, dima_header_with_queue_link(before, link));
    drain->tail = slot;
}

/* NULL if no value waits. */
static dima_slot_t *dima_drain_pop(dima_drain_t *drain) {
    uint64_t link = drain->queue.header;
    if (link == 0) {
        return NULL;
    }
    dima_slot_t *slot = dima_block_slot(dima_block_at(drain->head, dima_header_index(link)), dima_header_count(link));
    uint64_t header = DIMA_PEEK(slot->header);
    drain->queue.header = dima_header_queue_link(header);
    drain->tail = &drain->queue;
    DIMA_POKE(slot->header, dima_header_with_queue_link(header, dima_header_with(link, 0)));
    return slot;
}

__attribute__((noinline)) static void dima_drain_run(dima_head_t *head, dima_slot_t *slot) {
    dima_drain_t **current = (head->mode & DIMA_MODE_SHARED) != 0 ? &dima_thread.drains : &head->drain;
    dima_drain_t drain = {.head = head, .outer = *current};
    drain.tail = &drain.queue;
    *current = &drain;
    for (; slot != NULL; slot = dima_drain_pop(&drain)) {
        dima_drop_run(head, head->mode, slot);
    }
    *current = drain.outer;
}

/* Runs the drop of a dying value, now or before the outermost release returns,
 * and gives its slot back. */
void dima_drop_dying(dima_head_t *head, dima_slot_t *slot) {
    if (head->drop == NULL) {
        head->account->host.trampoline(head->account->host.handle, slot);
        return;
    }
    dima_drain_t *drain = dima_drain_find(head);
    if (drain == NULL) {
        dima_drain_run(head, slot);
    } else if (dima_drain_is_near(drain)) {
        dima_drop_run(head, head->mode, slot);
    } else {
        dima_drain_push(drain, slot);
    }
}
