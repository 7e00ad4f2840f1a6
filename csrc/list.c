/* Growing arrays that other threads may be reading. */
#include "internal.h"

#define DIMA_LIST_LEAST_ROOM 6

static size_t dima_list_bytes(size_t room) {
    return sizeof(dima_list_t) + room * sizeof(((dima_list_t *)NULL)->entries[0]);
}

/* Makes `index` an entry of *list, which may be NULL. New entries are NULL. False when memory runs out. */
bool dima_list_make_room(const dima_account_t *account, dima_list_t **list, size_t index) {
    dima_list_t *old = *list;
    if (old != NULL && index < old->room) {
        return true;
    }
    size_t room = dima_size_max(DIMA_LIST_LEAST_ROOM, 2 * index);
    dima_list_t *grown = dima_account_allocate(account, dima_list_bytes(room));
    if (grown == NULL) {
        return false;
    }
    memset(grown, 0, dima_list_bytes(room));
    if (old != NULL) {
        memcpy(grown, old, dima_list_bytes(old->room));
    }
    grown->room = room;
    grown->previous = old;
    __atomic_store_n(list, grown, __ATOMIC_RELEASE);
    return true;
}

void dima_list_free(const dima_account_t *account, dima_list_t *list) {
    while (list != NULL) {
        dima_list_t *previous = list->previous;
        dima_account_deallocate(account, list, dima_list_bytes(list->room));
        list = previous;
    }
}
