/* Values: defaults, counts, alignment, validity, visits and weak references. */
#include "test.h"

#include "ledger.h"

typedef struct point_t {
    int32_t x;
    int32_t y;
} point_t;

TEST(version_matches_the_header) {
    CHECK_EQUAL(dima_version(), DIMA_VERSION);
}

TEST(head_copies_its_default_into_each_value) {
    point_t start = {10, 20};
    dima_head_t *head = dima_init_head(&start, sizeof(start));
    start.x = 0;
    point_t *one = new_value(head);
    one->y = 0;
    point_t *other = new_value(head);
    CHECK(one->x == 10 && other->x == 10 && other->y == 20);
    dima_destroy_head(&head);
    CHECK(head == NULL);
}

TEST_BOTH(value_lives_until_its_last_release, shared) {
    dima_head_t *head = new_head((dima_head_options_t){.type_size = 8, .shared = shared});
    void *value = new_value(head);
    CHECK(dima_retain(value) == value && dima_retain(value) == value);
    for (size_t count = 3; count > 0; count--) {
        CHECK(dima_is_valid(value));
        CHECK_EQUAL(dima_get_used_count(head), 1);
        CHECK_EQUAL(((const uint64_t *)value)[-1] & DIMA_COUNT_MASK, count);
        dima_release(&head, value);
    }
    CHECK(!dima_is_valid(value));
    CHECK_EQUAL(dima_get_used_count(head), 0);
    finish_head(head);
}

TEST(null_is_harmless_where_the_header_says_so) {
    dima_head_t *head = dima_init_head(NULL, 8);
    void *value = new_value(head);
    CHECK(dima_retain(NULL) == NULL && !dima_is_valid(NULL));
    dima_release(&head, NULL);
    CHECK_EQUAL(dima_get_used_count(head), 1);
    dima_destroy_head(&head);
    dima_destroy_head(&head);
    dima_release(&head, value);
    CHECK(dima_get_used_count(NULL) == 0 && dima_get_active_capacity(NULL) == 0);
    dima_stats_t stats = dima_head_stats(NULL);
    CHECK(all_bytes_are(&stats, sizeof(stats), 0));
    dima_heap_destroy(NULL);
    dima_stack_destroy(NULL);
}

TEST(inline_functions_have_exported_twins) {
    void *(*volatile allocate)(dima_head_t **) = dima_allocate;
    void *(*volatile retain)(void *) = dima_retain;
    void (*volatile release)(dima_head_t **, void *) = dima_release;
    void *(*volatile stack_alloc)(dima_stack_t *, size_t, size_t, dima_drop_fn) = dima_stack_alloc;
    dima_marker_t (*volatile stack_marker)(dima_stack_t *) = dima_stack_marker;
    dima_head_t *head = dima_init_head(NULL, 8);
    release(&head, retain(allocate(&head)));
    CHECK_EQUAL(dima_get_used_count(head), 1);
    dima_stack_t *stack = dima_stack_create(8);
    CHECK(stack_alloc(stack, 5, 1, NULL) != NULL && stack_marker(stack).offset == 5);
    finish_head(head);
    finish_stack(stack);
}

static void check_reuse_is_clean(dima_head_options_t options, const unsigned char *expected) {
    ledger_t ledger;
    options.backing = ledger_open(&ledger);
    dima_head_t *head = new_head(options);
    for (int round = 0; round < 3; round++) {
        void **values = new_values(head, 20);
        for (size_t at = 0; at < 20; at++) {
            CHECK(memcmp(values[at], expected, options.type_size) == 0);
            memset(values[at], 0xff, options.type_size);
        }
        release_values(head, values, 20);
    }
    finish_head(head);
    ledger_close(&ledger);
}

TEST_BOTH(no_byte_of_a_dead_value_shows_at_any_size, shared) {
    unsigned char pattern[300], zeros[300] = {0};
    for (size_t at = 0; at < sizeof(pattern); at++) {
        pattern[at] = (unsigned char)(at % 251);
    }
    for (size_t size = 0; size <= sizeof(pattern); size++) {
        dima_head_options_t options = {.type_size = size, .shared = shared};
        check_reuse_is_clean(options, zeros);
        options.default_value = pattern;
        check_reuse_is_clean(options, pattern);
    }
}

static void check_alignment(dima_head_options_t options, size_t align) {
    dima_head_t *head = new_head(options);
    for (int made = 0; made < 60; made++) {
        void *value = new_value(head);
        CHECK(is_aligned(value, align));
        memset(value, 0xff, options.type_size);
    }
    finish_head(head);
}

TEST_BOTH(values_are_aligned_across_blocks, shared) {
    ledger_t ledger;
    const dima_backing_t *backings[] = {NULL, ledger_open(&ledger)};
    for (size_t at = 0; at < LENGTH(backings); at++) {
        for (size_t align = 1; align <= DIMA_MAX_ALIGN; align *= 2) {
            dima_head_options_t options = {.type_size = 3 * align, .backing = backings[at], .shared = shared};
            check_alignment(options, align < 16 ? align : 16);
            options.type_size = 1;
            options.align = align;
            check_alignment(options, align);
        }
    }
    ledger_close(&ledger);
}

