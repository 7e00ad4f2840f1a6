/* The model of a stack: a plain one, or a chunk of a double-ended one. */
#include "model.h"

typedef struct item_t {
    unsigned char *value;
    size_t size;
    size_t end; /* the stack's offset after it */
    bool awaits_drop;
} item_t;

typedef struct bookmark_t {
    dima_marker_t marker;
    bool good;
} bookmark_t;

static dima_stack_t *stack;
static dima_double_ended_t *pair;
static dima_stack_options_t options;
static item_t items[128];
static size_t item_count;
static size_t lowest_drop; /* only what ends above this offset may be dropped */
static bookmark_t bookmarks[16];

static void item_check(const item_t *item) {
    CHECK(all_bytes_are(item->value, item->size, (unsigned char)(item - items + 1)));
}

static void item_drop(void *value) {
    size_t count = item_count;
    while (count > 0 && !items[count - 1].awaits_drop) {
        count--;
    }
    CHECK(count > 0 && items[count - 1].value == value && items[count - 1].end > lowest_drop);
    item_check(&items[count - 1]);
    items[count - 1].awaits_drop = false;
}

static void forget_above(size_t offset) {
    while (item_count > 0 && items[item_count - 1].end > offset) {
        CHECK(!items[--item_count].awaits_drop);
    }
    for (size_t at = 0; at < LENGTH(bookmarks); at++) {
        bookmarks[at].good &= bookmarks[at].marker.offset <= offset;
    }
}

static void stacked_open(program_t *program) {
    static const size_t capacities[] = {0, 100, 1001, 20000}, limits[] = {0, 20000, 100000};
    options = (dima_stack_options_t){.capacity = PROGRAM_PICK(program, capacities)};
    options.limit_bytes = PROGRAM_PICK(program, limits);
    options.grow = program_choose(program, 3) != 0;
    options.backing = &program->ledger->backing;
    dima_status_t status;
    if (program_choose(program, 2) == 0) {
        status = dima_stack_create_with(&options, &stack);
    } else {
        status = dima_double_ended_create_with(&options, &pair);
        stack = pair != NULL ? dima_double_ended_chunk(pair, (dima_chunk_type_t)program_choose(program, 2)) : NULL;
    }
    CHECK_EQUAL(status, program_is_starved(program) ? DIMA_NO_MEMORY : DIMA_OK);
    CHECK_EQUAL(stack != NULL, status == DIMA_OK);
}

static void stacked_push(program_t *program) {
    static const size_t sizes[] = {0, 1, 3, 8, 50, 700, 4096, 9000}, aligns[] = {1, 1, 2, 8, 16, 64, 128, 4096};
    size_t size = PROGRAM_PICK(program, sizes);
    size_t align = PROGRAM_PICK(program, aligns);
    bool drops = program_choose(program, 2) == 1;
    if (item_count == LENGTH(items)) {
        return;
    }
    size_t used = dima_stack_used(stack);
    unsigned char *value = dima_stack_alloc(stack, size, align, drops ? item_drop : NULL);
    if (value == NULL) {
        bool full = used + size + align + 24 > dima_stack_capacity(stack);
        CHECK(program_is_starved(program) || (options.grow ? options.limit_bytes != 0 : full));
        return;
    }
    CHECK(is_aligned(value, align) && all_bytes_are(value, size, 0) && dima_stack_used(stack) >= used + size);
    items[item_count++] = (item_t){value, size, dima_stack_used(stack), drops};
    memset(value, (int)item_count, size);
}

static void stacked_roll_back(const bookmark_t *bookmark, const program_t *program) {
    lowest_drop = bookmark->good ? bookmark->marker.offset : SIZE_MAX;
    if (dima_stack_reset_to_marker(stack, bookmark->marker)) {
        CHECK(bookmark->good);
        forget_above(bookmark->marker.offset);
    } else {
        CHECK(!bookmark->good || program_is_starved(program));
    }
}

static const bookmark_t *stacked_mark(program_t *program) {
    bookmark_t *bookmark = &PROGRAM_PICK(program, bookmarks);
    *bookmark = (bookmark_t){dima_stack_marker(stack), true};
    return bookmark;
}

/* Scopes that each leave a value behind: the stack must remember every one. */
static void stacked_climb(program_t *program) {
    for (size_t steps = program_choose(program, 24); steps > 0; steps--) {
        stacked_push(program);
        bookmark_t scope = *stacked_mark(program);
        stacked_push(program);
        stacked_mark(program);
        stacked_roll_back(&scope, program);
    }
}

void stacked_step(program_t *program) {
    size_t choice = program_choose(program, 32);
    if (stack == NULL) {
        stacked_open(program);
    } else if (choice < 14) {
        stacked_push(program);
    } else if (choice < 20) {
        stacked_mark(program);
    } else if (choice < 27) {
        stacked_roll_back(&PROGRAM_PICK(program, bookmarks), program);
    } else if (choice == 27) {
        stacked_climb(program);
    } else if (choice < 30) {
        dima_stack_trim(stack);
    } else if (choice == 30) {
        lowest_drop = 0;
        dima_stack_reset(stack);
        forget_above(0);
    } else {
        stacked_close();
    }
}

void stacked_check(void) {
    if (stack != NULL) {
        CHECK_WHOLE(dima_stack_check(stack));
        CHECK_EQUAL(dima_stack_used(stack), item_count > 0 ? items[item_count - 1].end : 0);
        for (size_t at = 0; at < item_count; at++) {
            item_check(&items[at]);
        }
    }
}

/* The bookmarks stay, for the next stack to refuse. */
void stacked_close(void) {
    lowest_drop = 0;
    dima_double_ended_destroy(pair);
    dima_stack_destroy(pair == NULL ? stack : NULL);
    forget_above(0);
    item_count = 0;
    stack = NULL;
    pair = NULL;
    for (size_t at = 0; at < LENGTH(bookmarks); at++) {
        bookmarks[at].good = false;
    }
}
