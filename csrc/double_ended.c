/* A pair of stacks, so that temporary data can go while resident data stays. */
#include "internal.h"

struct dima_double_ended_t {
    dima_stack_t *temp;
    dima_stack_t *resident;
};

dima_status_t dima_double_ended_create_with(const dima_stack_options_t *options, dima_double_ended_t **pair_ref) {
    *pair_ref = NULL;
    if (options->limit_bytes != 0 && options->limit_bytes < dima_size_max(options->capacity, 2)) {
        return DIMA_LIMIT;
    }
    dima_stack_options_t half = *options;
    half.capacity /= 2;
    half.limit_bytes /= 2;

    dima_double_ended_t chunks = {NULL, NULL};
    dima_status_t status = dima_stack_create_with(&half, &chunks.temp);
    if (status == DIMA_OK) {
        status = dima_stack_create_with(&half, &chunks.resident);
    }
    if (status == DIMA_OK) {
        *pair_ref = dima_account_allocate(chunks.temp->account, sizeof(chunks));
    }
    if (*pair_ref == NULL) {
        dima_stack_destroy(chunks.temp);
        dima_stack_destroy(chunks.resident);
        return status != DIMA_OK ? status : DIMA_NO_MEMORY;
    }
    chunks.temp->is_chunk = true;
    chunks.resident->is_chunk = true;
    **pair_ref = chunks;
    return DIMA_OK;
}

dima_double_ended_t *dima_double_ended_create(size_t capacity) {
    dima_double_ended_t *pair = NULL;
    (void)dima_double_ended_create_with(&(dima_stack_options_t){.capacity = capacity}, &pair);
    return pair;
}

dima_stack_t *dima_double_ended_chunk(dima_double_ended_t *pair, dima_chunk_type_t type) {
    if (type != DIMA_TEMP_DATA && type != DIMA_RESIDENT_DATA) {
        dima_system_abort("dima_double_ended_chunk", "a double-ended stack", "unknown chunk type");
    }
    return type == DIMA_TEMP_DATA ? pair->temp : pair->resident;
}

void dima_double_ended_destroy(dima_double_ended_t *pair) {
    if (pair == NULL) {
        return;
    }
    dima_double_ended_t chunks = *pair;
    dima_stack_require_idle(chunks.temp, "dima_double_ended_destroy");
    dima_stack_require_idle(chunks.resident, "dima_double_ended_destroy");
    dima_stack_empty_for_good(chunks.temp);
    dima_stack_empty_for_good(chunks.resident);
    dima_account_deallocate(chunks.temp->account, pair, sizeof(*pair));
    dima_stack_free(chunks.temp);
    dima_stack_free(chunks.resident);
}
