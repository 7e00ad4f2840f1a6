/* Shared heads and heaps under many threads. The tests' own atomics are relaxed
 * wherever the library is to do the ordering, so ThreadSanitizer judges it alone. */
#include "test.h"

#include "thread.h"

#include <sched.h>

#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

enum { WORKERS = 3, BATCH = 100, FRESH = 0x11, DEAD = 0x22 };

typedef struct item_t {
    uint64_t state;
    uint64_t marks[WORKERS];
} item_t;

static dima_head_t *head;
static dima_heap_t *heap; /* if set, items come from here */
static size_t least_array = sizeof(item_t);
static size_t made, drops, stopping;
static size_t numbers[WORKERS] = {0, 1, 2};
static test_thread_t *workers[WORKERS];

static size_t bump(size_t *counter) {
    return __atomic_add_fetch(counter, 1, __ATOMIC_RELAXED);
}

static void wait_for(const size_t *counter, size_t least) {
    while (__atomic_load_n(counter, __ATOMIC_ACQUIRE) < least) {
        (void)sched_yield();
    }
}

static void announce(size_t *counter) {
    (void)__atomic_add_fetch(counter, 1, __ATOMIC_RELEASE);
}

static void drop_item(void *value, void *context) {
    item_t *item = value;
    CHECK_EQUAL(item->state, FRESH);
    item->state = DEAD;
    count_drop(value, context);
}

static void open_head(dima_head_drop_fn drop, size_t spare_bytes) {
    head = new_head((dima_head_options_t){.name = "Item",
                                          .default_value = &(item_t){.state = FRESH},
                                          .type_size = sizeof(item_t),
                                          .spare_bytes = spare_bytes,
                                          .drop = drop,
                                          .context = &drops,
                                          .shared = true});
}

static void open_source(bool in_heap) {
    if (in_heap) {
        heap = new_heap((dima_heap_options_t){.limit_bytes = 0});
    } else {
        open_head(drop_item, 0);
    }
}

static item_t *make_item(void) {
    size_t serial = bump(&made);
    item_t *item = heap != NULL ? new_array(heap, least_array << serial % 4) : new_value(head);
    CHECK(all_bytes_are(item->marks, sizeof(item->marks), 0));
    return item;
}

static void release_item(item_t *item) {
    if (heap != NULL) {
        dima_heap_release(heap, item);
    } else {
        dima_release(&head, item);
    }
}

static dima_stats_t source_stats(void) {
    return heap != NULL ? dima_heap_stats(heap) : dima_head_stats(head);
}

static void trim_source(void) {
    if (heap != NULL) {
        dima_heap_trim(heap);
    } else {
        dima_head_trim(head);
    }
}

static void close_source(void) {
    CHECK(source_stats().live == 0 && source_stats().live_bytes == 0);
    trim_source();
    CHECK_EQUAL(source_stats().held_bytes, 0);
    if (heap != NULL) {
        finish_heap(heap);
    } else {
        CHECK_EQUAL(drops, made);
        finish_head(head);
    }
}

static void start_workers(void (*run)(void *number)) {
    for (size_t at = 0; at < WORKERS; at++) {
        workers[at] = test_thread_start(run, &numbers[at]);
    }
}

static void stop_workers(void) {
    announce(&stopping);
    for (size_t at = 0; at < WORKERS; at++) {
        test_thread_join(workers[at]);
    }
}

/* A slot that was handed out twice would show as a changed mark. */
static void churn_once(void *unused) {
    (void)unused;
    item_t *items[BATCH];
    for (size_t at = 0; at < BATCH; at++) {
        items[at] = make_item();
        items[at]->marks[0] = (uintptr_t)&items[at];
    }
    for (size_t at = 0; at < BATCH; at++) {
        CHECK(items[at]->marks[0] == (uintptr_t)&items[at]);
        release_item(items[at]);
    }
}

static void churn(void *number) {
    for (size_t round = 1; DIMA_PEEK(stopping) == 0; round++) {
        churn_once(number);
        if (round % 16 == 0) {
            (void)sched_yield();
        }
    }
}

/* Runs `action` again and again, while the workers make `count` items. */
static void during_churn(void (*action)(void), size_t count) {
    start_workers(churn);
    while (DIMA_PEEK(made) < count) {
        action();
    }
    stop_workers();
}

typedef struct queue_t {
    item_t *items[1024];
    size_t pushed;
    size_t popped;
} queue_t;

static queue_t queues[WORKERS];

static size_t items_per_producer(void) {
    return test_scaled(200) * LENGTH(queues[0].items);
}

static void produce(void *number) {
    queue_t *queue = &queues[*(size_t *)number];
    for (size_t at = 0, count = items_per_producer(); at < count; at++) {
        wait_for(&queue->popped, at < LENGTH(queue->items) ? 0 : at + 1 - LENGTH(queue->items));
        item_t *item = make_item();
        item->marks[0] = at;
        queue->items[at % LENGTH(queue->items)] = item;
        announce(&queue->pushed);
    }
}

