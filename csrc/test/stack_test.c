/* Stacks, fixed and growing. */
#include "test.h"

#include "ledger.h"

static size_t dropped[2000], drop_count;

static void record_drop(void *value) {
    dropped[drop_count++] = *(size_t *)value;
}

static void count_stack_drop(void *value) {
    count_drop(value, &drop_count);
}

static void push_numbered(dima_stack_t *stack, size_t from, size_t until) {
    for (size_t number = from; number < until; number++) {
        *(size_t *)push(stack, sizeof(number), _Alignof(size_t), record_drop) = number;
    }
}

/* Checks that exactly these were dropped since the last call, newest first. */
static void check_dropped(size_t from, size_t until) {
    CHECK_EQUAL(drop_count, until - from);
    for (size_t at = 0; at < drop_count; at++) {
        CHECK_EQUAL(dropped[at], until - 1 - at);
    }
    drop_count = 0;
}

/* Room for 256 KiB, in one segment or in many. */
static dima_stack_t *roomy_stack(bool grow, const dima_backing_t *backing) {
    return new_stack((dima_stack_options_t){.capacity = grow ? 50 : 256 * KIB, .backing = backing, .grow = grow});
}

TEST(a_value_costs_its_size_and_padding_and_a_drop_sixteen_more) {
    dima_stack_t *stack = dima_stack_create(100);
    char *base = dima_stack_base(stack);
    CHECK(is_aligned(base, 64) && dima_stack_capacity(stack) == 100);
    CHECK(push(stack, 1, 1, NULL) == base && push(stack, 2, 1, NULL) == base + 1);
    CHECK(push(stack, 4, 4, NULL) == base + 4 && push(stack, 0, 1, NULL) == base + 8);
    CHECK(push(stack, 8, 8, count_stack_drop) == base + 24);
    CHECK(dima_stack_used(stack) == 32 && dima_stack_marker(stack).offset == 32);
    finish_stack(stack);
}

TEST(a_full_stack_refuses_and_stays_usable) {
    dima_stack_t *stack = dima_stack_create(40);
    push(stack, 17, 1, NULL);
    CHECK(dima_stack_alloc(stack, 24, 1, NULL) == NULL && dima_stack_alloc(stack, 9, 32, NULL) == NULL);
    CHECK(dima_stack_alloc(stack, 1, 1, count_stack_drop) == NULL);
    CHECK_EQUAL(dima_stack_used(stack), 17);
    push(stack, 23, 1, NULL);
    CHECK(dima_stack_used(stack) == 40 && dima_stack_capacity(stack) == 40);
    finish_stack(stack);
    CHECK_EQUAL(drop_count, 0);
}

TEST_BOTH(stack_drops_newest_first_on_every_way_down, grow) {
    dima_stack_t *stack = roomy_stack(grow, NULL);
    push_numbered(stack, 0, 500);
    dima_marker_t marker = dima_stack_marker(stack);
    for (int round = 0; round < 3; round++) {
        push_numbered(stack, 500, 2000);
        CHECK(dima_stack_reset_to_marker(stack, marker));
        check_dropped(500, 2000);
        CHECK_EQUAL(dima_stack_used(stack), marker.offset);
    }
    dima_stack_reset(stack);
    check_dropped(0, 500);
    push_numbered(stack, 0, 700);
    finish_stack(stack);
    check_dropped(0, 700);
}

TEST_BOTH(stack_drops_each_value_of_no_size, grow) {
    dima_stack_t *stack = roomy_stack(grow, NULL);
    for (int made = 0; made < 1000; made++) {
        push(stack, 0, 1, count_stack_drop);
    }
    finish_stack(stack);
    CHECK_EQUAL(drop_count, 1000);
}

TEST_BOTH(stack_aligns_after_one_byte, grow) {
    for (size_t align = 1; align <= DIMA_MAX_ALIGN; align *= 2) {
        ledger_t ledger;
        dima_stack_t *stack = roomy_stack(grow, ledger_open(&ledger));
        for (int round = 0; round < 40; round++) {
            char *value = dima_stack_alloc(stack, 1, 1, NULL);
            if (value != NULL) {
                value = dima_stack_alloc(stack, align, align, round % 2 ? count_stack_drop : NULL);
            }
            CHECK(value != NULL || (!grow && dima_stack_used(stack) + 2 * align + 16 > 256 * KIB));
            if (value != NULL) {
                CHECK(is_aligned(value, align));
                memset(value, 0xff, align);
            }
        }
        finish_stack(stack);
        ledger_close(&ledger);
    }
}

