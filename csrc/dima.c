/* Creating, trimming and destroying heads. */
#include "internal.h"

/* The slots that one cache may keep, in bytes. */
#define DIMA_POOL_CACHE_BYTES DIMA_MIB
#define DIMA_CLASS_CACHE_BYTES (256 * DIMA_KIB)
#define DIMA_LEAST_CACHE_BYTES (4 * DIMA_KIB)
#define DIMA_MAX_CACHE_SLOTS 32768

int dima_version(void) {
    return DIMA_VERSION;
}

static bool dima_bytes_are_zero(const unsigned char *bytes, size_t size) {
    return size == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0);
}

/* The bytes that a slot sets aside for a value. */
static size_t dima_value_room(size_t size) {
    return dima_size_round_up(dima_size_max(size, 1), 8);
}

static uint32_t dima_options_mode(const dima_head_options_t *options, const dima_account_t *account) {
    const dima_host_t *host = &account->host;
    bool has_red_zones = host->watched && dima_watch_has_tool();
    return (account->shared ? DIMA_MODE_SHARED : 0) | (options->drop != NULL || host->drops ? DIMA_MODE_DROP : 0) |
           (options->zero_on_release ? DIMA_MODE_ZERO : 0) | (host->watched ? DIMA_MODE_WATCHED : 0) |
           (has_red_zones ? DIMA_MODE_RED_ZONES : 0) | (host->table != NULL ? DIMA_MODE_HOSTED : 0);
}

static size_t dima_options_align(const dima_head_options_t *options) {
    size_t natural = dima_size_min(options->type_size & -options->type_size, 16);
    return dima_size_max(options->align != 0 ? options->align : natural, sizeof(dima_slot_t));
}

/* A head that must see each slot come and go has no cache. */
static size_t dima_choose_cache_bytes(const dima_head_t *head) {
    size_t spare_limit = head->account->spare_limit;
    if ((head->mode & DIMA_MODE_WATCHED) != 0 || spare_limit == 0) {
        return 0;
    }
    size_t most = (head->mode & DIMA_MODE_HEAP) != 0 ? DIMA_CLASS_CACHE_BYTES : DIMA_POOL_CACHE_BYTES;
    return dima_size_min(most, dima_size_max(spare_limit, DIMA_LEAST_CACHE_BYTES));
}

/* Sets up a head with a zero default, and adds it to a listed account, whose lock
 * the caller holds. The options are valid. False when memory runs out. */
bool dima_pool_init(dima_head_t *head, dima_account_t *account, const dima_head_options_t *options, uint32_t mode) {
    dima_memory_clear(head, sizeof(*head));
    if (account->shared && !dima_list_make_room(account, &head->caches, 0)) {
        return false;
    }
    head->account = account;
    head->library = &dima_library_mark;
    head->mode = mode | dima_options_mode(options, account);
    head->sole_header = account->stamp != 0 ? account->stamp + 1 : DIMA_NO_HEADER;
    head->type_size = options->type_size;
    head->value_room = dima_value_room(options->type_size);
    head->align = (uint32_t)dima_options_align(options);
    head->stride = dima_stride_for(head);
    head->cache_slots = (uint16_t)dima_size_min(dima_choose_cache_bytes(head) / head->stride, DIMA_MAX_CACHE_SLOTS);
    head->sparse_below = SIZE_MAX;
    head->zero_default = true;
    head->drop = options->drop;
    head->context = options->context;
    head->next = account->heads;
    account->heads = head;
    return true;
}

/* An account whose body has room for a head, and holds its default value and its name. */
static dima_account_t *dima_pool_create_account(const dima_head_options_t *options, const dima_host_t *host,
                                                bool zero_default) {
    size_t room = dima_value_room(options->type_size);
    size_t default_bytes = zero_default ? dima_size_min(room, DIMA_SMALL_VALUE) : room;
    const char *name = options->name != NULL ? options->name : "an unnamed head";
    size_t name_bytes = strlen(name) + 1;
    dima_account_t *account = dima_account_create(options->backing, host, options->limit_bytes,
                                                  sizeof(dima_head_t) + default_bytes + name_bytes);
    if (account == NULL) {
        return NULL;
    }
    char *default_value = (char *)(account + 1) + sizeof(dima_head_t);
    dima_memory_clear(default_value, default_bytes);
    if (!zero_default) {
        memcpy(default_value, options->default_value, options->type_size);
    }
    account->name = memcpy(default_value + default_bytes, name, name_bytes);
    account->shared = options->shared;
    account->keeps_one = options->spare_bytes != DIMA_NO_SPARE;
    if (options->spare_bytes != 0) {
        account->spare_limit = account->keeps_one ? options->spare_bytes : 0;
        account->parks = false;
    }
    return account;
}

