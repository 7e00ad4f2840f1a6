/* Arrays of any length: one shared head for each size class, on one account.
 * The word before an array's header holds its size; Go uses the bits above 40. */
#include "internal.h"

#define DIMA_HEAP_ALIGN 16
#define DIMA_HEAP_CACHE_BYTES (256 * DIMA_KIB)
#define DIMA_HEAP_LEAST_CEILING (64 * DIMA_KIB)
#define DIMA_EVEN_CLASSES 16 /* steps of 16, up to 256; then 8 steps to each doubling */

/* Stores the size of the class that serves `size`, and returns its number. */
static size_t dima_size_class(size_t size, size_t *class_size) {
    size_t last_byte = dima_size_max(size, 1) - 1;
    if (last_byte < (size_t)DIMA_EVEN_CLASSES * DIMA_HEAP_ALIGN) {
        *class_size = (last_byte | (DIMA_HEAP_ALIGN - 1)) + 1;
        return last_byte / DIMA_HEAP_ALIGN;
    }
    size_t shift = (size_t)(60 - __builtin_clzll(last_byte));
    size_t step = last_byte >> shift; /* 8 to 15 */
    *class_size = (step + 1) << shift;
    return DIMA_EVEN_CLASSES + (shift - 5) * 8 + (step - 8);
}

static size_t dima_size_step(size_t size) {
    return size <= DIMA_FINE_SIZES ? (size + 15) / 16 : DIMA_FINE_SIZES / 16 + (size + 127) / 128;
}

static dima_head_t *dima_heap_find_class(const dima_heap_t *heap, size_t size) {
    if (DIMA_LIKELY(size <= DIMA_COARSE_SIZES)) {
        return __atomic_load_n(&heap->by_step[dima_size_step(size)], __ATOMIC_ACQUIRE);
    }
    size_t class_size;
    return size <= DIMA_MAX_SIZE
               ? __atomic_load_n(&heap->by_class[dima_size_class(size, &class_size)], __ATOMIC_ACQUIRE)
               : NULL;
}

/* Finds or creates the head that serves `size`. */
dima_status_t dima_heap_open_class(dima_heap_t *heap, size_t size, dima_head_t **head_ref) {
    dima_account_t *account = heap->account;
    if (size > DIMA_MAX_SIZE) {
        return DIMA_INVALID;
    }
    if (size > account->limit_bytes) {
        return DIMA_LIMIT;
    }
    dima_head_options_t options = {.name = "a heap", .align = DIMA_HEAP_ALIGN, .shared = true};
    size_t number = dima_size_class(size, &options.type_size);
    /* Memory moves between classes a block at a time, so a small limit needs small blocks. */
    dima_head_shape_t shape = {
        .prefix = sizeof(uint64_t),
        .least_ceiling = dima_size_min(DIMA_HEAP_LEAST_CEILING, account->limit_bytes / 256),
        .cache_bytes = DIMA_HEAP_CACHE_BYTES,
    };
    dima_status_t status = DIMA_OK;
    dima_lock_acquire(&account->lock);
    *head_ref = heap->by_class[number];
    if (*head_ref == NULL) {
        status = dima_head_open(account, &options, shape, &heap->host, head_ref);
        __atomic_store_n(&heap->by_class[number], *head_ref, __ATOMIC_RELEASE);
    }
    if (size <= DIMA_COARSE_SIZES) {
        __atomic_store_n(&heap->by_step[dima_size_step(size)], *head_ref, __ATOMIC_RELEASE);
    }
    dima_lock_release(&account->lock);
    return status;
}

dima_status_t dima_heap_create_hosted(const dima_heap_options_t *options, const dima_host_t *host,
                                      dima_heap_t **heap_ref) {
    *heap_ref = NULL;
    if (!dima_system_has_barrier()) {
        return DIMA_UNSUPPORTED;
    }
    dima_account_t *account = dima_account_open(options->backing, options->limit_bytes);
    if (account == NULL) {
        return DIMA_NO_MEMORY;
    }
    dima_heap_t *heap = dima_account_allocate(account, sizeof(*heap), _Alignof(dima_heap_t));
    if (heap == NULL) {
        dima_account_close(account);
        return DIMA_NO_MEMORY;
    }
    memset(heap, 0, sizeof(*heap));
    heap->account = account;
    heap->host = *host;
    account->budget.limit = DIMA_DEFAULT_SPARE_BYTES;
    *heap_ref = heap;
    return DIMA_OK;
}

dima_status_t dima_heap_create(const dima_heap_options_t *options, dima_heap_t **heap_ref) {
    const dima_heap_options_t defaults = {0, NULL};
    return dima_heap_create_hosted(options != NULL ? options : &defaults, &(dima_host_t){.trampoline = NULL}, heap_ref);
}

/* dima_head_doom for every class. Returns the first of their heads. */
dima_head_t *dima_heap_doom(dima_heap_t *heap) {
    for (dima_head_t *head = heap->account->heads; head != NULL; head = head->next) {
        dima_head_doom(head);
    }
    return heap->account->heads;
}

void dima_heap_destroy(dima_heap_t *heap) {
    if (heap != NULL) {
        dima_account_t *account = heap->account;
        dima_account_free_heads(account);
        dima_account_deallocate(account, heap, sizeof(*heap));
        dima_account_close(account);
    }
}

static uint64_t *dima_array_size_word(const void *array) {
    return (uint64_t *)(void *)dima_slot_of(array) - 1;
}

void *dima_heap_allocate(dima_heap_t *heap, size_t size) {
    dima_head_t *head = dima_heap_find_class(heap, size);
    dima_slot_t *slot = NULL;
    if ((head == NULL && dima_heap_open_class(heap, size, &head) != DIMA_OK) ||
        dima_slot_take(head, size, &slot) != DIMA_OK) {
        return NULL;
    }
    *dima_array_size_word(slot + 1) = size;
    dima_slot_publish(head, slot);
    return memset(slot + 1, 0, size);
}

size_t dima_heap_array_size(const void *array) {
    return (size_t)(*dima_array_size_word(array) & DIMA_MAX_SIZE);
}

void dima_heap_release(dima_heap_t *heap, void *array) {
    if (array == NULL) {
        return;
    }
    size_t size = dima_heap_array_size(array);
    dima_head_t *head = dima_heap_find_class(heap, size);
    if (head == NULL) {
        dima_system_abort("dima_heap_release", "a heap", "wrong heap: the array is not one of its own");
    }
    dima_slot_release(head, dima_slot_of(array), size, "dima_heap_release");
}

void dima_heap_trim(dima_heap_t *heap) {
    dima_account_reclaim(heap->account);
    dima_account_trim(heap->account);
}

dima_stats_t dima_heap_stats(dima_heap_t *heap) {
    return dima_account_stats(heap->account);
}