TEST_BOTH(stack_refuses_sizes_that_overflow, grow) {
    ledger_t ledger;
    dima_stack_t *stack = roomy_stack(grow, ledger_open(&ledger));
    uintptr_t top = (uintptr_t)push(stack, 1, 1, NULL) + 1;
    size_t capacity = dima_stack_capacity(stack);
    const size_t sizes[] = {SIZE_MAX, SIZE_MAX - 7, SIZE_MAX - 16, SIZE_MAX / 2 + 1, SIZE_MAX / 4, (size_t)0 - top};
    for (size_t at = 0; at < LENGTH(sizes); at++) {
        CHECK(dima_stack_alloc(stack, sizes[at], 1, NULL) == NULL);
        CHECK(dima_stack_alloc(stack, sizes[at], 64, count_stack_drop) == NULL);
    }
    CHECK(dima_stack_alloc(stack, 1, SIZE_MAX / 2 + 1, NULL) == NULL);
    CHECK(dima_stack_used(stack) == 1 && dima_stack_capacity(stack) == capacity);
    finish_stack(stack);
    CHECK_EQUAL(drop_count, 0);

    dima_stack_options_t options = {.capacity = SIZE_MAX - 7, .grow = grow};
    CHECK(dima_stack_create_with(&options, &stack) == DIMA_INVALID && stack == NULL);
    options = (dima_stack_options_t){.capacity = 101, .limit_bytes = 100, .grow = grow};
    CHECK(dima_stack_create_with(&options, &stack) == DIMA_LIMIT && stack == NULL);
}

TEST_BOTH(stack_memory_is_zero_after_a_roll_back, grow) {
    dima_stack_t *stack = roomy_stack(grow, NULL);
    for (int round = 0; round < 2; round++) {
        for (size_t size = 0; size < 300; size++) {
            void *value = push(stack, size, 1, round == 0 ? count_stack_drop : NULL);
            CHECK(all_bytes_are(value, size, 0));
            memset(value, 0xff, size);
        }
        dima_stack_reset(stack);
    }
    finish_stack(stack);
}

TEST_BOTH(a_marker_that_a_reset_went_below_is_refused_for_good, grow) {
    dima_stack_t *stack = roomy_stack(grow, NULL);
    dima_marker_t bottom = dima_stack_marker(stack);
    push_numbered(stack, 0, 10);
    dima_marker_t stale = dima_stack_marker(stack);
    dima_stack_reset(stack);
    check_dropped(0, 10);
    CHECK(!dima_stack_reset_to_marker(stack, stale));

    push_numbered(stack, 0, 10);
    dima_marker_t lookalike = dima_stack_marker(stack);
    push_numbered(stack, 10, 20);
    size_t used = dima_stack_used(stack);
    CHECK(lookalike.offset == stale.offset && !dima_stack_reset_to_marker(stack, stale));
    CHECK(dima_stack_used(stack) == used && drop_count == 0);
    CHECK(dima_stack_reset_to_marker(stack, lookalike) && dima_stack_reset_to_marker(stack, bottom));
    check_dropped(0, 20);
    finish_stack(stack);
}

TEST_BOTH(a_marker_of_another_stack_is_refused, grow) {
    dima_stack_t *stack = roomy_stack(grow, NULL);
    dima_marker_t foreign = dima_stack_marker(stack);
    finish_stack(stack);
    stack = roomy_stack(grow, NULL); /* likely at the same address */
    push(stack, 8, 8, NULL);
    CHECK(!dima_stack_reset_to_marker(stack, foreign) && !dima_stack_reset_to_marker(stack, (dima_marker_t){0}));
    CHECK_EQUAL(dima_stack_used(stack), 8);
    finish_stack(stack);
}

TEST_BOTH(a_reset_without_memory_is_refused_but_a_full_one_never, grow) {
    ledger_t ledger;
    dima_stack_t *stack = roomy_stack(grow, ledger_open(&ledger));
    push(stack, 100000, 1, NULL);
    dima_stack_reset(stack);
    ledger_fail(&ledger, 0, SIZE_MAX);
    size_t step = 0;
    for (bool accepted = true; accepted; step++) {
        CHECK(step < 1000);
        push(stack, 1, 1, NULL);
        dima_marker_t marker = dima_stack_marker(stack);
        push_numbered(stack, 0, 1);
        size_t top = dima_stack_marker(stack).offset;
        accepted = dima_stack_reset_to_marker(stack, marker);
        check_dropped(0, accepted ? 1 : 0);
        CHECK_EQUAL(dima_stack_used(stack), accepted ? marker.offset : top);
    }
    CHECK(step > 1);
    dima_stack_reset(stack);
    check_dropped(0, 1);
    finish_stack(stack);
    ledger_close(&ledger);
}

static dima_stack_t *rolling;
static dima_marker_t inner_marker;

static void try_reset_and_mark(void *value) {
    CHECK(!dima_stack_reset_to_marker(rolling, inner_marker));
    inner_marker = dima_stack_marker(rolling);
    count_stack_drop(value);
}

