/* Memory as the kernel counts it. `make mallocs` repeats these on other mallocs. */
#include "test.h"

#ifdef __linux__

#include "../internal.h"
#include "thread.h"

#include <sys/mman.h>
#include <sys/resource.h>

static size_t status_bytes(const char *field) {
    char line[200];
    FILE *status = fopen("/proc/self/status", "r");
    CHECK(status != NULL);
    do {
        CHECK(fgets(line, sizeof(line), status) != NULL);
    } while (strncmp(line, field, strlen(field)) != 0);
    (void)fclose(status);
    return strtoul(line + strlen(field), NULL, 10) * KIB;
}

static size_t start;

static void start_counting(void) {
    if (is_watched() || test_scaled(20) != 20) {
        test_skip("a tool or an emulator has memory of its own");
    }
    start = status_bytes("VmRSS:");
}

#define CHECK_RESIDENT(most) CHECK_EQUAL(excess_mib("VmRSS:", most), 0)

static size_t excess_mib(const char *field, size_t most) {
    size_t bytes = status_bytes(field);
    return bytes > start + most ? (bytes - start - most) / MIB + 1 : 0;
}

static size_t page_faults(void) {
    struct rusage usage;
    CHECK(getrusage(RUSAGE_SELF, &usage) == 0);
    return (size_t)usage.ru_minflt;
}

static void *touched(void *memory, size_t size) {
    for (size_t at = 0; at < size; at += 4 * KIB) {
        ((volatile char *)memory)[at] = 1;
    }
    return memory;
}

static void on_threads(size_t count, void (*run)(void *argument), void *argument) {
    test_thread_t *threads[64];
    for (size_t at = 0; at < count; at++) {
        threads[at] = test_thread_start(run, argument);
    }
    for (size_t at = 0; at < count; at++) {
        test_thread_join(threads[at]);
    }
}

static uint64_t next_seed(void) {
    static uint64_t seeds;
    return __atomic_add_fetch(&seeds, 1, __ATOMIC_RELAXED);
}

/* From `least` up, with as many in each of the doublings. */
static size_t mixed_size(uint64_t *random, size_t least, uint32_t doublings) {
    least <<= random_next(random) % doublings;
    return least + random_next(random) % least;
}

/* Each thread evicts the oldest arrays, whoever made them. */
static void cache_in_order(void *heap) {
    static void *ring[4096];
    static size_t oldest, newest;
    uint64_t random = next_seed();
    for (int made = 0; made < 1500; made++) {
        size_t size = mixed_size(&random, KIB, 11);
        void *array;
        while ((array = dima_heap_allocate(heap, size)) == NULL) {
            size_t at = __atomic_fetch_add(&oldest, 1, __ATOMIC_RELAXED) % LENGTH(ring);
            dima_heap_release(heap, __atomic_exchange_n(&ring[at], NULL, __ATOMIC_ACQ_REL));
        }
        size_t at = __atomic_fetch_add(&newest, 1, __ATOMIC_RELAXED) % LENGTH(ring);
        dima_heap_release(heap, __atomic_exchange_n(&ring[at], touched(array, size), __ATOMIC_ACQ_REL));
    }
}

TEST(a_limit_bounds_what_is_resident_in_the_process) {
    start_counting();
    dima_heap_t *heap = new_heap((dima_heap_options_t){.limit_bytes = 128 * MIB});
    on_threads(8, cache_in_order, heap);
    CHECK_EQUAL(excess_mib("VmHWM:", 128 * MIB / 100 * 115 + 16 * MIB), 0);
    finish_heap(heap);
    CHECK_RESIDENT(16 * MIB);
}

/* The values are chained, so the test has no memory of its own. */
static void fill_and_drain(dima_head_t *head, size_t count) {
    void **last = NULL;
    while (count-- > 0) {
        void **value = new_value(head);
        *value = last;
        last = value;
    }
    for (void **previous; last != NULL; last = previous) {
        previous = *last;
        dima_release(&head, last);
    }
}

