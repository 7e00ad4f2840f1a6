/* Heads' drops, awkward ones above all. */
#include "test.h"

#include "thread.h"

typedef struct node_t node_t;
struct node_t {
    node_t *next;
    dima_head_t **next_head;
};

static dima_head_t *heads[2];
static size_t drops;

static void open_heads(dima_head_drop_fn drop, bool first_shared, bool second_shared) {
    dima_head_options_t options = {.type_size = sizeof(node_t), .drop = drop, .context = &drops};
    options.shared = first_shared;
    heads[0] = new_head(options);
    options.shared = second_shared;
    heads[1] = new_head(options);
}

static void close_heads(void) {
    for (size_t at = 0; at < LENGTH(heads); at++) {
        if (heads[at] != NULL) {
            CHECK_WHOLE(dima_head_check(heads[at]));
        }
        dima_destroy_head(&heads[at]);
    }
}

static void drop_node(void *value, void *context) {
    node_t *node = value;
    count_drop(value, context);
    if (node->next != NULL) {
        dima_release(node->next_head, node->next);
    }
}

/* A list that starts in heads[0] and goes round `head_count` heads. */
static node_t *new_chain(size_t length, size_t head_count, node_t **last) {
    node_t *first = new_value(heads[0]);
    *last = first;
    for (size_t at = 1; at < length; at++) {
        (*last)->next_head = &heads[at % head_count];
        (*last)->next = new_value(heads[at % head_count]);
        *last = (*last)->next;
    }
    return first;
}

static void inspect_dying(void *value, void *context) {
    CHECK(all_bytes_are(value, 16, 7) && !dima_is_valid(value));
    count_drop(value, context);
}

TEST_BOTH(drop_runs_once_at_the_last_release_and_sees_the_value, shared) {
    for (int variant = 0; variant < 4; variant++) {
        drops = 0;
        dima_head_t *head = new_head((dima_head_options_t){.type_size = 16,
                                                           .spare_bytes = variant % 2 ? DIMA_NO_SPARE : 0,
                                                           .drop = inspect_dying,
                                                           .context = &drops,
                                                           .shared = shared,
                                                           .zero_on_release = variant >= 2});
        void *value = memset(new_value(head), 7, 16);
        dima_release(&head, dima_retain(value));
        CHECK_EQUAL(drops, 0);
        dima_release(&head, value);
        CHECK_EQUAL(drops, 1);
        finish_head(head);
        CHECK_EQUAL(drops, 1);
    }
}

static void release_first(void *node) {
    dima_release(&heads[0], node);
}

static void check_long_chain(size_t head_count) {
    size_t length = test_scaled(10000000);
    node_t *last;
    test_thread_join(test_thread_start(release_first, new_chain(length, head_count, &last)));
    CHECK_EQUAL(drops, length);
    CHECK_EQUAL(dima_process_stats().live, 0);
    close_heads();
}

TEST_BOTH(a_chain_of_ten_million_drops_on_a_small_stack, shared) {
    open_heads(drop_node, shared, shared);
    check_long_chain(1);
}

TEST_BOTH(a_chain_between_two_heads_drops_on_a_small_stack, one_shared) {
    open_heads(drop_node, false, one_shared);
    check_long_chain(2);
}

static void drop_and_breed(void *value, void *context) {
    count_drop(value, context);
    if (drops < 2000) {
        void **young = new_values(heads[0], 3);
        CHECK(young[0] != value && young[1] != value && young[2] != value);
        release_values(heads[0], young, 3);
    }
}

TEST_BOTH(a_drop_may_allocate_and_release, shared) {
    open_heads(drop_and_breed, shared, shared);
    dima_release(&heads[0], new_value(heads[0]));
    CHECK_EQUAL(drops, 1 + 3 * 1999);
    CHECK_EQUAL(dima_get_used_count(heads[0]), 0);
    close_heads();
}

/* Each of these takes a lock, so a drop that ran under one would hang. */
static void drop_and_manage(void *value, void *context) {
    CHECK(dima_reserve(&heads[0], 500));
    dima_head_trim(heads[0]);
    CHECK(dima_get_active_capacity(heads[0]) > 0 && dima_process_stats().allocators == 2);
    drop_node(value, context);
}

TEST_BOTH(a_drop_runs_with_no_lock_held, shared) {
    open_heads(drop_and_manage, shared, shared);
    node_t *last;
    dima_release(&heads[0], new_chain(100, 1, &last));
    CHECK_EQUAL(drops, 100);
    close_heads();
}

TEST_BOTH(destroy_drops_a_cycle_across_blocks_once, shared) {
    open_heads(drop_node, shared, shared);
    node_t *last;
    node_t *first = new_chain(1000, 1, &last);
    *last = (node_t){first, &heads[0]};
    close_heads();
    CHECK_EQUAL(drops, 1000);
}

TEST_BOTH(heads_that_refer_to_each_other_are_destroyed_in_any_order, shared) {
    for (size_t first_to_go = 0; first_to_go < 2; first_to_go++) {
        drops = 0;
        open_heads(drop_node, shared, shared);
        node_t *last;
        node_t *first = new_chain(1000, 2, &last);
        *last = (node_t){dima_retain(first), &heads[0]};
        dima_destroy_head(&heads[first_to_go]);
        close_heads();
        CHECK_EQUAL(drops, 1000);
    }
}

static dima_weak_t weak_to_first;

static void drop_while_closing(void *value, void *context) {
    const node_t *node = value;
    CHECK(node->next->next != NULL); /* dropped or not, it is readable */
    CHECK(dima_allocate(&heads[0]) == NULL && dima_weak_upgrade(&weak_to_first) == NULL);
    dima_release(&heads[0], node->next);
    drop_node(value, context);
}

TEST_BOTH(during_destroy_values_are_readable_and_allocation_fails, shared) {
    open_heads(drop_while_closing, shared, shared);
    node_t *last;
    node_t *first = new_chain(100, 1, &last);
    *last = (node_t){first, &heads[0]};
    weak_to_first = new_weak(heads[0], first);
    close_heads();
    CHECK_EQUAL(drops, 100);
}

static void drop_and_destroy_second(void *value, void *context) {
    drop_node(value, context);
    if (((node_t *)value)->next != NULL) {
        dima_destroy_head(&heads[1]);
    }
}

TEST_BOTH(a_drop_may_destroy_another_head, shared) {
    open_heads(drop_and_destroy_second, shared, shared);
    free(new_values(heads[1], 5));
    node_t *last;
    dima_release(&heads[0], new_chain(2, 2, &last));
    CHECK(drops == 7 && heads[1] == NULL);
    close_heads();
}

static void drop_and_upgrade(void *value, void *context) {
    CHECK(dima_weak_upgrade(&weak_to_first) == NULL);
    count_drop(value, context);
}

TEST_BOTH(a_dying_value_cannot_be_upgraded, shared) {
    open_heads(drop_and_upgrade, shared, shared);
    void *value = new_value(heads[0]);
    weak_to_first = new_weak(heads[0], value);
    dima_release(&heads[0], value);
    CHECK_EQUAL(drops, 1);
    close_heads();
}
