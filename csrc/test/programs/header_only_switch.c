/* A program with its own DIMA_RESERVE switch, and every system declaration in view. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

#include <dima-c/dima.h>

#ifdef DIMA_RESERVE
#error "DIMA_RESERVE belongs to the program"
#endif
#define DIMA_RESERVE 1000

#define DIMA_IMPLEMENTATION
#include <dima-c/dima.h>

#include <unistd.h>
#ifndef _WIN32
#include <sys/mman.h>
#endif

#include "expect.h"

DIMA_DEFINE(int, 5)

int main(void) {
    assert(GET_CAPACITY(int) == 0);
    EXPECT(dima_get_block_capacity(1) == (DIMA_BASE_CAPACITY * DIMA_GROWTH_FACTOR + 9) / 10);
    {
        ALLOC(int, number);
        EXPECT(*number == 5 && GET_CAPACITY(int) == DIMA_BASE_CAPACITY);
    }
    RESERVE(int, DIMA_RESERVE);
    EXPECT(GET_CAPACITY(int) >= DIMA_RESERVE && GET_USED_COUNT(int) == 0);
    return 0;
}
