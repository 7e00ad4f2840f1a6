/* Arrays of any length: one head for each size class, on one account. The word
 * before an array's header holds its size. Above that, C's arrays have their class
 * and Go's the index of their Drop. */
#include "internal.h"

#define DIMA_HEAP_ALIGN 16
#define DIMA_LEAST_GROWN_SIZE 64

/* The most bytes that an array of this class holds. */
size_t dima_class_size(size_t size_class) {
    return size_class < 16 ? (size_class + 1) * 16 : (size_class % 8 + 9) << (size_class / 8 + 3);
}

/* Makes sure that the head that serves `size` exists. */
dima_status_t dima_heap_open_class(dima_heap_t *heap, size_t size) {
    dima_account_t *account = heap->account;
    if (size > DIMA_MAX_SIZE) {
        return DIMA_INVALID;
    }
    if (size > account->limit_bytes) {
        return DIMA_LIMIT;
    }
    dima_head_t **entry = &heap->by_class[dima_size_class(size)];
    dima_head_options_t options = {.type_size = dima_class_size(dima_size_class(size)), .align = DIMA_HEAP_ALIGN};
    dima_lock_acquire(&account->lock);
    if (*entry == NULL) {
        dima_head_t *head =
            dima_memory_allocate(&account->backing, sizeof(*head), __alignof__(*head), DIMA_PAGES_PLAIN);
        if (head != NULL && dima_pool_init(head, account, &options, DIMA_MODE_HEAP)) {
            head->next_size = dima_size_min(dima_size_max(2 * head->type_size, DIMA_LEAST_GROWN_SIZE), DIMA_MAX_SIZE);
            head->least_size = head->type_size > DIMA_LEAST_GROWN_SIZE ? head->type_size / 4 : 0;
            __atomic_store_n(entry, head, __ATOMIC_RELEASE);
        } else {
            dima_account_deallocate(account, head, sizeof(*head));
        }
    }
    dima_status_t status = *entry != NULL ? DIMA_OK : DIMA_NO_MEMORY;
    dima_lock_release(&account->lock);
    return status;
}

dima_status_t dima_heap_create_hosted(const dima_heap_options_t *options, const dima_host_t *host,
                                      dima_heap_t **heap_ref) {
    *heap_ref = NULL;
    dima_account_t *account = dima_account_create(options->backing, host, options->limit_bytes, sizeof(dima_heap_t));
    if (account == NULL) {
        return DIMA_NO_MEMORY;
    }
    account->name = "a heap";
    account->shared = !options->unshared;
    *heap_ref = memset(account + 1, 0, sizeof(dima_heap_t));
    (*heap_ref)->account = account;
    dima_account_enlist(account, host == NULL);
    return DIMA_OK;
}

dima_status_t dima_heap_create(const dima_heap_options_t *options, dima_heap_t **heap_ref) {
    const dima_heap_options_t defaults = {0, NULL, false};
    return dima_heap_create_hosted(options != NULL ? options : &defaults, NULL, heap_ref);
}

void dima_heap_destroy(dima_heap_t *heap) {
    if (heap != NULL) {
        dima_account_destroy(heap->account);
    }
}

void dima_heap_trim(dima_heap_t *heap) {
    dima_account_trim(heap->account);
}

DIMA_HOT uint64_t *dima_array_word(const void *array) {
    return (uint64_t *)(void *)dima_slot_of(array) - 1;
}

size_t dima_heap_array_size(const void *array) {
    return (size_t)(*dima_array_word(array) & DIMA_MAX_SIZE);
}

DIMA_HOT void dima_array_set_size(void *array, size_t size_class, size_t size) {
    *dima_array_word(array) = (uint64_t)size_class << DIMA_SIZE_BITS | size;
}

DIMA_HOT dima_head_t *dima_heap_class(const dima_heap_t *heap, size_t size_class) {
    return DIMA_LIKELY(size_class < DIMA_SIZE_CLASSES) ? __atomic_load_n(&heap->by_class[size_class], __ATOMIC_ACQUIRE)
                                                       : NULL;
}

/* An array of `size` bytes in a slot that holds `room`, with those from `kept` on
 * cleared. NULL on failure. */
