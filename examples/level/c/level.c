// Loads a game level, runs a fight in it, and prints what is dropped and when:
// ../main.go in C. From the repository's root:
//
//     cc -Icsrc csrc/*.c examples/level/c/level.c -o level && ./level
#include <dima.h>

#include <stdio.h>
#include <stdlib.h>

enum { FIGHTERS = 3, FRAMES = 3, STACK_BYTES = 4096 };

typedef struct fighter_t {
    int health, damage;
} fighter_t;

/* Needed only while the level loads, so it lives in temporary memory. */
typedef struct config_t {
    int width, height;
    fighter_t fighters[FIGHTERS];
} config_t;

/* Stands for any resource: a file, a connection, a decoder. */
typedef struct track_t {
    const char *name;
} track_t;

/* Lives in resident memory, and owns its music. */
typedef struct level_t {
    int width, height;
    track_t *music;
} level_t;

/* Lives in a pool. Its target is weak, so being hunted keeps nobody alive. */
typedef struct entity_t {
    fighter_t fighter;
    int id;
    dima_weak_t target;
} entity_t;

/* Aimed in one frame, it lands in the next. */
typedef struct blow_t {
    int attacker, damage;
    dima_weak_t target;
} blow_t;

typedef struct frame_t {
    int number;
    size_t count;
    blow_t blows[];
} frame_t;

static void require_memory(bool succeeded) {
    if (!succeeded) {
        (void)fputs("level: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
}

static void drop_config(void *value) {
    (void)value;
    puts("  drop config");
}

static void drop_level(void *value) {
    level_t *level = value;
    puts("  drop level");
    printf("  close %s\n", level->music->name);
    free(level->music);
}

static void drop_entity(void *value, void *context) {
    (void)context;
    printf("  drop entity %d\n", ((entity_t *)value)->id);
}

static void drop_frame(void *value) {
    printf("  drop blows of frame %d\n", ((frame_t *)value)->number);
}

/* Makes a ring in which each entity hunts the one before it. Each keeps the count
 * of 1 that dima_allocate gave it until it is killed. */
static void spawn(dima_head_t **entities, const config_t *config) {
    entity_t *ring[FIGHTERS];
    for (int i = 0; i < FIGHTERS; i++) {
        ring[i] = dima_allocate(entities);
        require_memory(ring[i] != NULL);
        *ring[i] = (entity_t){.fighter = config->fighters[i], .id = i + 1};
    }
    for (int i = 0; i < FIGHTERS; i++) {
        require_memory(dima_weak_create(*entities, ring[i], &ring[(i + 1) % FIGHTERS]->target));
    }
}

static void load(dima_double_ended_t *memory, dima_head_t **entities) {
    dima_stack_t *temp = dima_double_ended_chunk(memory, DIMA_TEMP_DATA);
    dima_stack_t *resident = dima_double_ended_chunk(memory, DIMA_RESIDENT_DATA);
    dima_marker_t start = dima_stack_marker(temp);

    config_t *config = dima_stack_alloc(temp, sizeof(config_t), _Alignof(config_t), drop_config);
    require_memory(config != NULL);
    *config = (config_t){.width = 16, .height = 9, .fighters = {{9, 4}, {4, 3}, {3, 2}}};
    printf("  config in temporary memory: %d fighters\n", FIGHTERS);

    track_t *music = malloc(sizeof(track_t));
    level_t *level = dima_stack_alloc(resident, sizeof(level_t), _Alignof(level_t), drop_level);
    require_memory(music != NULL && level != NULL);
    music->name = "cave.ogg";
    *level = (level_t){.width = config->width, .height = config->height, .music = music};
    printf("  level in resident memory: %d by %d\n", level->width, level->height);

    spawn(entities, config);
    printf("  entities in a pool: %zu\n", dima_get_used_count(*entities));

    require_memory(dima_stack_reset_to_marker(temp, start));
}

/* Adds the entity's blow to the frame. */
static bool aim(void *value, void *context) {
    const entity_t *entity = value;
    frame_t *frame = context;
    frame->blows[frame->count++] = (blow_t){entity->id, entity->fighter.damage, entity->target};
    return true;
}

static void land(const blow_t *blow, dima_head_t **entities) {
    entity_t *target = dima_weak_upgrade(&blow->target);
    if (target == NULL) {
        printf("  entity %d finds its target gone\n", blow->attacker);
        return;
    }
    target->fighter.health -= blow->damage;
    printf("  entity %d hits entity %d: health %d\n", blow->attacker, target->id, target->fighter.health);
    if (target->fighter.health <= 0) {
        dima_release(entities, target); /* the count that dima_allocate gave */
    }
    dima_release(entities, target); /* the count that dima_weak_upgrade added */
}

/* Swaps two stacks each frame, so what one frame makes lasts through the next. */
static void play(dima_stack_t *stacks[2], dima_head_t **entities) {
    const frame_t *previous = NULL;
    for (int number = 1; number <= FRAMES; number++) {
        printf("frame %d\n", number);
        dima_stack_t *current = stacks[number % 2];
        dima_stack_reset(current);
        for (size_t i = 0; previous != NULL && i < previous->count; i++) {
            land(&previous->blows[i], entities);
        }
        size_t size = sizeof(frame_t) + dima_get_used_count(*entities) * sizeof(blow_t);
        frame_t *frame = dima_stack_alloc(current, size, _Alignof(frame_t), drop_frame);
        require_memory(frame != NULL);
        frame->number = number;
        dima_head_visit(*entities, aim, frame);
        printf("  blows aimed: %zu\n", frame->count);
        previous = frame;
    }
}

int main(void) {
    dima_double_ended_t *memory = dima_double_ended_create(STACK_BYTES);
    dima_stack_t *frames[2] = {dima_stack_create(STACK_BYTES), dima_stack_create(STACK_BYTES)};
    require_memory(memory != NULL && frames[0] != NULL && frames[1] != NULL);
    dima_head_t *entities;
    dima_head_options_t options = {.name = "entity", .type_size = sizeof(entity_t), .drop = drop_entity};
    require_memory(dima_head_create(&options, &entities) == DIMA_OK);

    puts("load");
    load(memory, &entities);
    play(frames, &entities);
    puts("quit");

    dima_stack_destroy(frames[1]);
    dima_stack_destroy(frames[0]);
    dima_destroy_head(&entities);
    dima_double_ended_destroy(memory);
    return EXIT_SUCCESS;
}
