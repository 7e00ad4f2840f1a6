/* Declares tests. Each runs in a process of its own, and must destroy every
 * allocator that it creates. Include this first. */
#ifndef DIMA_TEST_H
#define DIMA_TEST_H

#define _POSIX_C_SOURCE 200809L /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

#include "support.h"

#include <stdio.h>
#include <stdlib.h>

void test_register(const char *name, void (*run)(void));

#define TEST(name)                                                   \
    static void name(void);                                          \
    __attribute__((constructor)) static void register_##name(void) { \
        test_register(#name, name);                                  \
    }                                                                \
    static void name(void)

/* Two tests with one body, which gets `flag` as false and as true. */
/* NOLINTBEGIN(bugprone-macro-parentheses): flag is a name */
#define TEST_BOTH(name, flag)           \
    static void both_##name(bool flag); \
    TEST(name) {                        \
        both_##name(false);             \
    }                                   \
    TEST(name##_##flag) {               \
        both_##name(true);              \
    }                                   \
    static void both_##name(bool flag)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Ends the test. It passes if `call` aborts with "dima: " and then `message`. */
#define CHECK_ABORTS(call, message) \
    (test_expect_abort(message), (void)(call), check_fail(__FILE__, __LINE__, "no abort from " #call))
void test_expect_abort(const char *message);

__attribute__((noreturn)) void test_skip(const char *reason);

/* For a test of where slots lie, or of when they are reused. */
void test_skip_if_watched(void);

/* `count`, or a twentieth of it if DIMA_TEST_SHORT is set. */
size_t test_scaled(size_t count);

#endif