TEST_BOTH(producers_and_a_consumer_hold_level_memory, in_heap) {
    open_source(in_heap);
    start_workers(produce);
    for (size_t at = 0, count = items_per_producer(); at < count; at++) {
        for (queue_t *queue = queues; queue < queues + WORKERS; queue++) {
            wait_for(&queue->pushed, at + 1);
            item_t *item = queue->items[at % LENGTH(queue->items)];
            announce(&queue->popped);
            CHECK_EQUAL(item->marks[0], at);
            release_item(item);
        }
        CHECK(at % 256 != 0 || source_stats().held_bytes < 2 * MIB);
    }
    stop_workers();
    close_source();
}

enum { ROUND_ITEMS = 2000 };
static item_t *round_items[ROUND_ITEMS];
static dima_weak_t round_weaks[ROUND_ITEMS];
static size_t arrivals;

static void line_up(void) {
    size_t ticket = bump(&arrivals);
    wait_for(&arrivals, (ticket + WORKERS - 1) / WORKERS * WORKERS);
}

/* Each round, the workers start together on new items with `owners` references each. */
static void race_over_items(void (*run)(void *number), size_t owners) {
    for (size_t round = 0; round < test_scaled(60); round++) {
        for (size_t at = 0; at < ROUND_ITEMS; at++) {
            round_items[at] = make_item();
            round_weaks[at] = owners == 1 ? new_weak(head, round_items[at]) : round_weaks[at];
            for (size_t owner = 1; owner < owners; owner++) {
                dima_retain(round_items[at]);
            }
        }
        start_workers(run);
        stop_workers();
    }
    close_source();
}

static void drop_marked(void *value, void *context) {
    const item_t *item = value;
    CHECK(item->marks[0] == 1 && item->marks[1] == 1 && item->marks[2] == 1);
    drop_item(value, context);
}

static void mark_and_release(void *number) {
    line_up();
    for (size_t at = 0; at < ROUND_ITEMS; at++) {
        release_item(dima_retain(round_items[at]));
        round_items[at]->marks[*(size_t *)number] = 1;
        release_item(round_items[at]);
    }
}

TEST(the_last_of_many_owners_drops_once_and_sees_every_write) {
    open_head(drop_marked, 0);
    race_over_items(mark_and_release, WORKERS);
}

TEST(the_last_of_many_owners_frees_an_array_once) {
    open_source(true);
    race_over_items(mark_and_release, WORKERS);
}

static void release_or_upgrade(void *number) {
    line_up();
    for (size_t at = 0; at < ROUND_ITEMS; at++) {
        if (*(size_t *)number == 0) {
            release_item(round_items[at]);
            item_t *successor = make_item();
            (void)new_weak(head, successor);
            successor->marks[0] = 1;
            release_item(successor);
            continue;
        }
        item_t *item = dima_weak_upgrade(&round_weaks[at]);
        CHECK(item == NULL || (item == round_items[at] && item->state == FRESH && item->marks[0] == 0));
        release_item(item);
    }
}

TEST_BOTH(upgrade_races_with_the_last_release, with_no_spare) {
    open_head(drop_item, with_no_spare ? DIMA_NO_SPARE : 0);
    race_over_items(release_or_upgrade, 1);
}

TEST_BOTH(trim_during_churn, in_heap) {
    open_source(in_heap);
    during_churn(trim_source, test_scaled(400000));
    close_source();
}

static void reserve_and_measure(void) {
    CHECK(dima_reserve(&head, 2000) && dima_get_active_capacity(head) >= 2000);
    dima_head_trim(head);
}

TEST(reserve_during_churn) {
    open_source(false);
    during_churn(reserve_and_measure, test_scaled(200000));
    close_source();
}

static size_t idlers;

static void churn_then_idle(void *number) {
    churn_once(number);
    announce(&idlers);
    wait_for(&stopping, 1);
    churn_once(number);
}

TEST_BOTH(trim_recovers_the_caches_of_idle_threads, in_heap) {
    open_source(in_heap);
    start_workers(churn_then_idle);
    wait_for(&idlers, WORKERS);
    CHECK(source_stats().held_bytes > 0);
    trim_source();
    CHECK_EQUAL(source_stats().held_bytes, 0);
    stop_workers();
    close_source();
}

TEST(a_limit_is_not_used_up_by_the_caches_of_idle_threads) {
    head = new_head((dima_head_options_t){.type_size = sizeof(item_t), .limit_bytes = 32 * KIB, .shared = true});
    start_workers(churn_then_idle);
    wait_for(&idlers, WORKERS);
    CHECK(dima_reserve(&head, 600));
    size_t capacity = dima_head_stats(head).held_bytes / (sizeof(item_t) + 16) - 10;
    release_values(head, new_values(head, capacity), capacity);
    stop_workers();
    finish_head(head);
}

TEST_BOTH(finished_threads_strand_a_bounded_amount, in_heap) {
    open_source(in_heap);
    for (size_t round = 0; round < test_scaled(100); round++) {
        start_workers(churn_once);
        stop_workers();
        CHECK(source_stats().held_bytes < 2 * MIB);
    }
    close_source();
}

