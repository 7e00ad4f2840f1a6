/* Misuse aborts, under NDEBUG too, with a message that names the operation and the head. */
#include "test.h"

static dima_head_t *head;
static dima_stack_t *stack;

static void *open_with_value(dima_head_drop_fn drop, bool shared) {
    static size_t drops;
    char name[] = "Enemy";
    head = new_head(
        (dima_head_options_t){.name = name, .type_size = 8, .drop = drop, .context = &drops, .shared = shared});
    memset(name, 0, sizeof(name));
    return new_value(head);
}

static void *open_with_dead_value(dima_head_drop_fn drop, bool shared) {
    void *value = open_with_value(drop, shared);
    dima_release(&head, value);
    return value;
}

TEST_BOTH(double_release_aborts, shared) {
    void *value = open_with_dead_value(NULL, shared);
    CHECK_ABORTS(dima_release(&head, value), "dima_release on Enemy: the value is dead");
}

TEST_BOTH(double_release_after_a_drop_aborts, shared) {
    void *value = open_with_dead_value(count_drop, shared);
    CHECK_ABORTS(dima_release(&head, value), "dima_release on Enemy: the value is dead");
}

TEST_BOTH(double_release_from_deep_in_a_free_list_aborts, shared) {
    open_with_value(NULL, shared);
    void **values = new_values(head, 100);
    void *value = values[5];
    release_values(head, values, 100);
    CHECK_ABORTS(dima_release(&head, value), "dima_release on Enemy: the value is dead");
}

TEST_BOTH(retain_of_a_dead_value_aborts, shared) {
    void *value = open_with_dead_value(NULL, shared);
    CHECK_ABORTS(dima_retain(value), "dima_retain on Enemy: the value is dead");
}

TEST_BOTH(retain_of_a_value_in_an_emptied_block_aborts, shared) {
    void *value = open_with_dead_value(NULL, shared);
    CHECK_EQUAL(dima_get_active_capacity(head), 0);
    CHECK_ABORTS(dima_retain(value), "dima_retain on Enemy: the value is dead");
}

TEST_BOTH(weak_of_a_dead_value_aborts, shared) {
    void *value = open_with_dead_value(NULL, shared);
    CHECK_ABORTS(new_weak(head, value), "dima_weak_create on Enemy: the value is dead");
}

/* Each of these drops misuses its dying value. */
#define DROP_THAT(name, misuse)                    \
    static void name(void *value, void *context) { \
        (void)value;                               \
        (void)context;                             \
        (void)(misuse);                            \
    }
DROP_THAT(retain_self, dima_retain(value))
DROP_THAT(release_self, dima_release(&head, value))
DROP_THAT(weaken_self, new_weak(head, value))
DROP_THAT(destroy_own_head, dima_destroy_head(&head))

TEST_BOTH(retain_of_a_dying_value_aborts, shared) {
    CHECK_ABORTS(open_with_dead_value(retain_self, shared), "dima_retain on Enemy: the value is dying");
}

TEST_BOTH(release_of_a_dying_value_aborts, shared) {
    CHECK_ABORTS(open_with_dead_value(release_self, shared), "dima_release on Enemy: the value is dying");
}

TEST_BOTH(weak_of_a_dying_value_aborts, shared) {
    CHECK_ABORTS(open_with_dead_value(weaken_self, shared), "dima_weak_create on Enemy: the value is dying");
}

TEST_BOTH(retain_during_destroy_aborts, shared) {
    open_with_value(retain_self, shared);
    CHECK_ABORTS(dima_destroy_head(&head), "dima_retain on Enemy: the value is dying");
}

TEST_BOTH(destroy_from_the_heads_own_drop_aborts, shared) {
    CHECK_ABORTS(open_with_dead_value(destroy_own_head, shared), "dima_destroy_head on Enemy: called from inside");
}

TEST_BOTH(destroy_during_destroy_aborts, shared) {
    open_with_value(destroy_own_head, shared);
    CHECK_ABORTS(dima_destroy_head(&head), "dima_destroy_head on Enemy: called from inside");
}

static void *foreign_value(bool shared) {
    open_with_value(NULL, shared);
    return new_value(new_head((dima_head_options_t){.type_size = 8, .shared = shared}));
}

TEST_BOTH(last_release_to_the_wrong_head_aborts, shared) {
    void *value = foreign_value(shared);
    CHECK_ABORTS(dima_release(&head, value), "dima_release on Enemy: wrong head");
}

