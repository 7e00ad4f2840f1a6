/* The model of counted values: two heads, whose values may own others, and a heap. */
#include "model.h"

enum { HEADS = 2, MOST_SIZE = 520 };

typedef struct source_t {
    dima_head_t *head; /* one of these two, once it is open */
    dima_heap_t *heap;
    dima_head_options_t options; /* a heap has only the limit */
    unsigned char default_byte;
    bool closing;
} source_t;

typedef struct entry_t entry_t;
struct entry_t {
    unsigned char *value; /* NULL: the entry is unused */
    source_t *source;
    size_t size;
    size_t serial; /* its low byte fills the value */
    size_t held;   /* references that the program owns */
    size_t count;  /* those, and other values'; 0: dying */
    entry_t *child;
};

typedef struct watcher_t {
    dima_weak_t weak;
    entry_t *entry;
    const source_t *source;
    size_t serial;
} watcher_t;

static source_t sources[HEADS + 1];
static entry_t entries[128];
static watcher_t watchers[8];
static size_t serials;

#define FOR_EACH_ENTRY(entry) for (entry_t * (entry) = entries; (entry) < entries + LENGTH(entries); (entry)++)

static bool source_is_heap(const source_t *source) {
    return source == &sources[HEADS];
}

static bool source_is_open(const source_t *source) {
    return source->head != NULL || source->heap != NULL;
}

static dima_stats_t source_stats(const source_t *source) {
    return source->heap != NULL ? dima_heap_stats(source->heap) : dima_head_stats(source->head);
}

static entry_t *entry_of(const void *value) {
    FOR_EACH_ENTRY(entry) {
        if (entry->value == value) {
            return entry;
        }
    }
    return NULL;
}

static void entry_check(const entry_t *entry) {
    CHECK(all_bytes_are(entry->value, entry->size, (unsigned char)entry->serial));
}

static void entry_release(entry_t *entry) {
    source_t *source = entry->source;
    void *value = entry->value;
    if (!source->closing && --entry->count == 0 && source->options.drop == NULL) {
        entry->value = NULL;
    }
    if (source->heap != NULL) {
        dima_heap_release(source->heap, value);
    } else {
        dima_release(&source->head, value);
    }
}

static void entry_drop(void *value, void *context) {
    entry_t *entry = entry_of(value);
    CHECK(entry != NULL && entry->source == context && (entry->count == 0 || entry->source->closing));
    entry_check(entry);
    if (entry->child != NULL) {
        entry_release(entry->child);
    }
    entry->value = NULL;
}

static void source_open(source_t *source, program_t *program) {
    static const size_t sizes[] = {0, 1, 8, 24, 32, 60, 129, MOST_SIZE}, aligns[] = {0, 0, 8, 256};
    static const size_t limits[] = {0, 0, 3000, 30000}, spares[] = {0, 1, 2000, DIMA_NO_SPARE};
    *source = (source_t){.options = {.limit_bytes = PROGRAM_PICK(program, limits), .context = source}};
    dima_head_options_t *options = &source->options;
    dima_status_t status;
    if (source_is_heap(source)) {
        status = dima_heap_create(
            &(dima_heap_options_t){options->limit_bytes, &program->ledger->backing, program_choose(program, 2) == 1},
            &source->heap);
    } else {
        unsigned char start[MOST_SIZE];
        source->default_byte = (unsigned char)program_choose(program, 2);
        options->type_size = PROGRAM_PICK(program, sizes);
        options->align = PROGRAM_PICK(program, aligns);
        options->spare_bytes = PROGRAM_PICK(program, spares);
        options->drop = program_choose(program, 2) ? entry_drop : NULL;
        options->shared = program_choose(program, 3) == 1;
        options->zero_on_release = program_choose(program, 4) == 1;
        options->backing = &program->ledger->backing;
        dima_head_options_t with_default = *options;
        with_default.default_value = memset(start, source->default_byte, sizeof(start));
        status = dima_head_create(&with_default, &source->head);
    }
    CHECK_EQUAL(status, program_is_starved(program) ? DIMA_NO_MEMORY : DIMA_OK);
    CHECK_EQUAL(source_is_open(source), status == DIMA_OK);
}