TEST(a_slot_costs_eight_bytes) {
    test_skip_if_watched();
    dima_head_t *head = new_head((dima_head_options_t){.type_size = 32, .align = 8});
    char *first = new_value(head);
    CHECK((char *)new_value(head) == first + 40);
    finish_head(head);
}

TEST_BOTH(head_refuses_impossible_options, shared) {
    const size_t sizes_and_aligns[][2] = {
        {SIZE_MAX, 0}, {SIZE_MAX - 7, 0}, {SIZE_MAX / 2, 8}, {8, 3}, {8, 24}, {8, 2 * (size_t)DIMA_MAX_ALIGN},
    };
    for (size_t at = 0; at < LENGTH(sizes_and_aligns); at++) {
        dima_head_options_t options = {
            .type_size = sizes_and_aligns[at][0], .align = sizes_and_aligns[at][1], .shared = shared};
        dima_head_t *head = (dima_head_t *)(uintptr_t)16;
        CHECK(dima_head_create(&options, &head) == DIMA_INVALID && head == NULL);
    }
    CHECK(dima_init_head(NULL, SIZE_MAX - 7) == NULL);
}

TEST_BOTH(odd_sizes_give_distinct_values_and_one_drop_each, shared) {
    const size_t sizes[] = {0, 1, 16 * MIB};
    for (size_t at = 0; at < LENGTH(sizes); at++) {
        size_t drops = 0;
        dima_head_t *head = new_head(
            (dima_head_options_t){.type_size = sizes[at], .drop = count_drop, .context = &drops, .shared = shared});
        CHECK(dima_reserve(&head, 1) && dima_get_active_capacity(head) >= 1);
        CHECK(dima_head_stats(head).held_bytes < sizes[at] + KIB);
        void *one = new_value(head);
        void *other = new_value(head);
        memset(one, 0xff, sizes[at]);
        CHECK(one != other && all_bytes_are(other, sizes[at], 0));
        dima_release(&head, one);
        CHECK_EQUAL(drops, 1);
        finish_head(head);
        CHECK_EQUAL(drops, 2);
    }
}

TEST_BOTH(is_valid_takes_any_pointer, shared) {
    dima_head_t *head = new_head((dima_head_options_t){.type_size = 24, .shared = shared});
    uint64_t *value = new_value(head);
    value[0] = value[1] = value[2] = value[-1]; /* bytes that look like a header */
    for (uintptr_t address = (uintptr_t)value - 256; address < (uintptr_t)value + 1024; address++) {
        CHECK(dima_is_valid((void *)address) == (address == (uintptr_t)value));
    }
    CHECK(!dima_is_valid(&head) && !dima_is_valid((void *)1) && !dima_is_valid((void *)UINTPTR_MAX));
    dima_release(&head, value);
    dima_head_trim(head);
    CHECK(!dima_is_valid(value));
    value = new_value(head);
    finish_head(head);
    CHECK(!dima_is_valid(value));
}

enum { SECRET = 0x5e };

TEST_BOTH(zero_on_release_wipes_a_value_at_once, shared) {
    for (int with_drop = 0; with_drop < 2; with_drop++) {
        size_t drops = 0;
        dima_head_t *head = new_head((dima_head_options_t){.type_size = 33,
                                                           .drop = with_drop ? count_drop : NULL,
                                                           .context = &drops,
                                                           .shared = shared,
                                                           .zero_on_release = true});
        if (is_watched()) {
            test_skip("it reads dead memory, which a tool is watching");
        }
        void *value = memset(new_value(head), SECRET, 33);
        dima_release(&head, value);
        CHECK(all_bytes_are(value, 33, 0));
        finish_head(head);
    }
}

static size_t wiped_blocks;

static void inspect_block(const unsigned char *memory, size_t size) {
    if (size >= 64 * KIB && size < 65 * KIB) {
        CHECK(memchr(memory, SECRET, size) == NULL);
        wiped_blocks++;
    }
}

TEST_BOTH(zero_on_release_wipes_values_that_die_with_their_head, shared) {
    ledger_t ledger;
    dima_head_t *head = new_head((dima_head_options_t){
        .type_size = 4 * KIB, .backing = ledger_open(&ledger), .shared = shared, .zero_on_release = true});
    ledger.inspect = inspect_block;
    memset(new_value(head), SECRET, 4 * KIB);
    finish_head(head);
    CHECK_EQUAL(wiped_blocks, 1);
}