__attribute__((noinline)) static char *dima_array_create(dima_heap_t *heap, size_t room, size_t size, size_t kept) {
    size_t size_class = dima_size_class(room);
    if (dima_heap_class(heap, size_class) == NULL && dima_heap_open_class(heap, room) != DIMA_OK) {
        return NULL;
    }
    dima_head_t *head = dima_heap_class(heap, size_class);
    dima_slot_t *slot = dima_slot_take(head, size);
    if (slot == NULL) {
        return NULL;
    }
    char *array = (char *)(slot + 1);
    dima_array_set_size(array, size_class, size);
    if (kept < size && !dima_slot_is_zeroed(head, slot)) {
        memset(array + kept, 0, size - kept);
    }
    dima_slot_publish(head, slot);
    return array;
}

/* An uncleared array from an unshared heap's cache, or NULL. */
DIMA_HOT void *dima_array_pop(const dima_heap_t *heap, size_t size) {
    size_t size_class = dima_size_class(size);
    dima_head_t *head = dima_heap_class(heap, size_class);
    if (DIMA_UNLIKELY(head == NULL || !dima_slot_is_ready(head))) {
        return NULL;
    }
    DIMA_UPDATE(head->cache.live_bytes, +, size);
    dima_slot_t *slot = dima_slot_pop(head);
    dima_array_set_size(slot + 1, size_class, size);
    return slot + 1;
}

void *dima_heap_allocate(dima_heap_t *heap, size_t size) {
    void *array = dima_array_pop(heap, size);
    return array != NULL ? memset(array, 0, size) : dima_array_create(heap, size, size, 0);
}

void *dima_heap_allocate_uninit(dima_heap_t *heap, size_t size) {
    void *array = dima_array_pop(heap, size);
    return DIMA_LIKELY(array != NULL) ? array : dima_array_create(heap, size, size, size);
}

DIMA_HOT dima_head_t *dima_array_head(const dima_heap_t *heap, const void *array, const char *operation) {
    dima_head_t *head = dima_heap_class(heap, (size_t)(*dima_array_word(array) >> DIMA_SIZE_BITS));
    if (DIMA_UNLIKELY(head == NULL)) {
        dima_system_abort(operation, "a heap", "wrong heap: the array is not one of its own");
    }
    return head;
}

void dima_heap_release(dima_heap_t *heap, void *array) {
    if (array != NULL) {
        dima_slot_release(dima_array_head(heap, array, "dima_heap_release"), dima_slot_of(array),
                          dima_heap_array_size(array));
    }
}

/* Changes the size of an array within its slot, and clears new bytes. */
static void dima_array_resize(dima_head_t *head, char *array, size_t size) {
    size_t old_size = dima_heap_array_size(array);
    *dima_array_word(array) += (uint64_t)size - old_size;
    dima_cache_t *cache = (head->mode & DIMA_MODE_SHARED) != 0 ? dima_cache_enter(head) : &head->cache;
    if (cache != NULL) {
        DIMA_UPDATE(cache->live_bytes, +, size - old_size);
        dima_cache_leave(cache);
    } else {
        (void)__atomic_fetch_add(&head->cache.live_bytes, size - old_size, __ATOMIC_RELAXED);
    }
    if ((head->mode & DIMA_MODE_WATCHED) != 0) {
        dima_watch_resize(array, old_size, size);
    }
    if (size > old_size) {
        memset(array + old_size, 0, size - old_size);
    }
}

void *dima_heap_reallocate(dima_heap_t *heap, void *array, size_t size) {
    if (array == NULL) {
        return dima_heap_allocate(heap, size);
    }
    dima_head_t *head = dima_array_head(heap, array, "dima_heap_reallocate");
    uint64_t header = DIMA_PEEK(dima_slot_of(array)->header);
    if (!dima_header_is_live_in(header, head->sole_header)) {
        (void)dima_slot_require(head, dima_slot_of(array), "dima_heap_reallocate");
    }
    if (dima_header_count(header) != 1) {
        dima_system_abort("dima_heap_reallocate", "a heap", "the array has other owners");
    }
    bool fits = size <= head->type_size;
    if (!fits || size < head->least_size) {
        size_t kept = dima_size_min(size, dima_heap_array_size(array));
        /* Near a limit, the room to grow further is done without. */
        char *moved = !fits && size < head->next_size ? dima_array_create(heap, head->next_size, size, kept) : NULL;
        if (moved != NULL || (moved = dima_array_create(heap, size, size, kept)) != NULL) {
            memcpy(moved, array, kept);
            dima_heap_release(heap, array);
            return moved;
        }
        if (!fits) {
            return NULL;
        }
    }
    dima_array_resize(head, array, size);
    return array;
}
