/* One file holds the implementation, and second_file.c only includes the header. */
#define DIMA_IMPLEMENTATION
#include <dima-c/dima.h>

#include "expect.h"
#include "second_file.h"

DIMA_DEFINE(long, 2)

int main(void) {
    ALLOC(long, factor);
    EXPECT(second_file_scale(factor) == 42);
    EXPECT(dima_process_stats().allocators == 2 && dima_process_stats().live == 1);
    return 0;
}