static void churn_then_wait(void *number) {
    churn_once(number);
    announce(&idlers);
    wait_for(&stopping, 1);
}

TEST_BOTH(threads_may_outlive_what_they_used, in_heap) {
    open_source(in_heap);
    start_workers(churn_then_wait);
    wait_for(&idlers, WORKERS);
    dima_heap_destroy(heap);
    dima_destroy_head(&head);
    stop_workers();
    CHECK_EQUAL(dima_process_stats().held_bytes, 0);
}

static bool count_kept(void *value, void *context) {
    const item_t *item = value;
    CHECK_EQUAL(item->state, FRESH); /* the default: never what the slot held before */
    *(size_t *)context += (size_t)item->marks[1];
    return true;
}

static void visit_all(void) {
    size_t kept = 0;
    dima_head_visit(head, count_kept, &kept);
    CHECK_EQUAL(kept, 1);
}

TEST(visit_while_others_work_sees_only_whole_values) {
    open_source(false);
    item_t *kept = make_item();
    kept->marks[1] = 1;
    during_churn(visit_all, test_scaled(1000000));
    release_item(kept);
    close_source();
}

static void use_private_allocators(void *unused) {
    (void)unused;
    while (DIMA_PEEK(stopping) == 0) {
        size_t own_drops = 0;
        dima_head_t *own = new_head(
            (dima_head_options_t){.type_size = 8, .spare_bytes = 1, .drop = count_drop, .context = &own_drops});
        dima_stack_t *stack = new_stack((dima_stack_options_t){.capacity = 64, .grow = true});
        release_values(own, new_values(own, BATCH), BATCH / 2);
        for (int step = 0; step < 20; step++) {
            push(stack, 500, 8, NULL);
        }
        dima_stack_reset(stack);
        dima_stack_trim(stack);
        finish_stack(stack);
        finish_head(own);
        (void)bump(&arrivals);
    }
}

TEST(process_stats_and_is_valid_work_beside_other_threads) {
    open_source(false);
    item_t *kept = make_item();
    test_thread_t *sharer = test_thread_start(churn, NULL);
    start_workers(use_private_allocators);
    for (size_t rounds = test_scaled(1000); DIMA_PEEK(arrivals) < rounds; (void)sched_yield()) {
        dima_stats_t stats = dima_process_stats();
        CHECK(stats.allocators >= 1 && stats.allocators <= 1 + 2 * WORKERS);
        CHECK(stats.live < 100000 && stats.live_bytes < 16 * MIB && stats.held_bytes < 16 * MIB);
        CHECK(dima_is_valid(kept) && !dima_is_valid(&stats));
    }
    stop_workers();
    test_thread_join(sharer);
    release_item(kept);
    close_source();
}

static void release_the_same_item(void *number) {
    line_up();
    if (*(size_t *)number < 2) {
        release_item(round_items[0]);
    }
}

TEST_BOTH(double_release_from_two_threads_aborts, in_heap) {
    open_source(in_heap);
    round_items[0] = make_item();
    CHECK_ABORTS((start_workers(release_the_same_item), stop_workers()),
                 in_heap ? "dima_heap_release on a heap: the value is d" : "dima_release on Item: the value is d");
}

#ifndef _WIN32

static void trim_until_stopped(void *unused) {
    (void)unused;
    while (DIMA_PEEK(stopping) == 0) {
        trim_source();
        (void)sched_yield();
    }
}

TEST_BOTH(a_fork_during_churn_can_use_every_allocator, in_heap) {
    open_source(in_heap);
    least_array = 4 * KIB; /* caches overflow, so forks find their owners inside them */
    start_workers(churn);
    test_thread_t *trimmer = test_thread_start(trim_until_stopped, NULL);
    for (size_t round = 1; round <= test_scaled(40); round++) {
        wait_for(&made, round * 1000);
        pid_t child = fork();
        CHECK(child >= 0);
        if (child == 0) {
            (void)alarm(60);
            churn_once(NULL);
            trim_source();
            finish_head(dima_init_head(NULL, 8));
            _Exit(dima_process_stats().allocators == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
        }
        int status = -1;
        CHECK(waitpid(child, &status, 0) == child);
        CHECK_EQUAL(status, 0);
    }
    stop_workers();
    test_thread_join(trimmer);
    close_source();
}

#endif

static void use_a_cache(void *argument) {
    (void)argument;
    release_values(head, new_values(head, BATCH), BATCH);
}

TEST(slots_on_their_way_between_threads_pin_no_blocks_of_a_drained_head) {
    test_skip_if_watched();
    enum { COUNT = 100000, SIZE = 400 };
    head = new_head((dima_head_options_t){.type_size = SIZE, .shared = true});
    test_thread_join(test_thread_start(use_a_cache, NULL));
    void **values = new_values(head, COUNT);
    uint64_t random = 5;
    for (size_t left = COUNT; left > 0; left--) {
        size_t at = random_next(&random) % left;
        dima_release(&head, values[at]);
        values[at] = values[left - 1];
    }
    CHECK(dima_head_stats(head).held_bytes < 12 * MIB); /* of 40, without a trim */
    free(values);
    finish_head(head);
}