TEST_BOTH(any_release_to_the_wrong_head_aborts, shared) {
    void *value = dima_retain(foreign_value(shared));
    CHECK_ABORTS(dima_release(&head, value), "dima_release on Enemy: wrong head");
}

TEST_BOTH(weak_from_the_wrong_head_aborts, shared) {
    void *value = foreign_value(shared);
    CHECK_ABORTS(new_weak(head, value), "dima_weak_create on Enemy: wrong head");
}

/* There are 2^20 - 1 stamps, so the last of these heads would have the first's again. */
TEST_BOTH(last_release_to_a_head_made_a_million_heads_earlier_aborts, shared) {
    open_with_value(NULL, shared);
    for (size_t made = 0; made < test_scaled((1U << 20) - 2); made++) {
        dima_head_t *passing = dima_init_head(NULL, 8);
        dima_destroy_head(&passing);
    }
    void *value = new_value(new_head((dima_head_options_t){.type_size = 8, .shared = shared}));
    CHECK_ABORTS(dima_release(&head, value), "dima_release on Enemy: wrong head");
}

static void *allocate_packed(void *context, size_t size, size_t align) {
    static char memory[256 * 1024];
    size_t *used = context;
    char *piece = memory + *used + (-(uintptr_t)(memory + *used) & (align - 1));
    *used = (size_t)(piece - memory) + size;
    CHECK(*used <= sizeof(memory));
    return piece;
}

static void deallocate_nothing(void *context, void *memory, size_t size) {
    (void)context;
    (void)memory;
    (void)size;
}

TEST_BOTH(release_from_the_block_next_door_aborts, shared) {
    size_t used = 0;
    dima_backing_t packed = {allocate_packed, deallocate_nothing, &used};
    dima_head_options_t options = {.type_size = 8, .spare_bytes = DIMA_NO_SPARE, .backing = &packed, .shared = shared};
    dima_head_t *neighbour = new_head(options);
    dima_release(&neighbour, new_value(neighbour)); /* from now on it allocates only blocks */
    options.name = "Enemy";
    options.align = 64;
    head = new_head(options);
    new_value(head);
    void *value = new_value(neighbour);
    CHECK_ABORTS(dima_release(&head, value), "dima_release on Enemy: wrong head");
}

/* Stands in for 2^28 - 3 retains; the last one that is allowed is real. */
static void *saturate(void *value) {
    dima_slot_of(value)->header += (UINT64_C(1) << 28) - 3;
    return dima_retain(value);
}

TEST_BOTH(count_overflow_aborts, shared) {
    void *value = saturate(open_with_value(NULL, shared));
    CHECK_ABORTS(dima_retain(value), "dima_retain on Enemy: count overflow");
}

TEST_BOTH(count_overflow_by_upgrade_aborts, shared) {
    void *value = saturate(open_with_value(NULL, shared));
    dima_weak_t weak = new_weak(head, value);
    CHECK_ABORTS(dima_weak_upgrade(&weak), "dima_weak_upgrade on Enemy: count overflow");
}

TEST_BOTH(allocate_after_destroy_aborts, shared) {
    open_with_value(NULL, shared);
    dima_destroy_head(&head);
    CHECK_ABORTS(dima_allocate(&head), "dima_allocate on a NULL head");
}

TEST(reserve_on_no_head_aborts) {
    CHECK_ABORTS(dima_reserve(&head, 1), "dima_reserve on a NULL head");
}

TEST(trim_on_no_head_aborts) {
    CHECK_ABORTS(dima_head_trim(NULL), "dima_head_trim on a NULL head");
}

TEST(visit_on_no_head_aborts) {
    CHECK_ABORTS(dima_head_visit(NULL, NULL, NULL), "dima_head_visit on a NULL head");
}

static void *dead_array(dima_heap_t **heap) {
    *heap = new_heap((dima_heap_options_t){.limit_bytes = 0});
    void *array = new_array(*heap, 100);
    dima_heap_release(*heap, array);
    return array;
}

TEST(double_release_of_an_array_aborts) {
    dima_heap_t *heap;
    void *array = dead_array(&heap);
    CHECK_ABORTS(dima_heap_release(heap, array), "dima_heap_release on a heap: the value is dead");
}

