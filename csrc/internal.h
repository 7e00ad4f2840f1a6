/* What the library's files, and Go's bindings, call in one another. */
#ifndef DIMA_INTERNAL_H
#define DIMA_INTERNAL_H

#include "dima.h"

#ifdef _WIN32
typedef struct dima_lock_t {
    void *state; /* an SRWLOCK, without <windows.h> */
} dima_lock_t;
#define DIMA_LOCK_INIT \
    { NULL }
#else
#include <pthread.h>
typedef pthread_mutex_t dima_lock_t;
#define DIMA_LOCK_INIT PTHREAD_MUTEX_INITIALIZER
#endif

#define DIMA_KIB ((size_t)1024)
#define DIMA_MIB (1024 * DIMA_KIB)
#define DIMA_HUGE_PAGE (2 * DIMA_MIB)
#define DIMA_DEFAULT_SPARE_BYTES (4 * DIMA_MIB)

/* The largest value or stack: 40 bits hold an array's size. */
#define DIMA_MAX_SIZE ((size_t)(sizeof(size_t) < 8 ? (UINT64_C(1) << 30) - 1 : (UINT64_C(1) << 40) - 1))

static inline size_t dima_size_min(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline size_t dima_size_max(size_t a, size_t b) {
    return a > b ? a : b;
}

static inline size_t dima_size_round_up(size_t size, size_t align) {
    return (size + align - 1) & ~(align - 1);
}

/* The bytes that a slot sets aside for a value. */
static inline size_t dima_value_room(size_t size) {
    return dima_size_round_up(dima_size_max(size, 1), 8);
}

/* system.c */

extern const dima_backing_t dima_system_backing;
void dima_system_trim(void);
void dima_system_yield(void);
bool dima_system_has_barrier(void);
void dima_system_barrier(void);
__attribute__((noreturn, cold)) void dima_system_abort(const char *operation, const char *name, const char *problem);
void dima_lock_init(dima_lock_t *lock);
void dima_lock_destroy(dima_lock_t *lock);
void dima_lock_acquire(dima_lock_t *lock);
void dima_lock_release(dima_lock_t *lock);

/* On x86 a fence costs more than the rest of an allocation. Where the kernel can
 * run one on every thread at once, a thread entering its cache needs none. */
#if defined(__linux__) && (defined(__x86_64__) || defined(__i386__))
#define DIMA_REMOTE_FENCE 1
#else
#define DIMA_REMOTE_FENCE 0
#endif

/* watch.c */

bool dima_watch_is_wanted(const dima_host_t *host);
void dima_watch_hide(const void *memory, size_t size);
void dima_watch_show(const void *memory, size_t size);
void dima_watch_bury(const dima_host_t *host, void *memory, size_t size);
void dima_watch_forget_frames(void);

/* account.c */

/* The memory of one head, heap or stack, and its entry in the process's list. */
struct dima_account_t {
    dima_spare_budget_t budget;
    size_t limit_bytes;
    size_t held_bytes;
    dima_backing_t backing;
    dima_head_t *heads;
    dima_stack_t *stack;
    dima_account_t *next;
    dima_account_t *previous;
    /* Guards what other threads read: which blocks and segments exist, and all
     * of a shared head's lists. */
    dima_lock_t lock;
    dima_lock_t reclaim_lock; /* taken before `lock` */
};

dima_account_t *dima_account_open(const dima_backing_t *backing, size_t limit_bytes);
void dima_account_close(dima_account_t *account);
void *dima_account_allocate(const dima_account_t *account, size_t size, size_t align);
void dima_account_deallocate(const dima_account_t *account, void *memory, size_t size);
void dima_account_flush_backing(const dima_account_t *account);
dima_stats_t dima_account_stats(dima_account_t *account);
dima_account_t *dima_accounts_lock(void);
void dima_accounts_unlock(void);

/* table.c */

#define DIMA_TABLE_STRIDE 128 /* bytes from one block number to the next */

#define DIMA_REF_OFFSET_BITS 24

/* Callers hold an account's lock, so a fork never finds this one taken. */
struct dima_table_t {
    dima_lock_t lock;
    char *entries;
    uint32_t next_number;
    uint32_t closed_count;
    dima_block_t *oldest_closed;
    dima_block_t *newest_closed;
};

static inline dima_block_t *dima_table_block(const dima_table_t *table, size_t number) {
    return (dima_block_t *)(void *)(table->entries + number * DIMA_TABLE_STRIDE);
}

dima_table_t *dima_table_create(void);
dima_block_t *dima_table_blocks(const dima_table_t *table);
dima_block_t *dima_table_take(dima_table_t *table);
void dima_table_give(dima_table_t *table, dima_block_t *block);

/* block.c. The caller holds the account's lock, except where noted. */

static inline bool dima_header_is_live(uint64_t header) {
    return (header & (DIMA_SLOT_DYING | DIMA_SLOT_FREE)) == 0 && (header & DIMA_COUNT_MASK) != 0;
}

static inline bool dima_head_is_shared(const dima_head_t *head) {
    return (head->mode & DIMA_MODE_SHARED) != 0;
}

static inline void dima_head_require(const dima_head_t *head, const char *operation) {
    if (head == NULL) {
        dima_system_abort(operation, "a NULL head", "it was destroyed, or never created");
    }
}

/* A shared head's lists change only under the lock, so its callers have it. */
static inline void dima_head_lock_unless_shared(const dima_head_t *head) {
    if (!dima_head_is_shared(head)) {
        dima_lock_acquire(&head->account->lock);
    }
}

static inline void dima_head_unlock_unless_shared(const dima_head_t *head) {
    if (!dima_head_is_shared(head)) {
        dima_lock_release(&head->account->lock);
    }
}

/* 2^20 over the golden ratio: stamps that leap by it stay far from earlier ones. */
#define DIMA_REWIND_LEAP 0x9e377

/* An empty block hands out slots in address order again, under a new stamp. */
static inline void dima_block_rewind(const dima_head_t *head, dima_block_t *block) {
    block->first_free = 0;
    block->untouched = DIMA_FIRST_OFFSET;
    block->fresh_header += head->stamp_step * DIMA_REWIND_LEAP;
}

/* False if the budget has no room for the block. */
static inline bool dima_head_keep_spare(dima_head_t *head, dima_block_t *block) {
    dima_spare_budget_t *budget = head->budget;
    if (block->spare_cost != 0 && budget->bytes + block->spare_cost > budget->limit &&
        !(budget->keeps_one && budget->bytes == 0)) {
        return false;
    }
    budget->bytes += block->spare_cost;
    block->next = head->spares;
    head->spares = block;
    return true;
}

static inline dima_block_t *dima_head_pop_spare(dima_head_t *head) {
    dima_block_t *block = head->spares;
    head->spares = block->next;
    head->budget->bytes -= block->spare_cost;
    return block;
}

dima_status_t dima_head_describe_block(dima_head_t *head);
dima_status_t dima_create_block(dima_head_t *head, dima_block_t **created);
void dima_block_destroy(dima_head_t *head, dima_block_t *block);
void dima_head_free_spares(dima_head_t *head);
void dima_head_free_siblings_spares(const dima_head_t *head);
void dima_head_free_blocks(dima_head_t *head);
void dima_block_discard(dima_head_t *head, dima_block_t *block); /* locks, unless the head is shared */
void dima_block_lock_weak(dima_block_t *block);                  /* needs no lock */
void dima_block_unlock_weak(dima_block_t *block);

/* search.c */

dima_block_t *dima_head_find_slot(dima_head_t *head, uintptr_t slot, uint64_t *header);
dima_block_t *dima_process_find_slot(uintptr_t slot, uint64_t *header);

/* slot.c */

typedef enum dima_retain_result_t { DIMA_RETAINED, DIMA_NOT_LIVE, DIMA_OVERFLOW } dima_retain_result_t;

dima_status_t dima_head_fill_front(dima_head_t *head);
void dima_head_return_recent(dima_head_t *head);
dima_retain_result_t dima_slot_try_retain(dima_slot_t *slot, uint64_t required_flags);
__attribute__((noreturn, cold)) void dima_slot_abort_retain(const dima_slot_t *slot, const char *operation);
__attribute__((noreturn, cold)) void dima_slot_abort_dead(uint64_t header, const char *operation, const char *name);

static inline void dima_head_push_front(dima_head_t *head, dima_block_t *block) {
    block->next = head->front;
    if (block->next != NULL) {
        block->next->previous = block;
    }
    head->front = block;
}

/* Whether a slot lies in the block at `index`. It reads nothing that changes while that block has a live value. */
static inline bool dima_head_has_slot(const dima_head_t *head, size_t index, const dima_slot_t *slot) {
    return index < DIMA_PEEK(head->block_count) &&
           (uintptr_t)slot - (uintptr_t)head->blocks[index]->memory < head->blocks[index]->bytes;
}

/* The block of a live slot. Aborts if the slot is not this head's. */
static inline dima_block_t *dima_head_block_of(const dima_head_t *head, const dima_slot_t *slot, uint64_t header,
                                               const char *operation) {
    if (DIMA_UNLIKELY(!dima_head_has_slot(head, dima_header_index(header), slot))) {
        dima_system_abort(operation, head->name, "wrong head: the value is not one of its own");
    }
    return head->blocks[dima_header_index(header)];
}

/* cache.c */

#define DIMA_CACHE_BUCKET_BITS 7
#define DIMA_CACHE_BUCKETS (1U << DIMA_CACHE_BUCKET_BITS)

/* Free slots of a shared head that one thread, or one of Go's processors, uses
 * without a lock. It never changes owner, and lasts as long as the head. */
struct dima_cache_t {
    uintptr_t owner;
    dima_cache_t *next;                     /* in its bucket */
    char apart[64 - 2 * sizeof(uintptr_t)]; /* other threads read the above as they search */
    uint32_t busy;                          /* set by the owner, around each use */
    uint32_t stopped;                       /* set by a thread that wants to empty it */
    size_t count;
    size_t limit;
    uint64_t *tokens;
    size_t live_bytes; /* allocated less released; only the sum over the head means anything */

    /* Go reads nothing below. */
    dima_cache_t *older;
    size_t room;
    bool overflowed; /* the last visit to the head gave slots back */
};

/* A thread's address is hashed. A processor's number, being small, is not. */
static inline size_t dima_cache_bucket(uintptr_t owner) {
    return (size_t)(owner + (((owner >> 12) * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - DIMA_CACHE_BUCKET_BITS))) %
           DIMA_CACHE_BUCKETS;
}

static inline dima_cache_t *dima_cache_find(const dima_head_t *head, uintptr_t owner) {
    dima_cache_t *cache = __atomic_load_n(&head->caches[dima_cache_bucket(owner)], __ATOMIC_ACQUIRE);
    while (cache != NULL && DIMA_UNLIKELY(cache->owner != owner)) {
        cache = cache->next;
    }
    return cache;
}

static inline void dima_cache_leave(dima_cache_t *cache) {
    __atomic_store_n(&cache->busy, 0, __ATOMIC_RELEASE);
}

/* The owner's cache, which it must leave, or NULL if it has none or may not use it now. */
static inline dima_cache_t *dima_cache_enter(const dima_head_t *head, uintptr_t owner) {
    dima_cache_t *cache = dima_cache_find(head, owner);
    if (DIMA_UNLIKELY(cache == NULL || __atomic_load_n(&cache->busy, __ATOMIC_ACQUIRE) != 0)) {
        return NULL;
    }
#if DIMA_REMOTE_FENCE
    DIMA_POKE(cache->busy, 1);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
#else
    /* A store would do, but qemu lets arm64's next load pass one. */
    (void)__atomic_exchange_n(&cache->busy, 1, __ATOMIC_SEQ_CST);
#endif
    if (DIMA_UNLIKELY(__atomic_load_n(&cache->stopped, __ATOMIC_SEQ_CST) != 0)) {
        dima_cache_leave(cache);
        return NULL;
    }
    return cache;
}

/* A cache holds a free slot as its address or, in Go's heads, as the Ref of its
 * next value, which saves Go working that out. */
static inline uint64_t dima_slot_token(const dima_head_t *head, const dima_block_t *block, const dima_slot_t *slot) {
    if (head->host.table == NULL) {
        return (uintptr_t)slot;
    }
    return (DIMA_PEEK(slot->header) & DIMA_STAMP_MASK) | (uint64_t)block->number << DIMA_REF_OFFSET_BITS |
           dima_block_offset(block, slot) / 8;
}

static inline dima_slot_t *dima_token_slot(const dima_head_t *head, uint64_t token) {
    if (head->host.table == NULL) {
        return (dima_slot_t *)(uintptr_t)token;
    }
    size_t number = (size_t)((token & ~DIMA_STAMP_MASK) >> DIMA_REF_OFFSET_BITS);
    return dima_block_slot(dima_table_block(head->host.table, number),
                           (size_t)(token % (1U << DIMA_REF_OFFSET_BITS)) * 8);
}

static inline uint64_t dima_cache_pop(dima_cache_t *cache, size_t bytes) {
    size_t count = cache->count - 1;
    uint64_t token = cache->tokens[count];
    DIMA_POKE(cache->count, count);
    DIMA_UPDATE(cache->live_bytes, +, bytes);
    return token;
}

static inline void dima_cache_push(dima_cache_t *cache, uint64_t token, size_t bytes) {
    size_t count = cache->count;
    cache->tokens[count] = token;
    __atomic_store_n(&cache->count, count + 1, __ATOMIC_RELEASE); /* a fork may copy the cache at any moment */
    DIMA_UPDATE(cache->live_bytes, -, bytes);
}

/* The newest of a head's caches; `older` leads to the rest. */
static inline dima_cache_t *dima_head_caches(const dima_head_t *head) {
    return __atomic_load_n(&head->newest_cache, __ATOMIC_ACQUIRE);
}

/* `cache` is what dima_cache_enter returned for `owner`; both leave it. */
dima_status_t dima_cache_refill(dima_head_t *head, dima_cache_t *cache, uintptr_t owner, size_t bytes,
                                dima_slot_t **taken);
void dima_cache_overflow(dima_head_t *head, dima_cache_t *cache, uintptr_t owner, size_t bytes, uint64_t token);
void dima_account_reclaim(dima_account_t *account);
void dima_head_free_caches(dima_head_t *head);

/* value.c. `bytes` is the value's size, for the statistics and the tools. */

/* Gives a taken slot a count of 1. From here on another thread's walk may find it. */
static inline void dima_slot_publish(const dima_head_t *head, dima_slot_t *slot) {
    uint64_t state = dima_head_is_shared(head) ? DIMA_SLOT_SHARED + 1 : 1;
    __atomic_store_n(&slot->header, DIMA_PEEK(slot->header) - DIMA_SLOT_FREE + state, __ATOMIC_RELEASE);
}

dima_status_t dima_slot_take(dima_head_t *head, size_t bytes, dima_slot_t **taken);
void dima_slot_give(dima_head_t *head, dima_block_t *block, dima_slot_t *slot, size_t bytes);
void dima_slot_release(dima_head_t *head, dima_slot_t *slot, size_t bytes, const char *operation);
void dima_head_choose_shortcuts(dima_head_t *head);
bool dima_head_is_dropping(const dima_head_t *head);

/* dima.c */

/* What a pool and a heap's size class do differently. */
typedef struct dima_head_shape_t {
    size_t prefix;        /* bytes before each header */
    size_t least_ceiling; /* in bytes, for a block */
    size_t cache_bytes;   /* the most that one thread keeps */
} dima_head_shape_t;

dima_status_t dima_head_open(dima_account_t *account, const dima_head_options_t *options, dima_head_shape_t shape,
                             const dima_host_t *host, dima_head_t **head_ref);
dima_status_t dima_head_create_hosted(const dima_head_options_t *options, const dima_host_t *host,
                                      dima_head_t **head_ref);
void dima_head_settle(dima_head_t *head);
void dima_head_doom(dima_head_t *head);
void dima_head_free(dima_head_t *head);
void dima_account_free_heads(dima_account_t *account);
void dima_account_trim(dima_account_t *account);

/* reserve.c */

dima_status_t dima_head_reserve(dima_head_t *head, size_t n);

/* visit.c */

/* Where a walk over a head stands. Start with zeros. */
typedef struct dima_cursor_t {
    size_t block_limit;
    size_t index;
    size_t offset;
} dima_cursor_t;

dima_slot_t *dima_cursor_next_live(const dima_head_t *head, dima_cursor_t *cursor);
dima_retain_result_t dima_cursor_retain_next(const dima_head_t *head, dima_cursor_t *cursor, dima_slot_t **next);

/* weak.c */

uint64_t dima_slot_serial(dima_head_t *head, dima_block_t *block, dima_slot_t *slot);
dima_retain_result_t dima_serial_upgrade(dima_block_t *block, size_t offset, uint64_t serial);

/* heap.c */

#define DIMA_FINE_SIZES 1024               /* up to here, sizes are looked up in steps of 16 */
#define DIMA_COARSE_SIZES (128 * DIMA_KIB) /* and up to here in steps of 128 */
#define DIMA_SIZE_STEPS (DIMA_FINE_SIZES / 16 + DIMA_COARSE_SIZES / 128 + 1)
#define DIMA_SIZE_CLASSES 272

struct dima_heap_t {
    dima_head_t *by_step[DIMA_SIZE_STEPS]; /* filled in as sizes are met */

    /* Go reads nothing below. */
    dima_head_t *by_class[DIMA_SIZE_CLASSES];
    dima_account_t *account;
    dima_host_t host;
};

dima_status_t dima_heap_create_hosted(const dima_heap_options_t *options, const dima_host_t *host,
                                      dima_heap_t **heap_ref);
dima_status_t dima_heap_open_class(dima_heap_t *heap, size_t size, dima_head_t **head_ref);
dima_head_t *dima_heap_doom(dima_heap_t *heap);

/* segment.c */

/* A stack's memory; its bytes follow at DIMA_SEGMENT_ALIGN. */
struct dima_segment_t {
    dima_segment_t *next; /* the one below, or the next spare */
    size_t capacity;
    size_t offset; /* the stack's offset at its first byte */
    bool oversize; /* made for one huge value */
};
#define DIMA_SEGMENT_ALIGN 64

static inline char *dima_segment_bottom(const dima_segment_t *segment) {
    return (char *)((uintptr_t)segment + DIMA_SEGMENT_ALIGN);
}

dima_status_t dima_stack_open_segments(dima_stack_t *stack, size_t capacity);
dima_status_t dima_stack_grow(dima_stack_t *stack, size_t needed);
void dima_stack_lower_top(dima_stack_t *stack, size_t offset);
void dima_stack_free_segments(dima_stack_t *stack);
bool dima_stack_holds(const dima_stack_t *stack, uintptr_t address, size_t size);

/* stack.c */

dima_status_t dima_stack_create_hosted(const dima_stack_options_t *options, const dima_host_t *host,
                                       dima_stack_t **stack_ref);
dima_status_t dima_stack_take(dima_stack_t *stack, size_t size, size_t align, size_t lead, char **taken);
bool dima_stack_grow_cuts(dima_stack_t *stack);
void dima_record_run(dima_drop_record_t *record);
void dima_stack_empty_for_good(dima_stack_t *stack);
void dima_stack_require_idle(const dima_stack_t *stack, const char *operation);
void dima_stack_free(dima_stack_t *stack);

/* bridge.c */

size_t dima_layout_entry(size_t index);
void dima_head_read_stats(dima_head_t *head, dima_stats_t *stats);
void dima_heap_read_stats(dima_heap_t *heap, dima_stats_t *stats);
void dima_process_read_stats(dima_stats_t *stats);

#endif