dima_status_t dima_pool_create(const dima_head_options_t *options, const dima_host_t *host, dima_head_t **head_ref) {
    *head_ref = NULL;
    if (options->type_size > DIMA_MAX_SIZE || options->align > DIMA_MAX_ALIGN ||
        (options->align != 0 && !dima_align_is_valid(options->align))) {
        return DIMA_INVALID;
    }
    bool zero_default =
        options->default_value == NULL || dima_bytes_are_zero(options->default_value, options->type_size);
    dima_account_t *account = dima_pool_create_account(options, host, zero_default);
    if (account == NULL) {
        return DIMA_NO_MEMORY;
    }
    dima_account_enlist(account, host == NULL);
    dima_head_t *head = (dima_head_t *)(void *)(account + 1);
    dima_lock_acquire(&account->lock);
    dima_status_t status = dima_pool_init(head, account, options, 0) ? DIMA_OK : DIMA_NO_MEMORY;
    head->zero_default = zero_default;
    if (status == DIMA_OK && host != NULL) {
        /* Go lends C the address of this block's `head`, which outlives the pool. */
        status = dima_block_describe(head);
    }
    dima_lock_release(&account->lock);
    if (status != DIMA_OK) {
        dima_account_destroy(account);
        return status;
    }
    *head_ref = head;
    return DIMA_OK;
}

dima_status_t dima_head_create(const dima_head_options_t *options, dima_head_t **head_ref) {
    return dima_pool_create(options, NULL, head_ref);
}

dima_head_t *dima_init_head(const void *default_value, size_t type_size) {
    dima_head_t *head = NULL;
    (void)dima_head_create(&(dima_head_options_t){.default_value = default_value, .type_size = type_size}, &head);
    return head;
}

/* Frees the empty blocks of all the account's heads, and ends a reservation. */
void dima_account_trim(dima_account_t *account) {
    dima_lock_acquire(&account->lock);
    dima_account_flush_caches(account);
    for (dima_head_t *head = account->heads; head != NULL; head = head->next) {
        dima_spares_free_all(head);
        for (size_t index = 0; (head->mode & DIMA_MODE_HEAP) == 0 && index < head->block_count; index++) {
            dima_block_at(head, index)->reserved = false;
        }
    }
    dima_lock_release(&account->lock);
}

void dima_head_trim(dima_head_t *head) {
    dima_require_head(head, "dima_head_trim");
    dima_account_trim(head->account);
}

/* Begins to close a pool or heap: every live value is dying, and nothing is allocated
 * or released any more. Returns the first head, for the caller to run the drops. */
dima_head_t *dima_account_mark_all_dying(dima_account_t *account) {
    dima_lock_acquire(&account->lock);
    account->caches_may_pin = false;
    for (dima_head_t *head = account->heads; head != NULL; head = head->next) {
        /* No other thread is using the head, so its caches need not be stopped. */
        for (size_t owner = 0; owner < dima_cache_owners(head); owner++) {
            if (dima_cache_of(head, owner) != NULL) {
                dima_cache_empty(head, dima_cache_of(head, owner));
            }
        }
        dima_cache_empty(head, &head->cache);
        head->mode |= DIMA_MODE_CLOSING;
        head->sole_header = DIMA_NO_HEADER;
        for (size_t index = 0; index < head->descriptor_count; index++) {
            dima_block_at(head, index)->handle = 0;
        }
        dima_cursor_t cursor = {0, 0, 0};
        for (dima_slot_t *slot; (slot = dima_cursor_next_live(head, &cursor)) != NULL;) {
            DIMA_POKE(slot->header, dima_header_with(DIMA_PEEK(slot->header), DIMA_SLOT_DYING));
        }
    }
    dima_lock_release(&account->lock);
    return account->heads;
}

static void dima_pool_drop_all(dima_head_t *head) {
    (void)dima_account_mark_all_dying(head->account);
    for (size_t index = 0; index < head->descriptor_count; index++) {
        const dima_block_t *block = dima_block_at(head, index);
        for (size_t offset = DIMA_FIRST_OFFSET; offset < DIMA_PEEK(block->untouched); offset += head->stride) {
            dima_slot_t *slot = dima_block_slot(block, offset);
            if ((DIMA_PEEK(slot->header) & DIMA_SLOT_DYING) != 0) {
                head->drop(slot + 1, head->context);
            }
        }
    }
}

/* Frees a pool or heap without running any drop. */
void dima_account_destroy(dima_account_t *account) {
    dima_account_delist(account);
    while (account->heads != NULL) {
        dima_head_t *head = account->heads;
        account->heads = head->next;
        dima_caches_free(head);
        dima_blocks_free(head);
        dima_account_deallocate(account, (head->mode & DIMA_MODE_HEAP) != 0 ? head : NULL, sizeof(*head));
    }
    dima_account_deallocate(account, account->quarantine, sizeof(dima_quarantine_t));
    dima_account_free(account);
}

void dima_destroy_head(dima_head_t **head_ref) {
    dima_head_t *head = *head_ref;
    if (head == NULL) {
        return;
    }
    dima_account_t *account = head->account;
    if ((head->mode & DIMA_MODE_HOSTED) != 0) {
        dima_system_abort("dima_destroy_head", account->name, "Go owns this head: call Close there");
    }
    if ((head->mode & DIMA_MODE_CLOSING) != 0 || dima_drain_find(head) != NULL) {
        dima_system_abort("dima_destroy_head", account->name, "called from inside the head's own drop");
    }
    if (head->drop != NULL) {
        dima_pool_drop_all(head);
    }
    *head_ref = NULL;
    dima_account_destroy(account);
}