static void source_close(source_t *source) {
    source->closing = true;
    dima_destroy_head(&source->head);
    dima_heap_destroy(source->heap);
    FOR_EACH_ENTRY(entry) {
        if (entry->value != NULL && entry->source == source) {
            CHECK(source->options.drop == NULL);
            entry->value = NULL;
        } else if (entry->value != NULL && entry->child != NULL && entry->child->source == source) {
            entry->child = NULL;
        }
    }
    for (watcher_t *watcher = watchers; watcher < watchers + LENGTH(watchers); watcher++) {
        if (watcher->source == source) {
            *watcher = (watcher_t){.entry = NULL};
        }
    }
    *source = (source_t){.head = NULL};
}

/* Allows for a size class, a header and a block's padding. */
static bool source_is_near_limit(const source_t *source, size_t size) {
    size_t needed = size + size / 8 + 2 * source->options.align + 64;
    return source->options.limit_bytes != 0 && source_stats(source).held_bytes + needed > source->options.limit_bytes;
}

/* NULL if the model or the source has no room. */
static entry_t *entry_create(source_t *source, size_t size, const program_t *program) {
    entry_t *entry = entry_of(NULL);
    if (entry == NULL) {
        return NULL;
    }
    unsigned char *value = source->heap != NULL ? dima_heap_allocate(source->heap, size) : dima_allocate(&source->head);
    if (value == NULL) {
        CHECK(program_is_starved(program) || source_is_near_limit(source, size));
        return NULL;
    }
    CHECK(entry_of(value) == NULL && all_bytes_are(value, size, source->default_byte));
    CHECK(is_aligned(value, source->heap != NULL ? 16 : source->options.align != 0 ? source->options.align : 8));
    *entry = (entry_t){.value = value, .source = source, .size = size, .serial = ++serials, .held = 1, .count = 1};
    memset(value, (unsigned char)entry->serial, size);
    return entry;
}

/* Makes `count` values. With a drop they may form a chain, each owning the one before. */
static void source_allocate(source_t *source, size_t count, program_t *program) {
    static const size_t sizes[] = {0, 1, 16, 17, 256, 257, 1025, 5000};
    size_t size = source->heap != NULL ? PROGRAM_PICK(program, sizes) : source->options.type_size;
    bool chained = source->options.drop != NULL && program_choose(program, 2) == 1;
    for (entry_t *last = NULL, *entry; count-- > 0 && (entry = entry_create(source, size, program)) != NULL;) {
        if (chained && last != NULL) {
            entry->child = last;
            last->held = 0;
        }
        last = entry;
    }
}

static void source_reserve(source_t *source, program_t *program) {
    size_t wanted = program_choose(program, 200);
    size_t before = dima_get_active_capacity(source->head);
    if (dima_reserve(&source->head, wanted)) {
        CHECK(dima_get_active_capacity(source->head) >= wanted);
    } else {
        CHECK(program_is_starved(program) || source->options.limit_bytes != 0);
        CHECK_EQUAL(dima_get_active_capacity(source->head), before);
    }
}

static bool tally_visit(void *value, void *context) {
    CHECK(entry_of(value) != NULL);
    ++*(size_t *)context;
    return true;
}

/* Apart from counted_check, since measuring moves free slots about. */
static void source_measure(const source_t *source) {
    size_t live = 0, live_bytes = 0;
    FOR_EACH_ENTRY(entry) {
        if (entry->value != NULL && entry->source == source) {
            CHECK(dima_is_valid(entry->value));
            live++;
            live_bytes += entry->size;
        }
    }
    if (source->head != NULL) {
        size_t visited = 0;
        dima_head_visit(source->head, tally_visit, &visited);
        CHECK(visited == live && dima_get_used_count(source->head) == live);
    }
    dima_stats_t stats = source_stats(source);
    CHECK(stats.live == live && stats.live_bytes == live_bytes && stats.held_bytes >= live_bytes);
}

static void source_trim(const source_t *source) {
    if (source->heap != NULL) {
        dima_heap_trim(source->heap);
    } else {
        dima_head_trim(source->head);
    }
    dima_stats_t stats = source_stats(source);
    CHECK(stats.live > 0 || stats.held_bytes == 0);
}

/* A value that the program holds, or NULL. */
static entry_t *entry_choose(program_t *program) {
    size_t start = program_choose(program, LENGTH(entries));
    for (size_t step = 0; step < LENGTH(entries); step++) {
        entry_t *entry = &entries[(start + step) % LENGTH(entries)];
        if (entry->value != NULL && entry->held > 0) {
            return entry;
        }
    }
    return NULL;
}

