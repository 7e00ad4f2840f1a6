/* Every macro of the original, in a program that includes <stdio.h> first. */
#include <stdio.h>

#define DIMA_IMPLEMENTATION
#include <dima-c/dima.h>

#include "expect.h"

typedef struct MyData {
    char tag;
    int x;
    int y;
} MyData;

typedef struct Wide {
    _Alignas(256) char bytes[300];
} Wide;

/* Programs end the macro with a semicolon, or do not. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wpedantic"
DIMA_DEFINE(MyData, .x = 10, .y = 20);
#pragma GCC diagnostic pop
DIMA_DEFINE(Wide, .bytes = {[299] = 7})

static MyData *make_data(int x) {
    ALLOC(MyData, data);
    data->x = x;
    return REF(MyData, data);
}

static void scopes_release_their_variables(void) {
    {
        ALLOC(MyData, data);
        EXPECT(data->x == 10 && data->y == 20 && VAR_VALID(data));
        VAR_VALID(data); /* ignoring the result must not warn */
        VAR(MyData, alias) = REF(MyData, data);
        VAR(MyData, made) = make_data(3);
        VAR(MyData, nothing) = NULL;
        EXPECT(alias == data && made->x == 3 && GET_USED_COUNT(MyData) == 2);
    }
    EXPECT(GET_USED_COUNT(MyData) == 0 && GET_CAPACITY(MyData) == 0);
}

static void releases_may_be_explicit_or_deferred(void) {
    MyData *data = make_data(1), *nothing = NULL;
    RELEASE(MyData, REF(MyData, data));
    {
        DEFER_RELEASE(MyData, data);
        DEFER_RELEASE(MyData, nothing);
        EXPECT(VAR_VALID(data));
    }
    EXPECT(!VAR_VALID(data) && GET_USED_COUNT(MyData) == 0);
}

static void padding_is_clean(void) {
    for (int round = 0; round < 2; round++) {
        ALLOC(MyData, data);
        EXPECT(((const unsigned char *)data)[1] == 0);
        memset(data, 0xff, sizeof(*data));
    }
}

static void over_aligned_values_are_aligned(int depth) {
    ALLOC(Wide, wide);
    EXPECT((uintptr_t)wide % 256 == 0 && wide->bytes[0] == 0 && wide->bytes[299] == 7);
    if (depth > 0) {
        over_aligned_values_are_aligned(depth - 1);
    }
}

int main(void) {
    EXPECT(dima_head_MyData != NULL && GET_CAPACITY(MyData) == 0);
    scopes_release_their_variables();
    releases_may_be_explicit_or_deferred();
    padding_is_clean();
    over_aligned_values_are_aligned(100);
    EXPECT(GET_USED_COUNT(Wide) == 0);
    return 0;
}
