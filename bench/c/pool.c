/* The workloads for counted values. One operation is an allocation and its release. */
#include "pool_contestant.h"

#include <semaphore.h>

#define PASS_OPERATIONS 20000
#define QUEUE_BATCHES 8
#define LONGEST_COUNTED_NS 100000

static value_t **values; /* job.live for each thread */
static uint32_t *shuffled;
static uint64_t random_state;

static void prepare(kind_t kind, size_t arrays) {
    values = scratch(arrays * job.live * sizeof(value_t *));
    pool_open(kind);
}

static size_t repeats(void) {
    return (PASS_OPERATIONS + job.live - 1) / job.live;
}

INLINE value_t *make_value(size_t number) {
    value_t *value = pool_allocate();
    value->words[1] = number;
    escape(value);
    return value;
}

INLINE void fill(value_t **array, size_t count) {
    for (size_t i = 0; i < count; i++) {
        array[i] = make_value(i);
    }
}

INLINE void drain(value_t **array, size_t count, kind_t kind) {
    for (size_t i = 0; i < count; i++) {
        pool_release(array[i], kind);
    }
}

INLINE void churn(value_t **array, size_t count, size_t operations) {
    uint64_t state = random_state;
    for (size_t i = 0; i < operations; i++) {
        size_t index = random_below(&state, count);
        pool_release(array[index], PLAIN);
        array[index] = make_value(i);
    }
    random_state = state;
}

static size_t one_pass(size_t thread) {
    (void)thread;
    for (size_t i = 0; i < PASS_OPERATIONS; i++) {
        pool_release(make_value(i), PLAIN);
    }
    return PASS_OPERATIONS;
}

static void run_one(void) {
    prepare(PLAIN, 1);
    time_passes(one_pass);
}

static size_t fill_pass(size_t thread) {
    (void)thread;
    for (size_t left = repeats(); left > 0; left--) {
        fill(values, job.live);
        drain(values, job.live, PLAIN);
    }
    return repeats() * job.live;
}

static void run_fill(void) {
    prepare(PLAIN, 1);
    time_passes(fill_pass);
}

static size_t churn_pass(size_t thread) {
    (void)thread;
    churn(values, job.live, PASS_OPERATIONS);
    return PASS_OPERATIONS;
}

static void run_churn(void) {
    prepare(PLAIN, 1);
    fill(values, job.live);
    time_passes(churn_pass);
}

/* As a program that looks at what it replaces would. */
static size_t churn_read_pass(size_t thread) {
    (void)thread;
    uint64_t state = random_state, total = 0;
    value_t **array = values;
    for (size_t i = 0, count = job.live; i < PASS_OPERATIONS; i++) {
        size_t index = random_below(&state, count);
        total += array[index]->words[0];
        pool_release(array[index], PLAIN);
        array[index] = make_value(i);
    }
    require(total == PASS_OPERATIONS, "a value lost its default");
    random_state = state;
    return PASS_OPERATIONS;
}

static void run_churn_read(void) {
    prepare(PLAIN, 1);
    fill(values, job.live);
    time_passes(churn_read_pass);
}

/* One fill, in a process that has allocated nothing yet. */
static void run_first_growth(void) {
    prepare(PLAIN, 1);
    uint64_t start = now();
    fill(values, job.live);
    report((double)(now() - start) / (double)job.live, "ns/op");
}

static size_t refill_pass(size_t thread) {
    (void)thread;
    value_t **array = values;
    const uint32_t *order = shuffled;
    size_t count = job.live;
    for (size_t left = repeats(); left > 0; left--) {
        fill(array, count);
        for (size_t i = 0; i < count; i++) {
            pool_release(array[order[i]], PLAIN);
        }
    }
    return repeats() * count;
}

static void run_refill(void) {
    prepare(PLAIN, 1);
    shuffled = scratch(job.live * sizeof(*shuffled));
    for (size_t i = 0; i < job.live; i++) {
        size_t other = random_below(&random_state, i + 1);
        shuffled[i] = shuffled[other];
        shuffled[other] = (uint32_t)i;
    }
    time_passes(refill_pass);
}

static value_t *build_tree(size_t nodes) {
    value_t *node = pool_allocate();
    if (nodes > 1) {
        node->children[0] = build_tree(nodes / 2);
    }
    if (nodes > 2) {
        node->children[1] = build_tree((nodes - 1) / 2);
    }
    return node;
}

static size_t tree_pass(size_t thread) {
    (void)thread;
    for (size_t left = repeats(); left > 0; left--) {
        value_t *root = build_tree(job.live);
        escape(root);
        pool_release(root, TREE);
    }
    return repeats() * job.live;
}

static void run_tree(void) {
    pool_open(TREE);
    time_passes(tree_pass);
}

