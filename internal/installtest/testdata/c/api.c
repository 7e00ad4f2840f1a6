/* Uses each allocator. It is both C11 and C++17. */
#include <dima.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void require(bool condition) {
    if (!condition) {
        abort();
    }
}

static void drop_pooled(void *value, void *context) {
    (void)context;
    printf("pool drop %d\n", *(int *)value);
}

static void drop_stacked(void *value) {
    printf("stack drop %d\n", *(int *)value);
}

static void use_head(void) {
    int seven = 7;
    dima_head_options_t options;
    memset(&options, 0, sizeof(options));
    options.default_value = &seven;
    options.type_size = sizeof(seven);
    options.drop = drop_pooled;
    dima_head_t *head = NULL;
    require(dima_head_create(&options, &head) == DIMA_OK);
    void *value = dima_allocate(&head);
    dima_release(&head, dima_retain(value));
    dima_release(&head, value);
    dima_destroy_head(&head);
}

static void use_stack(void) {
    dima_stack_t *stack = dima_stack_create(256);
    require(stack != NULL);
    dima_marker_t start = dima_stack_marker(stack);
    for (int i = 1; i <= 2; i++) {
        int *value = (int *)dima_stack_alloc(stack, sizeof(int), sizeof(int), drop_stacked);
        require(value != NULL);
        *value = i;
    }
    require(dima_stack_reset_to_marker(stack, start));
    dima_stack_destroy(stack);
}

static void use_heap(void) {
    dima_heap_t *heap = NULL;
    require(dima_heap_create(NULL, &heap) == DIMA_OK);
    printf("array of %zu\n", dima_heap_array_size(dima_heap_allocate(heap, 100)));
    dima_heap_destroy(heap);
}

int main(void) {
    require(dima_version() == DIMA_VERSION);
    printf("version %d.%d.%d\n", DIMA_VERSION_MAJOR, DIMA_VERSION_MINOR, DIMA_VERSION_PATCH);
    use_head();
    use_stack();
    use_heap();
    printf("allocators %zu\n", dima_process_stats().allocators);
    return 0;
}