TEST_BOTH(a_drained_head_leaves_what_it_holds_in_the_process, shared) {
    start_counting();
    dima_head_t *head = new_head((dima_head_options_t){.type_size = 72, .shared = shared});
    for (size_t count = 1000000; count <= 4000000; count += 1000000) {
        fill_and_drain(head, count);
        CHECK_RESIDENT(dima_head_stats(head).held_bytes + count * 80 / 10);
    }
    dima_head_trim(head);
    CHECK_RESIDENT(16 * MIB);
    finish_head(head);
}

TEST(a_destroyed_heap_leaves_nothing_in_the_process) {
    start_counting();
    dima_heap_t *heap = new_heap((dima_heap_options_t){.limit_bytes = 0});
    dima_heap_release(heap, new_array(heap, 16 * MIB));
    dima_heap_trim(heap);
    for (size_t at = 0; at < 300000; at++) {
        new_array(heap, 100 + at * 7 % 1900);
    }
    finish_heap(heap);
    CHECK_RESIDENT(16 * MIB);
}

TEST(untouched_pages_and_old_advice_cost_nothing_in_the_process) {
    start_counting();
    dima_stack_t *stacks[200];
    for (size_t at = 0; at < LENGTH(stacks); at++) {
        stacks[at] = new_stack((dima_stack_options_t){.capacity = 2 * MIB});
        push(stacks[at], 100, 1, NULL);
    }
    dima_heap_t *heap = new_heap((dima_heap_options_t){.limit_bytes = 0});
    touched(new_array(heap, 512 * MIB), 1);
    CHECK_RESIDENT(16 * MIB);
    finish_heap(heap);
    for (size_t at = 0; at < LENGTH(stacks); at++) {
        finish_stack(stacks[at]);
    }
    dima_head_t *head = new_head((dima_head_options_t){.type_size = 72});
    fill_and_drain(head, 2000000);
    finish_head(head);

    void *sparse[400];
    for (size_t at = 0; at < LENGTH(sparse); at++) {
        sparse[at] = touched(malloc(MIB / 2), 1);
    }
    CHECK_RESIDENT(16 * MIB);
    for (size_t at = 0; at < LENGTH(sparse); at++) {
        free(sparse[at]);
    }
}

TEST_BOTH(a_large_array_is_zero_whatever_malloc_left_in_the_process, locked) {
    start_counting();
    dima_heap_t *heap = new_heap((dima_heap_options_t){.limit_bytes = 0});
    for (size_t round = 0, size = 300 * KIB; round < 4; round++) {
        void *volatile earlier = memset(malloc(size), 0xff, size);
        CHECK(!locked || mlock((char *)earlier + size / 2, 1) == 0);
        free(earlier);
        CHECK(all_bytes_are(new_array(heap, 280 * KIB), 280 * KIB, 0));
    }
    finish_heap(heap);
}

TEST(large_arrays_take_the_address_space_that_malloc_would_in_the_process) {
    start_counting();
    dima_heap_t *heap = new_heap((dima_heap_options_t){.limit_bytes = 0});
    rlim_t most = status_bytes("VmSize:") + 512 * MIB;
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){most, most}) == 0);
    void *pieces[1024];
    size_t from_malloc = 0, from_heap = 0;
    /* A malloc may round a size up, so it is asked for the array and its header. */
    while (from_malloc < LENGTH(pieces) && (pieces[from_malloc] = malloc(2 * MIB + 32)) != NULL) {
        from_malloc++;
    }
    for (size_t at = 0; at < from_malloc; at++) {
        free(pieces[at]);
    }
    while (dima_heap_allocate(heap, 2 * MIB) != NULL) {
        from_heap++;
    }
    CHECK(from_malloc > 100 && from_heap >= from_malloc / 10 * 9);
    finish_heap(heap);
}

