/* cJSON on an unshared heap. */
#include "../../csrc/test/test.h"

#include <cjson/cJSON.h>

static dima_heap_t *heap;

static void *allocate_for_json(size_t size) {
    return dima_heap_allocate_uninit(heap, size);
}

static void free_for_json(void *array) {
    dima_heap_release(heap, array);
}

/* Opens the heap, and returns a document of some 50 KB. */
static const char *open_json(size_t limit_bytes) {
    static char document[64 * KIB];
    heap = new_heap((dima_heap_options_t){.limit_bytes = limit_bytes, .unshared = true});
    cJSON_InitHooks(&(cJSON_Hooks){allocate_for_json, free_for_json});
    char *end = document;
    for (int id = 0; id < 1000; id++) {
        end +=
            snprintf(end, 60, "%c{\"id\":%d,\"tags\":[\"a\",null,true],\"name\":\"n%d\"}", id == 0 ? '[' : ',', id, id);
    }
    *end = ']';
    return document;
}

TEST(cjson_prints_what_it_parsed) {
    const char *document = open_json(0);
    cJSON *parsed = cJSON_Parse(document);
    char *printed = cJSON_PrintUnformatted(parsed);
    CHECK(printed != NULL && strcmp(printed, document) == 0 && dima_heap_stats(heap).live > 7000);
    cJSON_free(printed);
    cJSON_Delete(parsed);
    CHECK_EQUAL(dima_heap_stats(heap).live, 0);
    finish_heap(heap);
}

TEST(cjson_gives_up_cleanly_at_the_limit) {
    CHECK(cJSON_Parse(open_json(100 * KIB)) == NULL);
    CHECK_EQUAL(dima_heap_stats(heap).live, 0);
    cJSON *small = cJSON_Parse("[1,2]");
    CHECK_EQUAL(cJSON_GetArraySize(small), 2);
    cJSON_Delete(small);
    finish_heap(heap);
}