TEST_BOTH(stats_count_a_head_and_the_process, shared) {
    dima_head_t *head = new_head((dima_head_options_t){.type_size = 20, .shared = shared});
    void **values = new_values(head, 100);
    release_values(head, values, 30);
    dima_stats_t own = dima_head_stats(head);
    CHECK(own.live == 70 && own.live_bytes == 1400 && own.held_bytes >= 2800 && own.allocators == 1);

    dima_heap_t *heap = new_heap((dima_heap_options_t){.limit_bytes = 0});
    new_array(heap, 33);
    dima_stack_t *stack = dima_stack_create(500);
    push(stack, 7, 1, NULL);
    dima_stats_t all = dima_process_stats();
    CHECK(all.live == 71 && all.live_bytes == 1440 && all.allocators == 3);
    CHECK_EQUAL(all.held_bytes, own.held_bytes + dima_heap_stats(heap).held_bytes + 500);
    finish_heap(heap);
    finish_head(head);
    finish_stack(stack);
    all = dima_process_stats();
    CHECK(all_bytes_are(&all, sizeof(all), 0));
}

typedef struct walk_t {
    dima_head_t *head;
    void *seen[200];
    size_t count;
    size_t most;
} walk_t;

static bool record_visit(void *value, void *context) {
    walk_t *walk = context;
    walk->seen[walk->count++] = value;
    return walk->count < walk->most;
}

TEST_BOTH(visit_lends_live_values_in_order_until_told_to_stop, shared) {
    dima_head_t *head = new_head((dima_head_options_t){.type_size = 8, .shared = shared});
    void **values = new_values(head, 100);
    for (size_t at = 1; at < 100; at += 2) {
        dima_release(&head, values[at]);
        values[at] = NULL;
    }
    walk_t walk = {.most = 200};
    dima_head_visit(head, record_visit, &walk);
    CHECK_EQUAL(walk.count, 50);
    for (size_t at = 0; at < 50; at++) {
        CHECK(walk.seen[at] == values[2 * at]);
    }
    walk = (walk_t){.most = 3};
    dima_head_visit(head, record_visit, &walk);
    CHECK_EQUAL(walk.count, 3);
    release_values(head, values, 100);
    CHECK_EQUAL(dima_get_used_count(head), 0);
    finish_head(head);
}

static bool release_visited(void *value, void *context) {
    walk_t *walk = context;
    walk->count++;
    dima_release(&walk->head, value);
    dima_head_trim(walk->head);
    return true;
}

static bool allocate_two(void *value, void *context) {
    walk_t *walk = context;
    CHECK(dima_is_valid(value) && ++walk->count < 10000);
    new_value(walk->head);
    new_value(walk->head);
    return true;
}

TEST_BOTH(visit_may_release_and_allocate, shared) {
    walk_t walk = {.head = new_head((dima_head_options_t){.type_size = 8, .shared = shared})};
    free(new_values(walk.head, 100));
    dima_head_visit(walk.head, allocate_two, &walk);
    size_t live = 100 + 2 * walk.count;
    CHECK(walk.count >= 100 && dima_get_used_count(walk.head) == live);
    walk.count = 0;
    dima_head_visit(walk.head, release_visited, &walk);
    CHECK(walk.count == live && dima_get_used_count(walk.head) == 0);
    finish_head(walk.head);
}

TEST_BOTH(weak_upgrades_only_while_the_value_lives, shared) {
    dima_head_t *head = new_head((dima_head_options_t){.type_size = 8, .shared = shared});
    CHECK(dima_weak_upgrade(&(dima_weak_t){0, NULL, 0}) == NULL);
    dima_weak_t nothing = new_weak(head, NULL);
    CHECK(dima_weak_upgrade(&nothing) == NULL);
    void *value = new_value(head);
    dima_weak_t weak = new_weak(head, value), twin = new_weak(head, value);
    CHECK(dima_weak_upgrade(&weak) == value);
    dima_release(&head, value);
    CHECK(dima_weak_upgrade(&twin) == value);
    dima_release(&head, value);
    dima_release(&head, value);
    CHECK(dima_weak_upgrade(&weak) == NULL);

    dima_head_trim(head);
    CHECK(dima_weak_upgrade(&weak) == NULL);
    value = new_value(head);
    twin = new_weak(head, value);
    CHECK(dima_weak_upgrade(&weak) == NULL && dima_weak_upgrade(&twin) == value);
    finish_head(head);
}

TEST_BOTH(weak_stays_dead_past_a_whole_period_of_stamps, shared) {
    test_skip_if_watched();
    dima_head_t *head = new_head((dima_head_options_t){.type_size = 8, .shared = shared});
    void *first = new_value(head);
    dima_weak_t weak = new_weak(head, first);
    dima_release(&head, first);
    size_t rounds = test_scaled(1100000), reuses = 0;
    for (size_t round = 0; round < rounds; round++) {
        void *value = new_value(head);
        reuses += value == first;
        CHECK(dima_weak_upgrade(&weak) == NULL);
        (void)new_weak(head, value);
        CHECK(dima_weak_upgrade(&weak) == NULL);
        dima_release(&head, value);
    }
    CHECK(reuses + 10 > rounds);
    finish_head(head);
}
