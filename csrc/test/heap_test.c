/* Heaps of counted arrays. */
#include "test.h"

#include "ledger.h"

static void check_neighbours(dima_heap_t *heap, size_t size) {
    for (int round = 0; round < 2; round++) {
        void *arrays[3];
        for (size_t at = 0; at < LENGTH(arrays); at++) {
            arrays[at] = new_array(heap, size);
            CHECK(is_aligned(arrays[at], 16) && all_bytes_are(arrays[at], size, 0));
            memset(arrays[at], (int)(0xff - at), size);
        }
        CHECK(arrays[0] != arrays[1] && dima_heap_stats(heap).live_bytes == 3 * size);
        for (size_t at = 0; at < LENGTH(arrays); at++) {
            CHECK_EQUAL(dima_heap_array_size(arrays[at]), size);
            CHECK(all_bytes_are(arrays[at], size, (unsigned char)(0xff - at)));
            dima_heap_release(heap, arrays[at]);
        }
    }
}

TEST(arrays_of_any_size_are_zeroed_aligned_and_apart) {
    ledger_t ledger;
    dima_heap_t *heap = new_heap((dima_heap_options_t){.backing = ledger_open(&ledger)});
    for (size_t size = 0; size < 1200; size++) {
        check_neighbours(heap, size);
    }
    for (size_t power = KIB; power <= 256 * KIB; power *= 2) {
        for (size_t edge = power; edge < 2 * power; edge += power / 8) {
            check_neighbours(heap, edge);
            check_neighbours(heap, edge + 1);
        }
    }
    check_neighbours(heap, 16 * MIB + 1);
    finish_heap(heap);
    ledger_close(&ledger);
}

TEST(an_array_lives_until_its_last_release) {
    dima_heap_t *heap = NULL;
    CHECK_EQUAL(dima_heap_create(NULL, &heap), DIMA_OK);
    void *array = dima_retain(new_array(heap, 10));
    dima_heap_release(heap, NULL);
    dima_heap_release(heap, array);
    CHECK(dima_is_valid(array) && dima_heap_stats(heap).live == 1);
    dima_heap_release(heap, array);
    CHECK(!dima_is_valid(array) && dima_heap_stats(heap).live == 0);
    dima_heap_trim(heap);
    CHECK_EQUAL(dima_heap_stats(heap).held_bytes, 0);
    finish_heap(heap);
}

TEST(heap_refuses_sizes_that_overflow) {
    ledger_t ledger;
    dima_heap_t *heap = new_heap((dima_heap_options_t){.backing = ledger_open(&ledger)});
    for (size_t size = SIZE_MAX; size > 256 * MIB; size /= 2) {
        CHECK(dima_heap_allocate(heap, size) == NULL && dima_heap_allocate(heap, size - 7) == NULL);
    }
    CHECK_EQUAL(dima_heap_stats(heap).held_bytes, 0);
    finish_heap(heap);
    ledger_close(&ledger);
}

/* Chains the arrays through their first bytes, and returns the last. */
static void **fill_heap(dima_heap_t *heap, size_t size, size_t most) {
    void **last = NULL;
    for (void **array; most-- > 0 && (array = dima_heap_allocate(heap, size)) != NULL; last = array) {
        *array = last;
    }
    return last;
}

static void drain_heap(dima_heap_t *heap, void **last) {
    while (last != NULL) {
        void **previous = *last;
        dima_heap_release(heap, last);
        last = previous;
    }
}

TEST(heap_memory_moves_between_sizes_under_a_limit) {
    const size_t sizes[] = {200, 3000, 500, 20000, 256, 60000, 1000};
    dima_heap_t *heap = new_heap((dima_heap_options_t){.limit_bytes = MIB});
    for (size_t at = 0; at < LENGTH(sizes); at++) {
        void **last = fill_heap(heap, sizes[at], SIZE_MAX);
        dima_stats_t stats = dima_heap_stats(heap);
        CHECK(stats.held_bytes <= MIB && stats.live_bytes > MIB / 10 * 8);
        void **previous = *last;
        dima_heap_release(heap, last);
        dima_heap_release(heap, new_array(heap, sizes[at]));
        drain_heap(heap, previous);
    }
    CHECK(dima_heap_allocate(heap, MIB + 1) == NULL);
    new_array(heap, MIB / 4 * 3);
    finish_heap(heap);
}

TEST(heap_sizes_share_one_spare_budget) {
    dima_heap_t *heap = new_heap((dima_heap_options_t){.limit_bytes = 0});
    for (size_t size = 512; size <= 8 * KIB; size *= 2) {
        drain_heap(heap, fill_heap(heap, size, 5 * MIB / size));
    }
    /* Besides 4 MiB of spares, each size's cache pins a few blocks. */
    CHECK(dima_heap_stats(heap).held_bytes < 8 * MIB);
    finish_heap(heap);
}

TEST(a_size_that_went_out_of_use_gives_up_the_spare_budget) {
    ledger_t ledger;
    dima_heap_t *heap = new_heap((dima_heap_options_t){.backing = ledger_open(&ledger)});
    drain_heap(heap, fill_heap(heap, 1000, 6000));
    size_t calls = 0;
    for (int round = 0; round < 10; round++) {
        calls = ledger.calls;
        drain_heap(heap, fill_heap(heap, 4000, 500));
    }
    CHECK_EQUAL(ledger.calls, calls);
    finish_heap(heap);
}

