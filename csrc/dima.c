/* Creating, measuring, trimming and destroying heads. */
#include "internal.h"

#define DIMA_POOL_CACHE_BYTES DIMA_MIB
#define DIMA_MAX_CACHE_SLOTS 32768

int dima_version(void) {
    return DIMA_VERSION;
}

static bool dima_bytes_are_zero(const unsigned char *bytes, size_t size) {
    return size == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0);
}

static uint32_t dima_options_mode(const dima_head_options_t *options, const dima_host_t *host) {
    return (options->shared ? DIMA_MODE_SHARED : 0) | (dima_watch_is_wanted(host) ? DIMA_MODE_WATCHED : 0) |
           (options->drop != NULL || host->drops ? DIMA_MODE_DROP : 0) |
           (options->zero_on_release ? DIMA_MODE_ZERO : 0) |
           (options->spare_bytes == DIMA_NO_SPARE ? DIMA_MODE_NO_SPARE : 0);
}

static size_t dima_options_align(const dima_head_options_t *options) {
    size_t natural = dima_size_min(options->type_size & -options->type_size, 16);
    return dima_size_max(options->align != 0 ? options->align : natural, sizeof(dima_slot_t));
}

/* A stamp for a C head's slots: never 0, and new for a million heads. */
static uint64_t dima_head_next_stamp(void) {
    static uint32_t heads_made;
    uint32_t serial = __atomic_fetch_add(&heads_made, 1, __ATOMIC_RELAXED);
    return (uint64_t)(serial % ((1U << (64 - DIMA_STAMP_SHIFT)) - 1) + 1) << DIMA_STAMP_SHIFT;
}

/* Allocates a zeroed head, with its default value and name after it. */
static dima_head_t *dima_head_allocate_self(const dima_account_t *account, const dima_head_options_t *options) {
    bool zero_default =
        options->default_value == NULL || dima_bytes_are_zero(options->default_value, options->type_size);
    size_t room = dima_value_room(options->type_size);
    size_t default_bytes = zero_default ? dima_size_min(room, DIMA_SMALL_VALUE) : room;
    const char *name = options->name != NULL ? options->name : "an unnamed head";
    size_t name_bytes = strlen(name) + 1;
    size_t own_bytes = sizeof(dima_head_t) + default_bytes + name_bytes;

    dima_head_t *head = dima_account_allocate(account, own_bytes, _Alignof(dima_head_t));
    if (head == NULL) {
        return NULL;
    }
    memset(head, 0, own_bytes);
    char *tail = (char *)(head + 1);
    if (!zero_default) {
        memcpy(tail, options->default_value, options->type_size);
    }
    head->name = memcpy(tail + default_bytes, name, name_bytes);
    head->zero_default = zero_default;
    head->value_room = room;
    head->own_bytes = own_bytes;
    return head;
}

/* Adds a head to an account, whose lock the caller holds. The options are valid. */
dima_status_t dima_head_open(dima_account_t *account, const dima_head_options_t *options, dima_head_shape_t shape,
                             const dima_host_t *host, dima_head_t **head_ref) {
    dima_head_t *head = dima_head_allocate_self(account, options);
    if (head == NULL) {
        return DIMA_NO_MEMORY;
    }
    if (options->shared) {
        head->caches =
            dima_account_allocate(account, DIMA_CACHE_BUCKETS * sizeof(dima_cache_t *), sizeof(dima_cache_t *));
        if (head->caches == NULL) {
            dima_account_deallocate(account, head, head->own_bytes);
            return DIMA_NO_MEMORY;
        }
        memset(head->caches, 0, DIMA_CACHE_BUCKETS * sizeof(dima_cache_t *));
    }
    head->mode = dima_options_mode(options, host);
    head->stamp = host->table != NULL ? 0 : dima_head_next_stamp();
    head->stamp_step = host->table != NULL ? UINT64_C(1) << DIMA_STAMP_SHIFT : 0;
    head->type_size = options->type_size;
    head->align = dima_options_align(options);
    head->stride = dima_size_round_up(shape.prefix + sizeof(dima_slot_t) + head->value_room, head->align);
    head->least_ceiling = shape.least_ceiling;
    /* A watched Go program comes through C, where a goroutine would find another cache on each thread. */
    head->cache_slots = host->watched ? 0 : dima_size_min(shape.cache_bytes / head->stride, DIMA_MAX_CACHE_SLOTS);
    head->drop = options->drop;
    head->context = options->context;
    head->host = *host;
    dima_head_choose_shortcuts(head);
    head->account = account;
    head->budget = &account->budget;
    head->next = account->heads;
    account->heads = head;
    *head_ref = head;
    return DIMA_OK;
}

dima_status_t dima_head_create_hosted(const dima_head_options_t *options, const dima_host_t *host,
                                      dima_head_t **head_ref) {
    *head_ref = NULL;
    if (options->type_size > DIMA_MAX_SIZE || options->align > DIMA_MAX_ALIGN ||
        (options->align != 0 && !dima_align_is_valid(options->align))) {
        return DIMA_INVALID;
    }
    if (options->shared && !dima_system_has_barrier()) {
        return DIMA_UNSUPPORTED;
    }
    dima_account_t *account = dima_account_open(options->backing, options->limit_bytes);
    if (account == NULL) {
        return DIMA_NO_MEMORY;
    }
    bool keeps_spares = options->spare_bytes != DIMA_NO_SPARE;
    if (keeps_spares) {
        account->budget.limit = options->spare_bytes != 0 ? options->spare_bytes : DIMA_DEFAULT_SPARE_BYTES;
        account->budget.keeps_one = true;
    }
    dima_head_shape_t shape = {.least_ceiling = DIMA_HUGE_PAGE,
                               .cache_bytes = keeps_spares ? DIMA_POOL_CACHE_BYTES : 0};

    dima_head_t *head = NULL;
    dima_lock_acquire(&account->lock);
    dima_status_t status = dima_head_open(account, options, shape, host, &head);
    if (status == DIMA_OK && host->table != NULL) {
        /* Go lends C the address of this block's `head`, which outlives the pool. */
        status = dima_head_describe_block(head);
    }
    dima_lock_release(&account->lock);
    if (status != DIMA_OK) {
        dima_account_free_heads(account);
        dima_account_close(account);
        return status;
    }
    *head_ref = head;
    return DIMA_OK;
}

