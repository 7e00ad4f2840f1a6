//go:build cgo && !dima_dynamic

#define _POSIX_C_SOURCE 200809L /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

#include "ctest.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

void ctest_fork(void) {
    pid_t child = fork();
    if (child == 0) {
        _exit(0);
    }
    if (child < 0 || waitpid(child, NULL, 0) != child) {
        abort();
    }
}