static void entry_release_held(entry_t *entry) {
    entry->held--;
    entry_release(entry);
}

static void entry_watch(entry_t *entry, program_t *program) {
    watcher_t watcher = {.entry = entry, .source = entry->source, .serial = entry->serial};
    if (dima_weak_create(entry->source->head, entry->value, &watcher.weak)) {
        PROGRAM_PICK(program, watchers) = watcher;
    } else {
        CHECK(program_is_starved(program));
    }
}

static void entry_reallocate(entry_t *entry, program_t *program) {
    size_t size = program_choose(program, 100) << (program_choose(program, 3) * 3);
    size_t kept = size < entry->size ? size : entry->size;
    unsigned char *value = dima_heap_reallocate(entry->source->heap, entry->value, size);
    if (value == NULL) {
        CHECK(size > entry->size && (program_is_starved(program) || source_is_near_limit(entry->source, size)));
        return;
    }
    CHECK(all_bytes_are(value + kept, size - kept, 0));
    memset(value + kept, (unsigned char)entry->serial, size - kept);
    entry->value = value;
    entry->size = size;
}

/* The heap's own reference lasts until this returns, so the value stays in place. */
static bool entry_evict(void *value, void *context) {
    (void)context;
    if (entry_of(value)->held > 0) {
        entry_release_held(entry_of(value));
    }
    return true;
}

static void entry_step(entry_t *entry, program_t *program) {
    entry_t *other = entry_choose(program);
    switch (program_choose(program, 8)) {
    case 0:
        CHECK(dima_retain(entry->value) == entry->value);
        entry->held++;
        entry->count++;
        break;
    case 1: /* cycles too */
        if (entry->source->options.drop != NULL && entry->child == NULL) {
            entry->child = other;
            other->held--;
        }
        break;
    case 2:
        if (entry->source->head != NULL) {
            entry_watch(entry, program);
        } else if (entry->count == 1) {
            entry_reallocate(entry, program);
        } else {
            dima_heap_evacuate(entry->source->heap, program_choose(program, 50) * 100, entry_evict, NULL);
        }
        break;
    case 3:
        for (; entry <= other; entry++) {
            if (entry->value != NULL && entry->held > 0) {
                entry_release_held(entry);
            }
        }
        break;
    default:
        entry_release_held(entry);
    }
}

static void source_step(source_t *source, program_t *program) {
    size_t choice = program_choose(program, 16);
    if (choice < 6) {
        source_allocate(source, 1, program);
    } else if (choice < 9) {
        source_allocate(source, program_choose(program, 64), program);
    } else if (choice < 11) {
        source_trim(source);
    } else if (choice < 13 && source->head != NULL) {
        source_reserve(source, program);
    } else if (choice < 15) {
        source_measure(source);
    } else {
        source_close(source);
    }
}

void counted_step(program_t *program) {
    source_t *source = &PROGRAM_PICK(program, sources);
    entry_t *entry = program_choose(program, 3) != 0 ? entry_choose(program) : NULL;
    if (!source_is_open(source)) {
        source_open(source, program);
    } else if (entry != NULL) {
        entry_step(entry, program);
    } else {
        source_step(source, program);
    }
}

void counted_check(void) {
    FOR_EACH_ENTRY(entry) {
        if (entry->value != NULL) {
            CHECK(entry->count > 0 && entry->count == dima_get_ref_count(entry->value));
            entry_check(entry);
        }
    }
    for (const watcher_t *watcher = watchers; watcher < watchers + LENGTH(watchers); watcher++) {
        entry_t *entry = watcher->entry;
        void *expected = entry != NULL && entry->serial == watcher->serial ? entry->value : NULL;
        CHECK(dima_weak_upgrade(&watcher->weak) == expected);
        if (expected != NULL) {
            dima_release(&entry->source->head, expected);
        }
    }
    for (const source_t *source = sources; source < sources + LENGTH(sources); source++) {
        if (source_is_open(source)) {
            CHECK_WHOLE(source->heap != NULL ? dima_heap_check(source->heap) : dima_head_check(source->head));
        }
    }
}

void counted_close(void) {
    for (size_t at = 0; at < LENGTH(sources); at++) {
        source_close(&sources[at]);
    }
}