static size_t retain_pass(size_t thread) {
    (void)thread;
    value_t **array = values;
    size_t count = job.live;
    for (size_t left = repeats(); left > 0; left--) {
        for (size_t i = 0; i < count; i++) {
            pool_retain(array[i]);
        }
        escape(array);
        drain(array, count, PLAIN);
    }
    return repeats() * count;
}

static void run_retain(void) {
    prepare(PLAIN, 1);
    fill(values, job.live);
    time_passes(retain_pass);
}

static size_t create_pass(size_t thread) {
    (void)thread;
    for (size_t left = repeats(); left > 0; left--) {
        fill(values, job.live);
        pool_close(values, job.live);
        pool_open(PLAIN);
    }
    return repeats() * job.live;
}

static void run_create(void) {
    prepare(PLAIN, 1);
    time_passes(create_pass);
}

static size_t shared_fill_pass(size_t thread) {
    value_t **array = values + thread * job.live;
    fill(array, job.live);
    drain(array, job.live, SHARED);
    return job.live;
}

static void run_shared_fill(void) {
    prepare(SHARED, job.threads);
    time_threads(shared_fill_pass, job.threads);
}

/* One end of a producer's queue to its consumer. */
typedef struct queue_end_t {
    _Alignas(128) sem_t ready; /* the batches that this end may take */
    size_t taken;
} queue_end_t;
static queue_end_t *queue_ends;

/* Even threads produce, and odd ones consume. */
static size_t handoff_pass(size_t thread) {
    queue_end_t *end = &queue_ends[thread];
    value_t **batch = values + (thread / 2 * QUEUE_BATCHES + end->taken++ % QUEUE_BATCHES) * job.live;
    sem_wait(&end->ready);
    if (thread % 2 == 0) {
        fill(batch, job.live);
    } else {
        drain(batch, job.live, SHARED);
    }
    sem_post(&queue_ends[thread ^ 1].ready);
    return thread % 2 * job.live;
}

static void run_handoff(void) {
    prepare(SHARED, job.threads * QUEUE_BATCHES);
    queue_ends = scratch(2 * job.threads * sizeof(queue_end_t));
    for (size_t i = 0; i < 2 * job.threads; i++) {
        sem_init(&queue_ends[i].ready, 0, i % 2 == 0 ? QUEUE_BATCHES : 0);
    }
    time_threads(handoff_pass, 2 * job.threads);
}

static void run_resident(void) {
    prepare(PLAIN, 1);
    double before = resident_bytes();
    fill(values, job.live);
    report((resident_bytes() - before) / (double)job.live, "resident-B/value");
}

/* Keeps a random 1% of the values, and replaces those 100 times over. */
static void run_shrink(void) {
    prepare(PLAIN, 1);
    double before = resident_bytes();
    fill(values, job.live);
    double peak = resident_bytes() - before;
#ifdef POOL_CAPACITY
    double peak_capacity = (double)POOL_CAPACITY();
#endif
    size_t count = job.live;
    while (count > job.live / 100 + 1) {
        size_t index = random_below(&random_state, count);
        pool_release(values[index], PLAIN);
        values[index] = values[--count];
    }
    churn(values, count, 100 * count);
    report(100 * (resident_bytes() - before) / peak, "resident-%");
#ifdef POOL_CAPACITY
    report(100 * (double)POOL_CAPACITY() / peak_capacity, "capacity-%");
#endif
}

/* Times each step of a fill and a drain, one reading of the clock included. */
static void run_latency(void) {
    prepare(PLAIN, 1);
    uint32_t *counts = scratch((LONGEST_COUNTED_NS + 1) * sizeof(*counts));
    fill_pass(0);
    uint64_t worst = 0;
    uint64_t last = now();
    for (size_t i = 0; i < 2 * job.live; i++) {
        if (i < job.live) {
            values[i] = make_value(i);
        } else {
            pool_release(values[i - job.live], PLAIN);
        }
        uint64_t took = now() - last;
        last += took;
        worst = took > worst ? took : worst;
        counts[took < LONGEST_COUNTED_NS ? took : LONGEST_COUNTED_NS]++;
    }
    size_t percentile = LONGEST_COUNTED_NS;
    for (size_t slower = counts[percentile]; slower <= 2 * job.live / 1000; slower += counts[percentile]) {
        percentile--;
    }
    report((double)percentile, "p99.9-ns");
    report((double)worst, "worst-ns");
}

int main(int argc, char **argv) {
    static const workload_t workloads[] = {
        {"one", run_one},
        {"fill", run_fill},
        {"churn", run_churn},
        {"refill", run_refill},
        {"tree", run_tree},
        {"retain", run_retain},
        {"create", run_create},
        {"shared-fill", run_shared_fill},
        {"handoff", run_handoff},
        {"resident", run_resident},
        {"shrink", run_shrink},
        {"latency", run_latency},
        {"churn-read", run_churn_read},
        {"first-growth", run_first_growth},
    };
    return run_workload(argc, argv, workloads, sizeof(workloads) / sizeof(workloads[0]));
}