dima_status_t dima_head_create(const dima_head_options_t *options, dima_head_t **head_ref) {
    return dima_head_create_hosted(options, &(dima_host_t){.trampoline = NULL}, head_ref);
}

dima_head_t *dima_init_head(const void *default_value, size_t type_size) {
    dima_head_t *head = NULL;
    (void)dima_head_create(&(dima_head_options_t){.default_value = default_value, .type_size = type_size}, &head);
    return head;
}

/* Returns to their blocks the free slots that are kept aside for reuse. */
void dima_head_settle(dima_head_t *head) {
    if (dima_head_is_shared(head)) {
        dima_account_reclaim(head->account);
    } else {
        dima_head_return_recent(head);
    }
}

size_t dima_get_active_capacity(const dima_head_t *head) {
    if (head == NULL) {
        return 0;
    }
    dima_head_settle((dima_head_t *)(uintptr_t)head); /* no head is a const object */
    size_t capacity = 0;
    dima_lock_acquire(&head->account->lock);
    for (size_t index = 0; index < head->block_count; index++) {
        const dima_block_t *block = head->blocks[index];
        if (block->memory != NULL && (block->used > 0 || block->spare_cost == 0)) {
            capacity += block->capacity;
        }
    }
    dima_lock_release(&head->account->lock);
    return capacity;
}

size_t dima_get_used_count(const dima_head_t *head) {
    if (head == NULL) {
        return 0;
    }
    return dima_head_is_shared(head) ? dima_account_stats(head->account).live : head->used - (head->recent != NULL);
}

dima_stats_t dima_head_stats(dima_head_t *head) {
    if (head == NULL) {
        return (dima_stats_t){0, 0, 0, 0};
    }
    if (!dima_head_is_shared(head)) {
        dima_head_return_recent(head);
    }
    return dima_account_stats(head->account);
}

/* Frees the empty blocks of all the account's heads. */
void dima_account_trim(dima_account_t *account) {
    dima_lock_acquire(&account->lock);
    for (dima_head_t *head = account->heads; head != NULL; head = head->next) {
        dima_head_free_spares(head);
        for (size_t index = 0; index < head->block_count; index++) {
            head->blocks[index]->spare_cost = head->blocks[index]->bytes;
        }
    }
    dima_lock_release(&account->lock);
    dima_account_flush_backing(account);
}

void dima_head_trim(dima_head_t *head) {
    dima_head_require(head, "dima_head_trim");
    dima_head_settle(head);
    dima_account_trim(head->account);
}

/* Begins to close a head: every live value is dying, and nothing is allocated or
 * released any more. The caller then runs the drops. */
void dima_head_doom(dima_head_t *head) {
    dima_head_return_recent(head);
    head->mode |= DIMA_MODE_CLOSING;
    dima_head_choose_shortcuts(head);
    for (size_t index = 0; index < head->described; index++) {
        head->blocks[index]->owner = 0;
    }
    dima_cursor_t cursor = {0, 0, 0};
    for (dima_slot_t *slot; (slot = dima_cursor_next_live(head, &cursor)) != NULL;) {
        DIMA_POKE(slot->header, (DIMA_PEEK(slot->header) & DIMA_TAG_MASK) | DIMA_SLOT_DYING);
    }
}

static void dima_head_drop_all(dima_head_t *head) {
    dima_head_doom(head);
    for (size_t index = 0; index < head->block_count; index++) {
        const dima_block_t *block = head->blocks[index];
        for (size_t offset = DIMA_FIRST_OFFSET; offset < block->untouched; offset += head->stride) {
            dima_slot_t *slot = dima_block_slot(block, offset);
            if ((DIMA_PEEK(slot->header) & DIMA_SLOT_DYING) != 0) {
                head->drop(slot + 1, head->context);
            }
        }
    }
}

void dima_account_free_heads(dima_account_t *account) {
    dima_lock_acquire(&account->lock);
    while (account->heads != NULL) {
        dima_head_t *head = account->heads;
        account->heads = head->next;
        dima_head_free_caches(head);
        dima_head_free_blocks(head);
        dima_account_deallocate(account, head, head->own_bytes);
    }
    dima_lock_release(&account->lock);
}

/* Frees a pool's head without running any drop. */
void dima_head_free(dima_head_t *head) {
    dima_account_t *account = head->account;
    dima_account_free_heads(account);
    dima_account_close(account);
}

void dima_destroy_head(dima_head_t **head_ref) {
    dima_head_t *head = *head_ref;
    if (head == NULL) {
        return;
    }
    if (head->host.trampoline != NULL) {
        dima_system_abort("dima_destroy_head", head->name, "Go owns this head: call Close there");
    }
    if ((head->mode & DIMA_MODE_CLOSING) != 0 || dima_head_is_dropping(head)) {
        dima_system_abort("dima_destroy_head", head->name, "called from inside the head's own drop");
    }
    if (head->drop != NULL) {
        dima_head_drop_all(head);
    }
    *head_ref = NULL;
    dima_head_free(head);
}
