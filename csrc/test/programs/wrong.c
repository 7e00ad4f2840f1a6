/* Deliberately wrong programs, for ASan and Valgrind to report.
 * Usage: wrong              lists the mistakes
 *        wrong NAME         makes one
 *        wrong NAME avoid   does all the same work but the last read */
#include "../../dima.h"

#include <stdio.h>
#include <stdlib.h>

static dima_head_t *head;
static dima_heap_t *heap;
static dima_stack_t *stack;

static char *use(char *value) {
    if (value == NULL) {
        abort();
    }
    *value = 1;
    return value;
}

static void ignore_drop(void *value, void *context) {
    (void)value;
    (void)context;
}

static char *released_value(dima_head_options_t options) {
    options.type_size = 32;
    (void)dima_head_create(&options, &head);
    char *value = use(dima_allocate(&head));
    dima_release(&head, value);
    use(dima_allocate(&head));
    return value;
}

static char *after_release(void) {
    return released_value((dima_head_options_t){.shared = false});
}

static char *after_shared_release(void) {
    return released_value((dima_head_options_t){.shared = true});
}

static char *after_drop(void) {
    return released_value((dima_head_options_t){.drop = ignore_drop});
}

static char *after_wipe(void) {
    return released_value((dima_head_options_t){.zero_on_release = true});
}

static char *after_roll_back(void) {
    stack = dima_stack_create(256);
    use(dima_stack_alloc(stack, 8, 8, NULL));
    dima_marker_t marker = dima_stack_marker(stack);
    char *value = use(dima_stack_alloc(stack, 32, 8, NULL));
    (void)dima_stack_reset_to_marker(stack, marker);
    use(dima_stack_alloc(stack, 32, 8, NULL));
    return value;
}

static char *after_reset_of_a_later_segment(void) {
    (void)dima_stack_create_with(&(dima_stack_options_t){.capacity = 16, .grow = true}, &stack);
    char *value = use(dima_stack_alloc(stack, 32, 8, NULL));
    dima_stack_reset(stack);
    use(dima_stack_alloc(stack, 32, 8, NULL));
    return value;
}

static char *above_the_top(void) {
    stack = dima_stack_create(256);
    return use(dima_stack_alloc(stack, 32, 8, NULL)) + 32;
}

static char *after_array_release(void) {
    (void)dima_heap_create(NULL, &heap);
    char *array = use(dima_heap_allocate(heap, 1000));
    dima_heap_release(heap, array);
    use(dima_heap_allocate(heap, 1000));
    return array + 999;
}

static char *after_an_array_shrinks(void) {
    (void)dima_heap_create(NULL, &heap);
    return use(dima_heap_reallocate(heap, use(dima_heap_allocate(heap, 1000)), 900)) + 900;
}

static char *past_a_value(void) {
    head = dima_init_head(NULL, 24);
    char *value = use(dima_allocate(&head));
    use(dima_allocate(&head));
    return value + 24;
}

static char *past_an_array_that_fills_its_slot(void) {
    (void)dima_heap_create(NULL, &heap);
    char *array = use(dima_heap_allocate(heap, 32));
    use(dima_heap_allocate(heap, 32));
    return array + 32;
}

static char *past_an_array(void) {
    (void)dima_heap_create(NULL, &heap);
    return use(dima_heap_allocate(heap, 1000)) + 1000;
}

#define MISTAKE(name) \
    { #name, name }

static const struct {
    const char *name;
    char *(*dead_byte)(void);
} mistakes[] = {
    MISTAKE(after_release),   MISTAKE(after_shared_release),
    MISTAKE(after_drop),      MISTAKE(after_wipe),
    MISTAKE(after_roll_back), MISTAKE(after_reset_of_a_later_segment),
    MISTAKE(above_the_top),   MISTAKE(after_array_release),
    MISTAKE(past_an_array),   MISTAKE(after_an_array_shrinks),
    MISTAKE(past_a_value),    MISTAKE(past_an_array_that_fills_its_slot),
};

int main(int argc, char **argv) {
    for (size_t at = 0; at < sizeof(mistakes) / sizeof(mistakes[0]); at++) {
        if (argc == 1) {
            (void)puts(mistakes[at].name);
        } else if (strcmp(argv[1], mistakes[at].name) == 0) {
            const volatile char *byte = mistakes[at].dead_byte();
            printf("%d\n", argc == 2 ? *byte : 0);
        }
    }
    dima_destroy_head(&head);
    dima_heap_destroy(heap);
    dima_stack_destroy(stack);
    return 0;
}
