/* How a head grows, shrinks, keeps spares, reserves and meets its limit. */
#include "test.h"

#include "ledger.h"

TEST(block_capacities_follow_the_original_formula) {
    size_t capacity = DIMA_BASE_CAPACITY;
    CHECK_EQUAL(capacity, 16);
    for (size_t index = 0; capacity < SIZE_MAX / 12; index++) {
        CHECK_EQUAL(dima_get_block_capacity(index), capacity);
        capacity = (capacity * DIMA_GROWTH_FACTOR + 9) / 10;
    }
    CHECK(dima_get_block_capacity(1000) == SIZE_MAX && dima_get_block_capacity(SIZE_MAX) == SIZE_MAX);
}

TEST_BOTH(a_block_is_added_only_when_all_are_full, shared) {
    dima_head_t *head = new_head((dima_head_options_t){.type_size = 8, .shared = shared});
    size_t capacity = 0, blocks = 0;
    CHECK_EQUAL(dima_head_stats(head).held_bytes, 0);
    for (size_t live = 0; live < 1000; live++) {
        CHECK_EQUAL(dima_get_active_capacity(head), capacity);
        new_value(head);
        capacity += live == capacity ? dima_get_block_capacity(blocks++) : 0;
    }
    finish_head(head);
}

static void release_range(dima_head_t *head, void **values, size_t from, size_t until) {
    for (size_t at = from; at < until; at++) {
        dima_release(&head, values[at]);
    }
}

TEST_BOTH(a_free_slot_comes_before_a_hole_and_a_hole_before_growth, shared) {
    dima_head_t *head = new_head((dima_head_options_t){.type_size = 8, .spare_bytes = DIMA_NO_SPARE, .shared = shared});
    void **values = new_values(head, 16 + 18 + 20);
    release_range(head, values, 16, 35);
    CHECK_EQUAL(dima_get_active_capacity(head), 16 + 20);
    CHECK(new_value(head) == values[34]);
    CHECK_EQUAL(dima_get_active_capacity(head), 16 + 20);
    free(new_values(head, 18));
    CHECK(dima_get_active_capacity(head) == 16 + 18 + 20 && head->block_count == 3);
    new_value(head);
    CHECK(dima_get_active_capacity(head) == 16 + 18 + 20 + 22 && head->block_count == 4);
    free(values);
    finish_head(head);
}

TEST_BOTH(no_spare_frees_a_block_at_once_and_trailing_holes_go, shared) {
    ledger_t ledger;
    dima_head_t *head = new_head((dima_head_options_t){
        .type_size = 8, .spare_bytes = DIMA_NO_SPARE, .backing = ledger_open(&ledger), .shared = shared});
    void **values = new_values(head, 16 + 18 + 20);
    size_t pieces = ledger.pieces;
    release_range(head, values, 16, 34);
    CHECK((is_watched() || ledger.pieces == pieces - 1) && head->block_count == 3);
    release_range(head, values, 34, 54);
    CHECK((is_watched() || ledger.pieces == pieces - 2) && head->block_count == 1);
    release_values(head, values, 16);
    CHECK((is_watched() || ledger.pieces == pieces - 3) && head->block_count == 0);
    finish_head(head);
    ledger_close(&ledger);
}

TEST(the_latest_released_slot_is_used_first_then_untouched_ones) {
    test_skip_if_watched();
    dima_head_t *head = dima_init_head(NULL, 8);
    void **values = new_values(head, 10);
    const size_t order[] = {2, 7, 4};
    for (size_t at = 0; at < LENGTH(order); at++) {
        dima_release(&head, values[order[at]]);
    }
    for (size_t at = LENGTH(order); at-- > 0;) {
        CHECK(new_value(head) == values[order[at]]);
    }
    CHECK(new_value(head) == (char *)values[9] + 16);
    free(values);
    finish_head(head);
}

static size_t held_after_draining(size_t spare_bytes, size_t count, bool shared) {
    dima_head_t *head =
        new_head((dima_head_options_t){.type_size = 1000, .spare_bytes = spare_bytes, .shared = shared});
    release_values(head, new_values(head, count), count);
    CHECK_EQUAL(dima_get_active_capacity(head), 0);
    size_t held = dima_head_stats(head).held_bytes;
    dima_head_trim(head);
    CHECK_EQUAL(dima_head_stats(head).held_bytes, 0);
    finish_head(head);
    return held;
}

TEST_BOTH(spares_stay_within_their_budget_but_one_is_always_kept, shared) {
    size_t held = held_after_draining(0, 10000, shared);
    CHECK(held > 3 * MIB && held <= 4 * MIB);
    held = held_after_draining(200000, 1000, shared);
    CHECK(held > 100000 && held <= 200000);
    held = held_after_draining(1, 34, shared);
    CHECK(held > 16000 && held < 19000);
}

TEST_BOTH(churn_at_the_edge_of_a_block_leaves_the_backing_alone, shared) {
    test_skip_if_watched();
    ledger_t ledger;
    dima_head_t *head =
        new_head((dima_head_options_t){.type_size = 8, .backing = ledger_open(&ledger), .shared = shared});
    free(new_values(head, 16));
    size_t calls = 0;
    for (int round = 0; round < 1000; round++) {
        calls = round == 10 ? ledger.calls : calls;
        dima_release(&head, new_value(head));
    }
    CHECK_EQUAL(ledger.calls, calls);
    finish_head(head);
}

