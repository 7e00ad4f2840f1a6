/* Uses the original's macros. It is both C11 and C++17. */
#include <dima-c/dima.h>

typedef struct Point {
    int x;
    int y;
} Point;

DIMA_DEFINE(Point, 2, 3)

int main(void) {
    if (!RESERVE(Point, 100)) {
        return 1;
    }
    {
        ALLOC(Point, first);
        VAR(Point, second) = REF(Point, first);
        if (!VAR_VALID(second)) {
            return 1;
        }
        printf("x %d, y %d, used %zu\n", first->x, second->y, GET_USED_COUNT(Point));
    }
    printf("used %zu\n", GET_USED_COUNT(Point));
    return 0;
}
