/* The workloads for stacks. A frame is job.live values of three alternating
 * types, each written whole, and then a reset. One operation is one value. */
#include "stack_contestant.h"

#define PASS_OPERATIONS 20000
#define MOST_BYTES_PER_VALUE 64

typedef struct small_t {
    uint64_t a, b;
} small_t;

typedef struct medium_t {
    uint64_t a, b, c, d;
} medium_t;

typedef struct large_t {
    uint64_t a, b, c, d, e, f;
} large_t;

typedef struct bytes_t {
    uint8_t a, b, c;
} bytes_t;

typedef struct padded_t {
    uint8_t a;
    uint64_t b;
    uint16_t c;
} padded_t;

typedef struct odd_t {
    uint32_t a, b, c, d, e;
} odd_t;

typedef enum shape_t { MIXED, MIXED_WITH_DROP, PADDED } shape_t;

static arena_t *kept_arena;
static uint64_t dropped;

static drop_result_t drop_medium(void *value) {
    dropped += ((const medium_t *)value)->b;
    return DROP_RESULT;
}

#define PUSH(arena, T, drop, ...)                                        \
    do {                                                                 \
        void *memory = arena_alloc(arena, sizeof(T), _Alignof(T), drop); \
        if (memory == NULL) {                                            \
            abort();                                                     \
        }                                                                \
        *(T *)memory = (T){__VA_ARGS__};                                 \
        escape(memory);                                                  \
    } while (0)

/* Returns the number of values: job.live, up to a multiple of three. */
INLINE size_t push_frame(arena_t *arena, shape_t shape) {
    size_t count = job.live;
    size_t i = 0;
    for (; i < count; i += 3) {
        if (shape == PADDED) {
            PUSH(arena, bytes_t, NULL, (uint8_t)i, 1, 2);
            PUSH(arena, padded_t, NULL, 1, i, 2);
            PUSH(arena, odd_t, NULL, (uint32_t)i, 1, 2, 3, 4);
        } else {
            PUSH(arena, small_t, NULL, i, 1);
            PUSH(arena, medium_t, shape == MIXED_WITH_DROP ? drop_medium : NULL, i, 1, 2, 3);
            PUSH(arena, large_t, NULL, i, 1, 2, 3, 4, 5);
        }
    }
    return i;
}

INLINE size_t run_frames(shape_t shape) {
    size_t operations = 0;
    while (operations < PASS_OPERATIONS) {
        operations += push_frame(kept_arena, shape);
        arena_reset(kept_arena);
    }
    return operations;
}

static size_t frame_pass(size_t thread) {
    (void)thread;
    return run_frames(MIXED);
}

static size_t drop_pass(size_t thread) {
    (void)thread;
    dropped = 0;
    size_t operations = run_frames(MIXED_WITH_DROP);
    require(dropped == operations / 3, "a drop did not run");
    return operations;
}

static size_t padded_pass(size_t thread) {
    (void)thread;
    return run_frames(PADDED);
}

static arena_t *open_for_frame(void) {
    return arena_open((job.live + 3) * MOST_BYTES_PER_VALUE);
}

static size_t create_pass(size_t thread) {
    (void)thread;
    size_t operations = 0;
    while (operations < PASS_OPERATIONS) {
        arena_t *arena = open_for_frame();
        operations += push_frame(arena, MIXED);
        arena_close(arena);
    }
    return operations;
}

static void run_frame(void) {
    kept_arena = open_for_frame();
    time_passes(frame_pass);
}

static void run_drop(void) {
    kept_arena = open_for_frame();
    time_passes(drop_pass);
}

static void run_padded(void) {
    kept_arena = open_for_frame();
    time_passes(padded_pass);
}

static void run_create(void) {
    time_passes(create_pass);
}

int main(int argc, char **argv) {
    static const workload_t workloads[] = {
        {"frame", run_frame},
        {"frame-drop", run_drop},
        {"frame-padded", run_padded},
        {"create", run_create},
    };
    return run_workload(argc, argv, workloads, sizeof(workloads) / sizeof(workloads[0]));
}