TEST_BOTH(one_survivor_pins_little, shared) {
    dima_head_t *head = new_head((dima_head_options_t){.type_size = 256 * KIB, .shared = shared});
    release_values(head, new_values(head, 100), 99);
    dima_head_trim(head);
    CHECK(dima_head_stats(head).held_bytes <= 4 * MIB && dima_get_active_capacity(head) < DIMA_BASE_CAPACITY);
    finish_head(head);
}

/* Releases at random until `kept` values remain, at the start of the array. */
static void shrink(dima_head_t *head, void **values, size_t live, size_t kept) {
    for (uint64_t random = 1; live > kept; live--) {
        size_t at = random_next(&random) % live;
        dima_release(&head, values[at]);
        values[at] = values[live - 1];
    }
}

TEST_BOTH(a_head_drained_at_random_gives_memory_back_without_a_trim, shared) {
    test_skip_if_watched();
    enum { PEAK = 100000 };
    dima_head_t *head = new_head((dima_head_options_t){.type_size = 500, .shared = shared});
    void **values = new_values(head, PEAK);
    shrink(head, values, PEAK, 0);
    CHECK(dima_head_stats(head).held_bytes < 16 * MIB);
    free(values);
    finish_head(head);
}

TEST(capacity_follows_a_shrunken_unshared_head_down) {
    enum { PEAK = 100000, KEPT = PEAK / 100 };
    dima_head_t *head = dima_init_head(NULL, 8);
    void **values = new_values(head, PEAK);
    shrink(head, values, PEAK, KEPT);
    uint64_t random = 2;
    for (size_t step = 0; step < 100 * (size_t)KEPT; step++) {
        size_t at = random_next(&random) % KEPT;
        dima_release(&head, values[at]);
        values[at] = new_value(head);
    }
    CHECK(dima_get_active_capacity(head) <= PEAK / 10);
    free(values);
    finish_head(head);
}

TEST_BOTH(a_reservation_needs_no_more_memory_and_lasts_until_trim, shared) {
    ledger_t ledger;
    dima_head_t *head = new_head((dima_head_options_t){
        .type_size = 8, .spare_bytes = shared ? 1 : DIMA_NO_SPARE, .backing = ledger_open(&ledger), .shared = shared});
    void *survivor = new_value(head);
    CHECK(dima_reserve(&head, 1000));
    size_t capacity = dima_get_active_capacity(head);
    CHECK(capacity >= 1000 && capacity < 1200);
    ledger_fail(&ledger, 0, SIZE_MAX);
    CHECK(dima_reserve(&head, 0) && dima_reserve(&head, 1000));
    for (int round = 0; round < 3; round++) {
        release_values(head, new_values(head, 999), 999);
        CHECK_EQUAL(dima_get_active_capacity(head), capacity);
    }
    dima_head_trim(head);
    CHECK_EQUAL(dima_get_active_capacity(head), 16);
    dima_release(&head, survivor);
    CHECK_EQUAL(dima_get_active_capacity(head), 0);
    finish_head(head);
    ledger_close(&ledger);
}

TEST_BOTH(an_impossible_reservation_changes_nothing, shared) {
    dima_head_t *head = new_head((dima_head_options_t){.type_size = 24, .shared = shared});
    new_value(head);
    size_t held = dima_head_stats(head).held_bytes;
    CHECK(!dima_reserve(&head, SIZE_MAX) && !dima_reserve(&head, SIZE_MAX / 32 + 2));
    CHECK(dima_get_active_capacity(head) == 16 && dima_head_stats(head).held_bytes == held);
    finish_head(head);
}

TEST_BOTH(a_limit_is_never_passed_and_one_release_makes_room_for_one, shared) {
    for (size_t limit = 1; limit < 200000; limit = limit * 3 / 2 + 1) {
        dima_head_t *head = new_head((dima_head_options_t){.type_size = 24, .limit_bytes = limit, .shared = shared});
        CHECK(!dima_reserve(&head, limit / 32 + 1) && dima_head_stats(head).held_bytes == 0);
        void *last = NULL;
        for (void *value; (value = dima_allocate(&head)) != NULL; last = value) {
            CHECK(dima_head_stats(head).held_bytes <= limit);
        }
        CHECK(dima_head_stats(head).live + 1 >= limit / 32 * 9 / 10);
        if (last != NULL) {
            dima_release(&head, last);
            CHECK(dima_allocate(&head) == last && dima_allocate(&head) == NULL);
        }
        finish_head(head);
    }
}

TEST(the_checker_notices_a_damaged_head) {
    dima_head_t *head = dima_init_head(NULL, 8);
    uint64_t *value = new_value(head);
    value[-1] ^= DIMA_SLOT_FREE;
    CHECK(dima_head_check(head) != NULL);
    value[-1] ^= DIMA_SLOT_FREE;
    finish_head(head);
}