TEST(a_stacks_spike_leaves_little_in_the_process) {
    start_counting();
    dima_stack_t *stack = new_stack((dima_stack_options_t){.capacity = 4 * KIB, .grow = true});
    for (size_t size = 0; size < 256 * MIB; size += 4 * KIB) {
        push(stack, 4 * KIB, 8, NULL);
    }
    dima_stack_reset(stack);
    CHECK(dima_stack_capacity(stack) < 8 * MIB);
    CHECK_RESIDENT(8 * MIB);
    finish_stack(stack);
}

TEST(swings_stop_faulting_and_idle_memory_goes_back_in_the_process) {
    start_counting();
    dima_head_t *head = new_head((dima_head_options_t){.type_size = 1000});
    dima_heap_t *heap = new_heap((dima_heap_options_t){.limit_bytes = 0});
    size_t faults = 0;
    for (int swing = 0; swing < 8; swing++) {
        faults = swing <= 3 ? page_faults() : faults;
        fill_and_drain(head, 50000);
        dima_heap_release(heap, touched(new_array(heap, 5000000), 5000000));
    }
    CHECK(page_faults() - faults < 100);
    dima_review(DIMA_IDLE_SECONDS - 2);
    CHECK(dima_process_stats().held_bytes > 50 * MIB);
    dima_review(DIMA_IDLE_SECONDS + 1);
    CHECK(dima_process_stats().held_bytes < 12 * MIB);
    CHECK_RESIDENT(16 * MIB);
    finish_head(head);
    finish_heap(heap);
}

static void use_many_sizes(void *heap) {
    void *arrays[1000];
    uint64_t random = next_seed();
    for (size_t at = 0; at < LENGTH(arrays); at++) {
        arrays[at] = new_array(heap, mixed_size(&random, 16, 11));
    }
    for (size_t at = 0; at < LENGTH(arrays); at++) {
        dima_heap_release(heap, arrays[at]);
    }
}

TEST(finished_threads_leave_little_in_the_process) {
    start_counting();
    dima_heap_t *heap = new_heap((dima_heap_options_t){.limit_bytes = 0});
    on_threads(64, use_many_sizes, heap);
    CHECK(dima_heap_stats(heap).held_bytes < 16 * MIB);
    finish_heap(heap);
}

/* Were a trim to work through malloc's free memory, as malloc_trim does, that would leave the count. */
TEST(trim_leaves_mallocs_own_memory_in_the_process) {
    start_counting();
    static void *chunks[10000];
    for (size_t at = 0; at < LENGTH(chunks); at++) {
        chunks[at] = touched(malloc(16 * KIB), 16 * KIB);
    }
    for (size_t at = 0; at < LENGTH(chunks); at += 2) {
        free(chunks[at]);
    }
    dima_stack_t *stack = new_stack((dima_stack_options_t){.capacity = 16, .grow = true});
    dima_head_t *head = new_head((dima_head_options_t){.type_size = 8});
    push(stack, 100, 1, NULL);
    fill_and_drain(head, 100);
    size_t before = status_bytes("VmRSS:");
    dima_stack_reset(stack);
    dima_stack_trim(stack);
    dima_head_trim(head);
    CHECK(status_bytes("VmRSS:") + 8 * MIB > before);
    finish_stack(stack);
    finish_head(head);
}

static void trim_own_stack(void *argument) {
    (void)argument;
    dima_stack_t *stack = new_stack((dima_stack_options_t){.capacity = 16, .grow = true});
    for (int round = 0; round < 200; round++) {
        push(stack, 100 * KIB, 8, NULL);
        dima_stack_reset(stack);
        dima_stack_trim(stack);
        CHECK_EQUAL(dima_stack_capacity(stack), 16);
    }
    finish_stack(stack);
}

TEST(threads_trim_their_own_stacks_at_once_in_the_process) {
    on_threads(4, trim_own_stack, NULL);
}

#endif
