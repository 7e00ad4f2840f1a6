/* Double-ended stacks, starting with the examples of the design they come from. */
#include "test.h"

typedef struct monster_t {
    uint32_t hp;
    uint32_t level;
} monster_t;

static char dropped[16];

static void note(char letter) {
    dropped[strlen(dropped)] = letter;
}

static void drop_monster(void *value) {
    note(((monster_t *)value)->hp == 1 ? 'M' : '?');
}

static void drop_dragon(void *value) {
    note(*(uint8_t *)value == 1 ? 'D' : '?');
}

static void drop_config(void *value) {
    note(*(uint32_t *)value == 42 ? 'C' : '?');
}

static void drop_level(void *value) {
    note(*(uint32_t *)value == 42 ? 'L' : '?');
}

static monster_t *push_monster(dima_stack_t *stack) {
    monster_t *monster = push(stack, sizeof(*monster), _Alignof(monster_t), drop_monster);
    *monster = (monster_t){1, 1};
    return monster;
}

static void push_dragon(dima_stack_t *stack) {
    *(uint8_t *)push(stack, 1, 1, drop_dragon) = 1;
}

static uint32_t *load_level(dima_stack_t *for_config, dima_stack_t *for_level) {
    uint32_t *config = push(for_config, 4, 4, drop_config);
    *config = 42;
    uint32_t *level = push(for_level, 4, 4, drop_level);
    *level = *config;
    return level;
}

static dima_double_ended_t *pair;
static dima_stack_t *temp, *resident;

static void open_pair(size_t capacity) {
    pair = dima_double_ended_create(capacity);
    CHECK(pair != NULL);
    temp = dima_double_ended_chunk(pair, DIMA_TEMP_DATA);
    resident = dima_double_ended_chunk(pair, DIMA_RESIDENT_DATA);
}

static void close_pair(void) {
    CHECK_WHOLE(dima_stack_check(temp));
    CHECK_WHOLE(dima_stack_check(resident));
    dima_double_ended_destroy(pair);
}

TEST(one_stack_drops_the_level_with_its_config) {
    dima_stack_t *stack = dima_stack_create(100);
    dima_marker_t marker = dima_stack_marker(stack);
    load_level(stack, stack);
    CHECK(dima_stack_reset_to_marker(stack, marker));
    CHECK(strcmp(dropped, "LC") == 0);
    finish_stack(stack);
}

TEST(pair_drops_the_config_and_keeps_the_level) {
    open_pair(100);
    uint32_t *level = load_level(temp, resident);
    dima_stack_reset(temp);
    CHECK(strcmp(dropped, "C") == 0 && *level == 42);
    close_pair();
    CHECK(strcmp(dropped, "CL") == 0);
}

TEST(pair_gives_each_chunk_an_aligned_half) {
    const size_t capacities[] = {100, 101, 0, 1, 2, 4097};
    for (size_t at = 0; at < LENGTH(capacities); at++) {
        open_pair(capacities[at]);
        CHECK_EQUAL(dima_stack_capacity(temp), capacities[at] / 2);
        CHECK_EQUAL(dima_stack_capacity(resident), capacities[at] / 2);
        CHECK(is_aligned(dima_stack_base(temp), 64) && is_aligned(dima_stack_base(resident), 64));
        close_pair();
    }
}

TEST(pair_allocates_in_either_chunk) {
    open_pair(100);
    monster_t *one = push_monster(temp);
    monster_t *other = push_monster(resident);
    CHECK(one != other && one->level == 1 && other->hp == 1);
    close_pair();
}

TEST(pair_chunk_does_not_borrow_from_the_other) {
    open_pair(100);
    CHECK(dima_stack_alloc(temp, 51, 1, NULL) == NULL);
    memset(push(temp, 50, 1, NULL), 0xff, 50);
    CHECK(dima_stack_alloc(temp, 1, 1, NULL) == NULL);
    CHECK(all_bytes_are(push(resident, 50, 1, NULL), 50, 0));
    CHECK(all_bytes_are(dima_stack_base(temp), 50, 0xff));
    close_pair();
}

TEST(pair_marker_is_the_first_unused_byte) {
    open_pair(100);
    CHECK_EQUAL(dima_stack_marker(temp).offset, 0);
    monster_t *monster = push_monster(temp);
    CHECK((char *)dima_stack_base(temp) + dima_stack_marker(temp).offset == (char *)(monster + 1));
    CHECK_EQUAL(dima_stack_marker(resident).offset, 0);
    close_pair();
}

TEST(pair_reset_drops_newest_first) {
    open_pair(100);
    push_monster(temp);
    push_dragon(temp);
    dima_stack_reset(temp);
    CHECK(strcmp(dropped, "DM") == 0);
    CHECK_EQUAL(dima_stack_marker(temp).offset, 0);
    close_pair();
    CHECK(strcmp(dropped, "DM") == 0);
}

TEST(pair_reset_to_marker_drops_only_what_is_above) {
    open_pair(100);
    push_monster(temp);
    dima_marker_t marker = dima_stack_marker(temp);
    push_dragon(temp);
    CHECK(marker.offset != 0 && dima_stack_marker(temp).offset > marker.offset);
    CHECK(!dima_stack_reset_to_marker(resident, marker));
    CHECK(dima_stack_reset_to_marker(temp, marker));
    CHECK(strcmp(dropped, "D") == 0);
    CHECK_EQUAL(dima_stack_marker(temp).offset, marker.offset);
    close_pair();
}

TEST(pair_destroy_drops_temporary_then_resident) {
    open_pair(200);
    push_monster(resident);
    load_level(temp, resident);
    push_dragon(temp);
    close_pair();
    CHECK(strcmp(dropped, "DCLM") == 0);
    dima_double_ended_destroy(NULL);
}

TEST(pair_halves_its_limit) {
    dima_stack_options_t options = {.capacity = 100, .limit_bytes = 20000, .grow = true};
    CHECK_EQUAL(dima_double_ended_create_with(&options, &pair), DIMA_OK);
    for (dima_chunk_type_t type = DIMA_TEMP_DATA; type <= DIMA_RESIDENT_DATA; type++) {
        dima_stack_t *chunk = dima_double_ended_chunk(pair, type);
        while (dima_stack_alloc(chunk, 1, 1, NULL) != NULL) {
        }
        CHECK_EQUAL(dima_stack_used(chunk), 10000);
    }
    dima_double_ended_destroy(pair);

    options.limit_bytes = 99;
    CHECK(dima_double_ended_create_with(&options, &pair) == DIMA_LIMIT && pair == NULL);
    CHECK(dima_double_ended_create(SIZE_MAX - 7) == NULL);
}

TEST(pair_refuses_an_unknown_chunk) {
    open_pair(100);
    CHECK_ABORTS(dima_double_ended_chunk(pair, (dima_chunk_type_t)2),
                 "dima_double_ended_chunk on a double-ended stack: unknown chunk type");
}

TEST(pair_refuses_to_destroy_one_chunk) {
    open_pair(100);
    CHECK_ABORTS(dima_stack_destroy(resident), "dima_stack_destroy on a stack: it is one chunk");
}

static void destroy_pair(void *value) {
    (void)value;
    dima_double_ended_destroy(pair);
}

TEST_BOTH(pair_refuses_destroy_from_a_drop, in_temp) {
    open_pair(100);
    dima_stack_t *chunk = in_temp ? temp : resident;
    push(chunk, 1, 1, destroy_pair);
    CHECK_ABORTS(dima_stack_reset(chunk), "dima_double_ended_destroy on a stack: called from a drop");
}