TEST(retain_of_a_dead_array_aborts) {
    dima_heap_t *heap;
    CHECK_ABORTS(dima_retain(dead_array(&heap)), "dima_retain on a heap: the value is dead");
}

TEST_BOTH(reallocation_of_an_array_with_two_owners_aborts, unshared) {
    dima_heap_t *heap = new_heap((dima_heap_options_t){.unshared = unshared});
    void *array = dima_retain(new_array(heap, 10));
    CHECK_ABORTS(dima_heap_reallocate(heap, array, 11), "dima_heap_reallocate on a heap: the array has other owners");
}

TEST_BOTH(reallocation_of_a_dead_array_aborts, unshared) {
    dima_heap_t *heap = new_heap((dima_heap_options_t){.unshared = unshared});
    void *array = new_array(heap, 10);
    dima_heap_release(heap, array);
    CHECK_ABORTS(dima_heap_reallocate(heap, array, 11), "dima_heap_reallocate on a heap: the value is dead");
}

TEST_BOTH(reallocation_in_the_wrong_heap_aborts, unshared) {
    dima_heap_t *heap = new_heap((dima_heap_options_t){.unshared = unshared});
    new_array(heap, 10);
    void *array = new_array(new_heap((dima_heap_options_t){.unshared = unshared}), 10);
    CHECK_ABORTS(dima_heap_reallocate(heap, array, 11), "dima_heap_reallocate on a heap: wrong");
}

TEST_BOTH(count_of_a_dead_value_aborts, shared) {
    void *value = open_with_dead_value(NULL, shared);
    CHECK_ABORTS(dima_get_ref_count(value), "dima_get_ref_count on Enemy: the value is dead");
}

TEST_BOTH(release_to_the_wrong_heap_aborts, of_a_size_it_has) {
    dima_heap_t *heap;
    dead_array(&heap);
    void *array = new_array(new_heap((dima_heap_options_t){.limit_bytes = 0}), of_a_size_it_has ? 100 : 5000);
    CHECK_ABORTS(dima_heap_release(heap, array), "dima_heap_release on a heap: wrong hea");
}

TEST_BOTH(release_of_an_array_to_a_head_aborts, shared) {
    open_with_value(NULL, shared);
    void *array = new_array(new_heap((dima_heap_options_t){.limit_bytes = 0}), 8);
    CHECK_ABORTS(dima_release(&head, array), "dima_release on Enemy: wrong head");
}

static void open_stack(dima_drop_fn drop, bool grow) {
    stack = new_stack((dima_stack_options_t){.capacity = 100, .grow = grow});
    push(stack, grow ? 200 : 8, 8, drop);
}

static void allocate_on_own_stack(void *value) {
    (void)value;
    push(stack, 0, 1, NULL);
}

static void reset_own_stack(void *value) {
    (void)value;
    dima_stack_reset(stack);
}

static void destroy_own_stack(void *value) {
    (void)value;
    dima_stack_destroy(stack);
}

TEST_BOTH(alignment_of_zero_aborts, grow) {
    open_stack(NULL, grow);
    CHECK_ABORTS(dima_stack_alloc(stack, 8, 0, NULL), "dima_stack_alloc on a stack: bad alignment");
}

TEST_BOTH(alignment_of_three_aborts, with_drop) {
    open_stack(NULL, false);
    CHECK_ABORTS(dima_stack_alloc(stack, 8, 3, with_drop ? reset_own_stack : NULL),
                 "dima_stack_alloc on a stack: bad alignment");
}

TEST_BOTH(alloc_during_a_roll_back_aborts, grow) {
    open_stack(allocate_on_own_stack, grow);
    CHECK_ABORTS(dima_stack_reset(stack), "dima_stack_alloc on a stack: called from a drop");
}

TEST_BOTH(alloc_during_destroy_aborts, grow) {
    open_stack(allocate_on_own_stack, grow);
    CHECK_ABORTS(dima_stack_destroy(stack), "dima_stack_alloc on a stack: called from a drop");
}

TEST_BOTH(reset_during_a_roll_back_aborts, grow) {
    open_stack(reset_own_stack, grow);
    CHECK_ABORTS(dima_stack_reset(stack), "dima_stack_reset on a stack: called from a drop");
}

TEST_BOTH(destroy_during_a_roll_back_aborts, grow) {
    open_stack(destroy_own_stack, grow);
    CHECK_ABORTS(dima_stack_reset(stack), "dima_stack_destroy on a stack: called from a drop");
}