TEST_BOTH(markers_used_or_made_during_a_roll_back_are_refused, grow) {
    rolling = roomy_stack(grow, NULL);
    inner_marker = dima_stack_marker(rolling);
    push(rolling, 100, 8, try_reset_and_mark);
    CHECK(dima_stack_reset_to_marker(rolling, inner_marker) && drop_count == 1);
    push(rolling, 500, 8, NULL);
    (void)dima_stack_marker(rolling);
    CHECK(!dima_stack_reset_to_marker(rolling, inner_marker));
    finish_stack(rolling);
}

TEST(growth_never_moves_a_value_and_trim_frees_what_is_above_the_top) {
    dima_stack_t *stack = new_stack((dima_stack_options_t){.capacity = 0, .grow = true});
    unsigned char *values[200];
    for (size_t at = 0; at < LENGTH(values); at++) {
        values[at] = memset(push(stack, 1000, 1, NULL), (int)at, 1000);
    }
    size_t capacity = dima_stack_capacity(stack);
    dima_marker_t marker = dima_stack_marker(stack);
    push(stack, MIB, 1, NULL);
    CHECK(dima_stack_reset_to_marker(stack, marker) && dima_stack_capacity(stack) >= capacity + MIB);
    dima_stack_trim(stack);
    CHECK_EQUAL(dima_stack_capacity(stack), capacity);
    for (size_t at = 0; at < LENGTH(values); at++) {
        CHECK(all_bytes_are(values[at], 1000, (unsigned char)at));
    }
    finish_stack(stack);
}

TEST(crossing_a_segments_edge_again_adds_no_capacity) {
    dima_stack_t *stack = roomy_stack(true, NULL);
    push(stack, 40, 1, NULL);
    size_t capacity = 0;
    for (int round = 0; round < 1000; round++) {
        dima_marker_t marker = dima_stack_marker(stack);
        const size_t sizes[] = {20, 5000, 100, 70000, 9000};
        for (size_t at = 0; at < LENGTH(sizes); at++) {
            push(stack, sizes[at], 8, count_stack_drop);
        }
        CHECK(dima_stack_reset_to_marker(stack, marker));
        capacity = round == 0 ? dima_stack_capacity(stack) : capacity;
        CHECK_EQUAL(dima_stack_capacity(stack), capacity);
    }
    finish_stack(stack);
}

TEST(one_huge_value_does_not_inflate_the_next_segment) {
    dima_stack_t *stack = roomy_stack(true, NULL);
    push(stack, 16 * MIB, 8, NULL);
    push(stack, 1000, 8, NULL);
    CHECK(dima_stack_capacity(stack) < 16 * MIB + 64 * KIB);
    finish_stack(stack);
}

TEST(ever_larger_values_leave_no_trail_of_segments) {
    dima_stack_t *stack = roomy_stack(true, NULL);
    for (size_t size = MIB; size <= 6 * MIB; size += MIB) {
        push(stack, size, 8, NULL);
        dima_stack_reset(stack);
    }
    CHECK(dima_stack_capacity(stack) < 7 * MIB);
    finish_stack(stack);
}

TEST(a_growing_stack_reaches_its_limit_and_regroups_its_spares) {
    dima_stack_t *stack = new_stack((dima_stack_options_t){.capacity = 100, .limit_bytes = 100000, .grow = true});
    while (dima_stack_alloc(stack, 1, 1, NULL) != NULL) {
    }
    CHECK(dima_stack_used(stack) == 100000 && dima_stack_capacity(stack) == 100000);
    dima_stack_reset(stack);
    CHECK(dima_stack_alloc(stack, 100001, 1, NULL) == NULL && dima_stack_capacity(stack) == 100000);
    push(stack, 99900, 1, NULL);
    finish_stack(stack);
}

TEST(the_checker_notices_a_damaged_stack) {
    dima_stack_t *stack = dima_stack_create(100);
    dima_drop_record_t *record = (dima_drop_record_t *)push(stack, 8, 8, count_stack_drop) - 1;
    record->previous = (uintptr_t)record;
    CHECK(dima_stack_check(stack) != NULL);
    record->previous = 0;
    finish_stack(stack);
}

TEST(uncleared_stack_memory_is_placed_like_any_other) {
    dima_stack_t *stack = new_stack((dima_stack_options_t){.capacity = 100});
    push(stack, 1, 1, NULL);
    void *value = dima_stack_alloc_uninit(stack, 60, 32);
    CHECK(value != NULL && is_aligned(memset(value, 1, 60), 32) && dima_stack_used(stack) == 92);
    CHECK(dima_stack_alloc_uninit(stack, 9, 1) == NULL && dima_stack_alloc_uninit(stack, SIZE_MAX, 1) == NULL);
    CHECK_EQUAL(dima_stack_used(stack), 92);
    finish_stack(stack);
}
