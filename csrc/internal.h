/* What the library's files, and Go's bindings, call in one another. No name here
 * starts with dima_head_: DIMA_DEFINE makes such names from the program's types. */
#ifndef DIMA_INTERNAL_H
#define DIMA_INTERNAL_H

#include "dima.h"

#ifdef _WIN32
typedef struct dima_lock_t {
    void *state; /* an SRWLOCK */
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
#define DIMA_MALLOC_ALIGN (2 * sizeof(void *))

/* The largest value or stack: 40 bits hold an array's size. */
#define DIMA_SIZE_BITS 40
#define DIMA_MAX_SIZE ((size_t)((UINT64_C(1) << (sizeof(size_t) < 8 ? 30 : DIMA_SIZE_BITS)) - 1))

/* Compiled into each caller, for the paths that run once for each value. */
#define DIMA_HOT static inline __attribute__((always_inline))
#define DIMA_STATIC_ASSERT(condition, message) __extension__ _Static_assert(condition, message)

static inline size_t dima_size_min(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline size_t dima_size_max(size_t a, size_t b) {
    return a > b ? a : b;
}

static inline size_t dima_size_round_up(size_t size, size_t align) {
    return (size + align - 1) & ~(align - 1);
}

/* system.c */

#ifdef _WIN32
/* Declares a function of kernel32 under a name of ours. <windows.h> would take
 * names such as Rectangle from header-only users. */
#ifdef __i386__
#define DIMA_WIN32(declaration, name, argument_bytes) __stdcall declaration __asm__("_" #name "@" #argument_bytes)
#else
#define DIMA_WIN32(declaration, name, argument_bytes) declaration __asm__(#name)
#endif
#endif

/* On x86 a fence costs more than the rest of an allocation. Where the kernel can
 * run one on every thread at once, a thread entering its cache needs none. */
#if defined(__linux__) && (defined(__x86_64__) || defined(__i386__))
#define DIMA_REMOTE_FENCE 1
#else
#define DIMA_REMOTE_FENCE 0
#endif

__attribute__((noreturn, cold)) void dima_system_abort(const char *operation, const char *name, const char *problem);
void dima_system_yield(void);
bool dima_system_fence_all_threads(void);
uint32_t dima_system_seconds(void);
bool dima_system_call_at_thread_exit(void (*call)(void));
void dima_lock_init(dima_lock_t *lock);
void dima_lock_destroy(dima_lock_t *lock);
void dima_lock_acquire(dima_lock_t *lock);
void dima_lock_release(dima_lock_t *lock);

/* memory.c */

/* Below this, a system call and the page faults of reuse cost more than the pages are worth. */
#define DIMA_LEAST_PURGE (32 * DIMA_KIB)

typedef enum dima_pages_t {
    DIMA_PAGES_PLAIN,
    DIMA_PAGES_ZEROED, /* only from malloc, at its own alignment */
    DIMA_PAGES_HUGE,   /* only from malloc, for memory that will be filled densely */
} dima_pages_t;

/* A backing whose `allocate` is NULL stands for malloc. */
void *dima_memory_allocate(const dima_backing_t *backing, size_t size, size_t align, dima_pages_t pages);
void dima_memory_free(const dima_backing_t *backing, void *memory, size_t size, dima_pages_t pages);

/* memset that stays a call: for a large constant size, gcc emits a slow string instruction. */
static inline void dima_memory_clear(void *memory, size_t size) {
    volatile size_t hidden = size;
    memset(memory, 0, hidden);
}

/* account.c */

typedef struct dima_table_t dima_table_t;
typedef struct dima_quarantine_t dima_quarantine_t;

/* Ties an allocator to the Go program that made it. All zeros in C's own. */
typedef struct dima_host_t {
    /* Hands Go a dying value, or the marker of a roll-back, to finish. A panic
     * discards the C frames below it, so it is the caller's last step. */
    void (*trampoline)(uintptr_t handle, void *subject);
    dima_table_t *table;
    uint32_t handle;
    bool drops;   /* values need the trampoline */
    bool watched; /* a tool or the debug pattern follows each value */
    bool fills;   /* dead memory gets that pattern */
} dima_host_t;

/* What a pool, heap or stack has in common with the others: its memory, and its
 * place in the process's list. The allocator's own struct follows it. */
struct dima_account_t {
    /* Guards all but the caches' tokens and a stack's top. Other threads take it
     * to read statistics and to free idle memory, in unshared allocators too. */
    dima_lock_t lock;
    dima_backing_t backing;
    dima_host_t host;
    const char *name;
    size_t own_bytes;
    size_t limit_bytes;
    size_t held_bytes;
    size_t spare_bytes;
    size_t spare_limit;
    size_t evacuations; /* in progress */
    size_t samples;     /* the blocks of each class that evacuations have looked at */
    uint64_t stamp;     /* in each header, or 0 if it has none of its own */
    dima_head_t *heads;
    dima_stack_t *stack;
    dima_quarantine_t *quarantine;
    dima_account_t *next;
    dima_account_t *previous;
    uint32_t returned_at; /* when memory last came back to it */
    bool shared;
    bool keeps_one;      /* spare, even when that one is over spare_limit */
    bool parks;          /* its spares follow the default policy */
    bool caches_may_pin; /* much memory, if their owners have gone idle */
} __attribute__((aligned(16)));

/* A set of small numbers, of which each has one holder. 0 is never handed out. */
typedef struct dima_numbers_t {
    uint32_t *taken; /* a bit each */
    uint32_t bound;
    uint32_t count;
} dima_numbers_t;

uint32_t dima_numbers_take(dima_numbers_t *numbers, uint32_t first_choice);
void dima_numbers_give(dima_numbers_t *numbers, uint32_t number);
dima_account_t *dima_account_create(const dima_backing_t *backing, const dima_host_t *host, size_t limit_bytes,
                                    size_t body_bytes);
void dima_account_enlist(dima_account_t *account, bool wants_stamp);
void dima_account_delist(dima_account_t *account);
void dima_account_free(dima_account_t *account);
dima_account_t *dima_accounts_lock(void);
void dima_accounts_unlock(void);

/* For bookkeeping, which no limit counts. */
static inline void *dima_account_allocate(const dima_account_t *account, size_t size) {
    return dima_memory_allocate(&account->backing, size, 8, DIMA_PAGES_PLAIN);
}

static inline void dima_account_deallocate(const dima_account_t *account, void *memory, size_t size) {
    dima_memory_free(&account->backing, memory, size, DIMA_PAGES_PLAIN);
}

static inline bool dima_account_is_on_malloc(const dima_account_t *account) {
    return account->backing.allocate == NULL;
}

/* list.c */

/* An array that threads read without a lock. Its predecessors last as long as it does. */
struct dima_list_t {
    size_t room;
    dima_list_t *previous;
    union {
        dima_block_t *block;
        dima_cache_t *cache;
    } entries[];
};

bool dima_list_make_room(const dima_account_t *account, dima_list_t **list, size_t index);
void dima_list_free(const dima_account_t *account, dima_list_t *list);

/* spare.c. The caller holds the account's lock. */

#define DIMA_IDLE_SECONDS 10

/* Why an empty block or segment is still held. */
typedef enum dima_keep_t { DIMA_KEEP_NOT, DIMA_KEEP_SPARE, DIMA_KEEP_PARKED } dima_keep_t;

typedef struct dima_spare_t {
    uint32_t since;
    uint8_t keep; /* a dima_keep_t */
} dima_spare_t;

extern uint32_t dima_review_due;

bool dima_spare_park(const dima_account_t *account, dima_swing_t *swing, dima_spare_t *spare, size_t bytes);
bool dima_spare_keep(dima_account_t *account, dima_swing_t *swing, dima_spare_t *spare, size_t bytes);
void dima_spare_end(dima_account_t *account, dima_swing_t *reuser, dima_spare_t *spare, size_t bytes);
void dima_swing_note_freed(const dima_account_t *account, dima_swing_t *swing, size_t bytes);
void dima_swing_note_created(dima_swing_t *swing, size_t bytes);
void dima_review_schedule(uint32_t since, uint32_t now);
bool dima_is_idle(uint32_t since, uint32_t now);

static inline bool dima_spare_has_expired(const dima_spare_t *spare, uint32_t now) {
    return spare->keep == DIMA_KEEP_PARKED && dima_is_idle(spare->since, now);
}

/* watch.c */

bool dima_watch_has_tool(void);
void dima_watch_hide(const void *memory, size_t size);
void dima_watch_show(const void *memory, size_t size);
void dima_watch_resize(const char *array, size_t old_size, size_t size);
void dima_watch_mark_dead(const dima_host_t *host, void *memory, size_t size);
bool dima_watch_is_untouched(const void *memory, size_t size);
void dima_watch_forget_frames(void);

/* table.c */

#define DIMA_TABLE_STRIDE 128 /* bytes from one block number to the next */
#define DIMA_REF_OFFSET_BITS 24

/* Callers hold the lock of a listed account, or the list's, so a fork never finds this one taken. */
struct dima_table_t {
    char *entries;
    dima_lock_t lock;
    uint32_t next_number;
    uint32_t closed_count;
    dima_block_t *oldest_closed;
    dima_block_t *newest_closed;
};

static inline dima_block_t *dima_table_block(const dima_table_t *table, size_t number) {
    return (dima_block_t *)(void *)(table->entries + number * DIMA_TABLE_STRIDE);
}

dima_table_t *dima_table_create(void);
dima_block_t *dima_table_take(dima_table_t *table);
void dima_table_give(dima_table_t *table, dima_block_t *block);

/* block.c. The caller holds the account's lock. */

/* A head's mode. */
#define DIMA_MODE_SHARED 1U
#define DIMA_MODE_DROP 2U
#define DIMA_MODE_ZERO 4U
#define DIMA_MODE_WATCHED 8U
#define DIMA_MODE_CLOSING 16U
#define DIMA_MODE_HOSTED 32U /* Go made it, so its tokens are Refs */
#define DIMA_MODE_HEAP 64U
#define DIMA_MODE_RED_ZONES 128U /* a tool watches the bytes after each value */

/* Slots start here, so that offset 0 can end a list. */
#define DIMA_FIRST_OFFSET 8

/* Describes a run of slots. It lives apart from them and as long as its head,
 * so it can be read after they are freed: then it is a hole, and untouched is 0. */
struct dima_block_t {
    char *base;       /* what offsets count from */
    size_t untouched; /* offset of the first slot not used since the block was empty */
    dima_head_t *head;
    uint64_t *serials;                                 /* by slot, for those with DIMA_SLOT_WEAK */
    uint64_t dead_serials __attribute__((aligned(8))); /* serials up to this one were in freed memory */
    uint32_t number;                                   /* in the table, for Go's Refs */
    uint32_t handle;                                   /* of the Go pool or heap; 0 once that is closing */
    bool shared;
    bool zeroed; /* its one slot holds zeros that nothing has touched */

    /* Go reads nothing below. */
    bool reused;     /* its number was a closed pool's */
    uint8_t rewinds; /* under this head, up to DIMA_KNOWN_REWINDS */
    bool evacuating; /* then it is on the evacuation's list, and on none of the head's */
    bool reserved;   /* then it is kept when empty, whatever the budget */
    uint8_t pages;   /* a dima_pages_t */
    uint16_t weak_lock;
    uint32_t first_free; /* offset of the latest slot to come back, or 0 */
    uint32_t used;       /* slots that are live, dying or cached */
    uint32_t capacity;
    dima_spare_t spare;
    uint64_t fresh_header; /* the stamp and index of a slot that is used for the first time */
    uint64_t last_serial;
    size_t bytes; /* 0 in a hole */
    dima_block_t *next;
    dima_block_t *previous; /* on the list of blocks with room; stale in its front */
};

static inline dima_block_t *dima_block_at(const dima_head_t *head, size_t index) {
    return __atomic_load_n(&head->blocks, __ATOMIC_ACQUIRE)->entries[index].block;
}

static inline dima_slot_t *dima_block_slot(const dima_block_t *block, size_t offset) {
    return (dima_slot_t *)(void *)(block->base + offset);
}

static inline size_t dima_block_offset(const dima_block_t *block, const dima_slot_t *slot) {
    return (uintptr_t)slot - (uintptr_t)block->base;
}

/* The block of a slot that is known to be the head's. */
static inline dima_block_t *dima_slot_block(const dima_head_t *head, const dima_slot_t *slot) {
    return dima_block_at(head, dima_header_index(DIMA_PEEK(slot->header)));
}

static inline uint64_t dima_stamp_step(const dima_head_t *head) {
    return (head->mode & DIMA_MODE_HOSTED) != 0 ? DIMA_STAMP_STEP : 0;
}

size_t dima_stride_for(const dima_head_t *head);
dima_status_t dima_block_describe(dima_head_t *head);
dima_status_t dima_block_create(dima_head_t *head, dima_block_t **created);
void dima_block_rewind(const dima_head_t *head, dima_block_t *block);
bool dima_block_made_ref(const dima_block_t *block, uint64_t ref);
void dima_block_retire(dima_head_t *head, dima_block_t *block);
void dima_block_destroy(dima_head_t *head, dima_block_t *block);
void dima_siblings_make_room(const dima_head_t *head, size_t bytes);
void dima_spares_free_all(dima_head_t *head);
void dima_spares_free_idle(dima_head_t *head, uint32_t now);
void dima_blocks_free(dima_head_t *head);
void dima_block_lock_weak(dima_block_t *block); /* needs no lock */
void dima_block_unlock_weak(dima_block_t *block);

/* search.c */

dima_block_t *dima_account_find_slot(dima_account_t *account, uintptr_t slot, uint64_t *header);
dima_block_t *dima_process_find_slot(uintptr_t slot, uint64_t *header);

/* slot.c. The caller holds the account's lock. */

/* A Ref: the stamp, the block's number, and the offset in units of 8 bytes. */
static inline uint64_t dima_block_ref(const dima_block_t *block, size_t offset, uint64_t header) {
    return (header & DIMA_STAMP_MASK) | (uint64_t)block->number << DIMA_REF_OFFSET_BITS | offset / 8;
}

static inline size_t dima_ref_offset(uint64_t ref) {
    return (size_t)(ref % (1U << DIMA_REF_OFFSET_BITS)) * 8;
}

static inline size_t dima_ref_number(uint64_t ref) {
    return (size_t)((ref & ~DIMA_STAMP_MASK) >> DIMA_REF_OFFSET_BITS);
}

DIMA_HOT uint64_t dima_slot_token(const dima_head_t *head, const dima_slot_t *slot) {
    if (DIMA_LIKELY((head->mode & DIMA_MODE_HOSTED) == 0)) {
        return (uintptr_t)slot;
    }
    const dima_block_t *block = dima_slot_block(head, slot);
    return dima_block_ref(block, dima_block_offset(block, slot), DIMA_PEEK(slot->header));
}

DIMA_HOT dima_slot_t *dima_token_slot(const dima_head_t *head, uint64_t token) {
    if (DIMA_LIKELY((head->mode & DIMA_MODE_HOSTED) == 0)) {
        return (dima_slot_t *)(uintptr_t)token;
    }
    return dima_block_slot(dima_table_block(head->account->host.table, dima_ref_number(token)), dima_ref_offset(token));
}

void dima_block_link(dima_head_t *head, dima_block_t *block);
void dima_block_unlink(dima_head_t *head, dima_block_t *block);
dima_status_t dima_slots_ensure(dima_head_t *head);
void dima_slots_take(dima_head_t *head, uint64_t *tokens, size_t count);
void dima_slots_return(dima_head_t *head, const uint64_t *tokens, size_t count);

/* quarantine.c. The caller holds the account's lock. */

#define DIMA_QUARANTINE_SLOTS 4096

/* The dead slots that a watched pool or heap keeps from reuse, oldest first. */
struct dima_quarantine_t {
    size_t oldest;
    size_t count;
    size_t bytes;
    struct {
        dima_head_t *head;
        uint64_t token;
    } ring[DIMA_QUARANTINE_SLOTS];
};

void dima_quarantine_add(dima_head_t *head, uint64_t token);
void dima_quarantine_flush(dima_account_t *account);

/* thread.c */

/* The owners of caches have numbers: Go's processors the odd ones, and threads
 * the even ones. 0 is no owner. */
typedef struct dima_thread_t {
    size_t cache_owner;
    dima_drain_t *drains; /* of shared heads, innermost first */
    uint32_t go_drain;
} dima_thread_t;

#if defined(__GLIBC__)
#define DIMA_THREAD_LOCAL __attribute__((tls_model("initial-exec"))) __thread
#else
#define DIMA_THREAD_LOCAL __thread
#endif
extern DIMA_THREAD_LOCAL dima_thread_t dima_thread;

/* Its address names this copy of the library. Another copy in the process numbers
 * its threads differently, so it goes without caches in this one's heads. */
extern const char dima_library_mark;

size_t dima_thread_cache_owner(const dima_head_t *head);

/* cache.c */

#define DIMA_USE_NONE 0U
#define DIMA_USE_INSIDE 1U /* for a few instructions, without a lock */
#define DIMA_USE_LENT 2U   /* by a goroutine to C, which uses it under the account's lock */

#define DIMA_NOTICE_STOPPED 1U /* another thread is emptying it */
#define DIMA_NOTICE_FENCE 2U   /* the owner must run its own fence */

/* Tokens below this are a dima_status_t. */
#define DIMA_LEAST_TOKEN 8

static inline size_t dima_tokens_count(const dima_tokens_t *tokens) {
    return ((uintptr_t)DIMA_PEEK(tokens->top) - (uintptr_t)tokens->bottom) / sizeof(uint64_t);
}

DIMA_HOT dima_cache_t *dima_cache_of(const dima_head_t *head, size_t owner) {
    const dima_list_t *caches = __atomic_load_n(&head->caches, __ATOMIC_ACQUIRE);
    return DIMA_LIKELY(owner < caches->room) ? __atomic_load_n(&caches->entries[owner].cache, __ATOMIC_ACQUIRE) : NULL;
}

/* The number of owners that may have a cache in the head. */
static inline size_t dima_cache_owners(const dima_head_t *head) {
    return head->caches != NULL ? head->caches->room : 0;
}

DIMA_HOT void dima_cache_leave(dima_cache_t *cache) {
    __atomic_store_n(&cache->use, DIMA_USE_NONE, __ATOMIC_RELEASE);
}

/* This thread's cache in a shared head, which it must leave; or NULL. */
DIMA_HOT dima_cache_t *dima_cache_enter(const dima_head_t *head) {
    dima_cache_t *cache = dima_cache_of(head, dima_thread.cache_owner);
    if (DIMA_UNLIKELY(cache == NULL || head->library != &dima_library_mark)) {
        return NULL;
    }
    DIMA_POKE(cache->use, DIMA_USE_INSIDE);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (DIMA_UNLIKELY(__atomic_load_n(&cache->notice, __ATOMIC_ACQUIRE) != 0)) {
        (void)__atomic_exchange_n(&cache->use, DIMA_USE_INSIDE, __ATOMIC_SEQ_CST);
        if ((__atomic_load_n(&cache->notice, __ATOMIC_SEQ_CST) & DIMA_NOTICE_STOPPED) != 0) {
            dima_cache_leave(cache);
            return NULL;
        }
    }
    return cache;
}

/* `cache` is the owner's, or NULL if it has none at hand. Both leave it. */
uint64_t dima_cache_refill(dima_head_t *head, dima_cache_t *cache, size_t owner, size_t bytes);
void dima_cache_overflow(dima_head_t *head, dima_cache_t *cache, size_t owner, size_t bytes, uint64_t token);
void dima_cache_empty(dima_head_t *head, dima_cache_t *cache); /* under the account's lock */
void dima_caches_free(dima_head_t *head);

/* reclaim.c. The caller holds the account's lock. */

extern uint32_t dima_first_notice;
void dima_account_flush_caches(dima_account_t *account);

/* review.c. The caller holds no lock. */

void dima_review(uint32_t ahead);
void dima_review_if_due(void);

/* count.c */

typedef enum dima_retain_result_t { DIMA_RETAINED, DIMA_NOT_LIVE, DIMA_OVERFLOW } dima_retain_result_t;

dima_retain_result_t dima_slot_try_retain(dima_slot_t *slot, uint64_t required_flags);
dima_block_t *dima_slot_require(const dima_head_t *head, const dima_slot_t *slot, const char *operation);
__attribute__((noreturn, cold)) void dima_slot_abort_retain(const dima_slot_t *slot, const char *operation);
__attribute__((noreturn, cold)) void dima_slot_abort_dead(uint64_t header, const char *operation, const char *name);

static inline void dima_require_head(const dima_head_t *head, const char *operation) {
    if (head == NULL) {
        dima_system_abort(operation, "a NULL head", "it was destroyed, or never created");
    }
}

/* value.c. `bytes` is an array's size, or 0 in a pool. */

dima_slot_t *dima_slot_take_slowly(dima_head_t *head, size_t bytes);
void dima_slot_give_slowly(dima_head_t *head, dima_slot_t *slot, size_t bytes);

/* Takes a slot, still marked free, for the caller to fill and publish. NULL on failure. */
DIMA_HOT dima_slot_t *dima_slot_take(dima_head_t *head, size_t bytes) {
    dima_cache_t *cache = (head->mode & DIMA_MODE_SHARED) != 0 ? dima_cache_enter(head) : &head->cache;
    if (DIMA_LIKELY(cache != NULL)) {
        if (DIMA_LIKELY(cache->ready.top != cache->ready.bottom)) {
            uint64_t token = dima_tokens_pop(&cache->ready);
            DIMA_UPDATE(cache->live_bytes, +, bytes);
            dima_cache_leave(cache);
            return dima_token_slot(head, token);
        }
        dima_cache_leave(cache);
    }
    return dima_slot_take_slowly(head, bytes);
}

/* Gives a taken slot a count of 1. From here on another thread's walk may find it. */
DIMA_HOT void dima_slot_publish(const dima_head_t *head, dima_slot_t *slot) {
    uint64_t state = (head->mode & DIMA_MODE_SHARED) != 0 ? DIMA_SLOT_SHARED + 1 : 1;
    __atomic_store_n(&slot->header, dima_header_revived(DIMA_PEEK(slot->header), state), __ATOMIC_RELEASE);
}

/* Whether a slot that has just been taken holds zeros that nothing has touched. */
static inline bool dima_slot_is_zeroed(const dima_head_t *head, const dima_slot_t *slot) {
    return head->cache_slots == 0 && dima_slot_block(head, slot)->zeroed;
}

/* Gives back a slot that is already marked free. `mode` is the head's. */
DIMA_HOT void dima_slot_give(dima_head_t *head, uint32_t mode, dima_slot_t *slot, size_t bytes) {
    if ((mode & DIMA_MODE_ZERO) != 0) {
        memset(slot + 1, 0, head->type_size);
    }
    uint64_t token = (mode & DIMA_MODE_HOSTED) != 0 ? dima_slot_token(head, slot) : (uintptr_t)slot;
    dima_cache_t *cache = (mode & DIMA_MODE_SHARED) != 0 ? dima_cache_enter(head) : &head->cache;
    if (DIMA_LIKELY(cache != NULL)) {
        dima_tokens_t *tokens = DIMA_LIKELY(cache->ready.top < cache->ready.limit) ? &cache->ready : &cache->leaving;
        bool has_room = tokens->top < tokens->limit;
        if (DIMA_LIKELY(has_room)) {
            dima_tokens_push(tokens, token);
            DIMA_UPDATE(cache->live_bytes, -, bytes);
        }
        if ((mode & DIMA_MODE_SHARED) != 0) {
            dima_cache_leave(cache);
        }
        if (DIMA_LIKELY(has_room)) {
            return;
        }
    }
    dima_slot_give_slowly(head, slot, bytes);
}

/* drop.c */

/* A head's drops nest, for speed, until they have used this much stack. Beyond it they queue. */
#define DIMA_NESTED_DROP_BYTES 4096

/* The drops of one head that are in progress on one thread. It lies on the stack of the outermost release. */
struct dima_drain_t {
    const dima_head_t *head;
    dima_drain_t *outer;
    dima_slot_t queue; /* its link leads to the first value that waits, and each header's to the next */
    dima_slot_t *tail; /* what the next value to wait goes in after */
};

/* False for NULL. */
DIMA_HOT bool dima_drain_is_near(const dima_drain_t *drain) {
    return (uintptr_t)drain - (uintptr_t)__builtin_frame_address(0) < DIMA_NESTED_DROP_BYTES;
}

/* Runs the drop of a dying value, and gives its slot back. */
DIMA_HOT void dima_drop_run(dima_head_t *head, uint32_t mode, dima_slot_t *slot) {
    head->drop(slot + 1, head->context);
    DIMA_POKE(slot->header, dima_header_freed(DIMA_PEEK(slot->header), 0));
    dima_slot_give(head, mode, slot, 0);
}

dima_drain_t *dima_drain_find(const dima_head_t *head);
void dima_drop_dying(dima_head_t *head, dima_slot_t *slot);

/* visit.c */

/* Where a walk over a head stands. Start with zeros. */
typedef struct dima_cursor_t {
    size_t block_limit;
    size_t index;
    size_t offset;
} dima_cursor_t;

dima_slot_t *dima_block_next_live(const dima_block_t *block, size_t *offset);
dima_slot_t *dima_cursor_next_live(const dima_head_t *head, dima_cursor_t *cursor);
uint64_t dima_cursor_retain_next(const dima_head_t *head, dima_cursor_t *cursor);
uint64_t dima_slot_retain_for_turn(const dima_head_t *head, dima_slot_t *slot);

/* weak.c */

uint64_t dima_slot_serial(dima_block_t *block, dima_slot_t *slot);
dima_retain_result_t dima_serial_upgrade(dima_block_t *block, size_t offset, uint64_t serial);

/* reserve.c */

dima_status_t dima_pool_reserve(dima_head_t *head, size_t n);

/* stats.c */

dima_stats_t dima_account_stats(dima_account_t *account);

/* dima.c */

bool dima_pool_init(dima_head_t *head, dima_account_t *account, const dima_head_options_t *options, uint32_t mode);
dima_status_t dima_pool_create(const dima_head_options_t *options, const dima_host_t *host, dima_head_t **head_ref);
void dima_account_trim(dima_account_t *account);
dima_head_t *dima_account_mark_all_dying(dima_account_t *account);
void dima_account_destroy(dima_account_t *account);

/* heap.c */

#define DIMA_SIZE_CLASSES 272

struct dima_heap_t {
    dima_head_t *by_class[DIMA_SIZE_CLASSES]; /* filled in as sizes are met */
    dima_account_t *account;
};

/* Classes step by 16 bytes up to 256, then by eight to each doubling. */
DIMA_HOT size_t dima_size_class(size_t size) {
    uint64_t last_byte = size - (size != 0);
    if (DIMA_LIKELY(last_byte < 256)) {
        return (size_t)last_byte / 16;
    }
    size_t shift = (size_t)(60 - __builtin_clzll(last_byte));
    return (shift - 4) * 8 + (size_t)(last_byte >> shift);
}

/* A large heap leaves the last of its limit unused. Cut into tiny blocks again and
 * again, that would strew malloc's memory with pieces too small to give back. */
static inline size_t dima_heap_least_room(const dima_account_t *account) {
    size_t share = account->limit_bytes / 1024;
    return share >= DIMA_LEAST_PURGE ? dima_size_min(share, 256 * DIMA_KIB) : 0;
}

size_t dima_class_size(size_t size_class);
dima_status_t dima_heap_create_hosted(const dima_heap_options_t *options, const dima_host_t *host,
                                      dima_heap_t **heap_ref);
dima_status_t dima_heap_open_class(dima_heap_t *heap, size_t size);

/* evacuate.c */

/* Where an evacuation stands. */
typedef struct dima_evacuation_t {
    dima_block_t *blocks;
    dima_block_t *current;
    size_t offset;
} dima_evacuation_t;

void dima_evacuation_begin(dima_heap_t *heap, size_t bytes, dima_evacuation_t *evacuation);
uint64_t dima_evacuation_retain_next(dima_heap_t *heap, dima_evacuation_t *evacuation);
void dima_evacuation_end(dima_heap_t *heap, const dima_evacuation_t *evacuation);

/* segment.c */

/* Describes a stack's memory, which follows it. */
struct dima_segment_t {
    dima_segment_t *next; /* the one below, or the next spare */
    char *bottom;
    size_t capacity;
    size_t offset; /* the stack's offset at `bottom` */
    dima_spare_t spare;
    bool oversize; /* made for one huge value */
    /* In a watched stack, a segment may be a detour inside another, past its dead bytes. */
    dima_segment_t *whole; /* itself, unless it is a detour */
    char *dead_end;        /* of a whole one: where its dead bytes end */
};
#define DIMA_SEGMENT_ALIGN 64

dima_status_t dima_stack_open_segments(dima_stack_t *stack, size_t capacity);
dima_status_t dima_stack_grow(dima_stack_t *stack, size_t needed);
void dima_stack_lower_top(dima_stack_t *stack, size_t offset);
void dima_stack_free_idle(dima_stack_t *stack, uint32_t now);
void dima_stack_free_segments(dima_stack_t *stack);
bool dima_stack_holds(const dima_stack_t *stack, uintptr_t address, size_t size);

/* reset_log.c */

/* The first entries lie right after the stack, so a full reset never needs memory. */
#define DIMA_FIRST_RESETS 8

static inline dima_reset_t *dima_first_resets(dima_stack_t *stack) {
    return (dima_reset_t *)(void *)(stack + 1);
}

bool dima_reset_log_grow(dima_stack_t *stack);
void dima_reset_log_shrink(dima_stack_t *stack);

/* stack.c */

dima_status_t dima_stack_create_hosted(const dima_stack_options_t *options, const dima_host_t *host,
                                       dima_stack_t **stack_ref);
uintptr_t dima_stack_take(dima_stack_t *stack, size_t size, size_t align, size_t lead);
void dima_record_run(dima_drop_record_t *record);
void dima_stack_empty_for_good(dima_stack_t *stack);
void dima_stack_require_idle(const dima_stack_t *stack, const char *operation);
void dima_stack_free(dima_stack_t *stack);

/* bridge.c */

size_t dima_layout_entry(size_t index);
void dima_read_stats(dima_account_t *account, dima_stats_t *stats);
uint32_t *dima_review_due_address(void);
uint32_t dima_thread_go_drain(void);
void dima_thread_set_go_drain(uint32_t handle);

#endif
