/* A program in gnu99, whose types have names that the library or windows.h might have taken. */
#define DIMA_IMPLEMENTATION
#include <dima-c/dima.h>

#include "expect.h"

typedef struct {
    int sides;
} shape_t, Rectangle, mode, cache, block, state;

DIMA_DEFINE(shape_t, .sides = 3)
DIMA_DEFINE(Rectangle, .sides = 4)
DIMA_DEFINE(mode, 0)
DIMA_DEFINE(cache, 0)
DIMA_DEFINE(block, 0)
DIMA_DEFINE(state, 0)

int main(void) {
    ALLOC(shape_t, triangle);
    ALLOC(Rectangle, square);
    EXPECT(triangle->sides == 3 && square->sides == 4);
    return 0;
}