TEST_BOTH(reallocate_keeps_the_start_and_zeroes_the_rest, unshared) {
    const size_t sizes[] = {0, 10, 3, 12, 5000, 4000, 5001, 20, 300000, 200000, 300000, 0, 9};
    ledger_t ledger;
    dima_heap_t *heap = new_heap((dima_heap_options_t){.backing = ledger_open(&ledger), .unshared = unshared});
    unsigned char *array = NULL;
    for (size_t at = 0, old_size = 0; at < LENGTH(sizes); old_size = sizes[at++]) {
        size_t size = sizes[at], kept = size < old_size ? size : old_size;
        array = dima_heap_reallocate(heap, array, size);
        CHECK(array != NULL && is_aligned(array, 16) && dima_heap_array_size(array) == size);
        CHECK(all_bytes_are(array, kept, 0xff) && all_bytes_are(array + kept, size - kept, 0));
        CHECK(dima_heap_stats(heap).live == 1 && dima_heap_stats(heap).live_bytes == size);
        memset(array, 0xff, size);
    }
    finish_heap(heap);
    ledger_close(&ledger);
}

TEST(growing_in_small_steps_copies_little) {
    dima_heap_t *heap = new_heap((dima_heap_options_t){.unshared = true});
    size_t copied = 0;
    void *array = NULL;
    for (size_t size = 0; size < MIB; size += 100) {
        uintptr_t before = (uintptr_t)array;
        array = dima_heap_reallocate(heap, array, size);
        copied += (uintptr_t)array != before ? size : 0;
    }
    CHECK(copied < 3 * MIB);
    finish_heap(heap);
}

TEST(a_refused_reallocation_changes_nothing_and_shrinking_never_fails) {
    ledger_t ledger;
    dima_heap_t *heap = new_heap((dima_heap_options_t){.backing = ledger_open(&ledger), .limit_bytes = 100000});
    void *array = memset(new_array(heap, 40000), 7, 40000);
    CHECK(dima_heap_reallocate(heap, array, 70000) == NULL && dima_heap_reallocate(heap, array, SIZE_MAX) == NULL);
    array = dima_heap_reallocate(heap, array, 45000); /* with no room to spare */
    ledger_fail(&ledger, 0, SIZE_MAX);
    CHECK(array != NULL && dima_heap_reallocate(heap, array, 50000) == NULL);
    CHECK(dima_heap_array_size(array) == 45000 && all_bytes_are(array, 40000, 7));
    CHECK(dima_heap_reallocate(heap, array, 1) == array && dima_heap_stats(heap).live_bytes == 1);
    finish_heap(heap);
    ledger_close(&ledger);
}

TEST_BOTH(an_uncleared_array_is_counted_like_any_other, unshared) {
    dima_heap_t *heap = new_heap((dima_heap_options_t){.limit_bytes = MIB, .unshared = unshared});
    for (size_t size = 0; size < 200000; size = size * 2 + 1) {
        void *array = dima_heap_allocate_uninit(heap, size);
        CHECK(array != NULL && dima_heap_array_size(array) == size && dima_heap_stats(heap).live_bytes == size);
        CHECK_EQUAL(dima_get_ref_count(memset(array, 0xff, size)), 1);
        CHECK_EQUAL(dima_get_ref_count(dima_retain(array)), 2);
        dima_heap_release(heap, array);
        dima_heap_release(heap, array);
        array = new_array(heap, size);
        CHECK(all_bytes_are(array, size, 0));
        dima_heap_release(heap, array);
    }
    CHECK(dima_heap_allocate_uninit(heap, MIB) == NULL && dima_get_ref_count(NULL) == 0);
    finish_heap(heap);
}

static size_t evicted_bytes;

static bool evict(void *array, void *heap) {
    evicted_bytes += dima_heap_array_size(array);
    dima_heap_release(heap, array);
    return true;
}

TEST_BOTH(evacuation_makes_room_for_any_size_at_a_proportionate_cost, unshared) {
    const size_t wanted[] = {3000, 100000, 1000000, 5000000};
    dima_heap_t *heap = new_heap((dima_heap_options_t){.limit_bytes = 16 * MIB, .unshared = unshared});
    uint64_t random = 3;
    for (size_t at = 0; at < LENGTH(wanted); at++) {
        while (dima_heap_allocate(heap, 100 + random_next(&random) % 1900) != NULL) {
        }
        evicted_bytes = 0;
        dima_heap_evacuate(heap, wanted[at], evict, heap);
        CHECK(evicted_bytes < wanted[at] / 4 * 5 + 128 * KIB);
        dima_heap_release(heap, new_array(heap, wanted[at]));
    }
    finish_heap(heap);
}

TEST(evacuation_finds_a_tiny_block_after_many_holes) {
    for (size_t limit = 128 * KIB; limit < 128 * KIB + 512; limit += 32) {
        dima_heap_t *heap = new_heap((dima_heap_options_t){.limit_bytes = limit, .unshared = true});
        drain_heap(heap, *fill_heap(heap, 16, SIZE_MAX));
        dima_heap_trim(heap);
        dima_heap_evacuate(heap, limit, evict, heap);
        CHECK_EQUAL(dima_heap_stats(heap).held_bytes, 0);
        finish_heap(heap);
    }
}

TEST(sizes_that_swing_together_all_keep_their_blocks) {
    dima_heap_t *heap = new_heap((dima_heap_options_t){.unshared = true});
    for (int round = 0; round < 6; round++) {
        void **last = NULL;
        for (size_t at = 0; at < 20000; at++) {
            void **array = new_array(heap, 500 + at % 3 * 500);
            *array = last;
            last = array;
        }
        size_t peak = dima_heap_stats(heap).held_bytes;
        drain_heap(heap, last);
        CHECK(round > 0 || dima_heap_stats(heap).held_bytes < 8 * MIB);
        CHECK(round < 3 || dima_heap_stats(heap).held_bytes == peak);
    }
    finish_heap(heap);
}
