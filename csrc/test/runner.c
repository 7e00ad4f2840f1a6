/* Runs each test in a child process: a fork, or on Windows this program again.
 * Usage: runner [part of a name] */
#include "test.h"

#include <signal.h>
#include <unistd.h>

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#include <process.h>
#else
#include <sys/wait.h>
#endif

#define EXPECTATION "expecting an abort with\n"

enum { EXIT_ABORTED = 70, EXIT_SKIPPED = 77, TIMEOUT_SECONDS = 300 };

typedef struct test_t {
    const char *name;
    void (*run)(void);
} test_t;

static test_t tests[1024];
static size_t test_count;

void test_register(const char *name, void (*run)(void)) {
    CHECK(test_count < LENGTH(tests));
    tests[test_count++] = (test_t){name, run};
}

void test_expect_abort(const char *message) {
    (void)fprintf(stderr, EXPECTATION "dima: %s\n", message);
}

void test_skip(const char *reason) {
    (void)fprintf(stderr, "%s\n", reason);
    (void)fflush(stderr);
    _Exit(EXIT_SKIPPED);
}

void test_skip_if_watched(void) {
    if (is_watched()) {
        test_skip("a tool spaces slots out, and keeps dead ones aside");
    }
}

size_t test_scaled(size_t count) {
    return getenv("DIMA_TEST_SHORT") != NULL ? count / 20 : count;
}

/* No core file and no dialog. */
static void exit_on_abort(int number) {
    (void)number;
    _Exit(EXIT_ABORTED);
}

__attribute__((noreturn)) static void run_as_child(const test_t *test) {
    (void)signal(SIGABRT, exit_on_abort);
    test->run();
    dima_stats_t left = dima_process_stats();
    CHECK_EQUAL(left.allocators, 0);
    exit(EXIT_SUCCESS);
}

#ifdef _WIN32

static intptr_t child_start(const test_t *test, int *output) {
    int ends[2];
    CHECK(_pipe(ends, 4096, _O_TEXT | _O_NOINHERIT) == 0);
    int own_stderr = dup(STDERR_FILENO);
    CHECK(dup2(ends[1], STDERR_FILENO) >= 0);
    intptr_t child = _spawnl(_P_NOWAIT, _pgmptr, "runner", "--child", test->name, (char *)NULL);
    CHECK(dup2(own_stderr, STDERR_FILENO) >= 0 && child != -1);
    close(own_stderr);
    close(ends[1]);
    *output = ends[0];
    return child;
}

static int child_wait(intptr_t child) {
    int status = 0;
    CHECK(_cwait(&status, child, 0) != -1);
    return status;
}

#else

static intptr_t child_start(const test_t *test, int *output) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        CHECK(dup2(ends[1], STDERR_FILENO) >= 0);
        (void)alarm(TIMEOUT_SECONDS);
        run_as_child(test);
    }
    close(ends[1]);
    *output = ends[0];
    return child;
}

/* A signal gives its number, negated. */
static int child_wait(intptr_t child) {
    int status = 0;
    CHECK(waitpid((pid_t)child, &status, 0) == (pid_t)child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

#endif

/* Reads to the end, keeps what fits, and closes the descriptor. */
static void read_output(int descriptor, char *text, size_t room) {
    FILE *stream = fdopen(descriptor, "r");
    CHECK(stream != NULL);
    text[fread(text, 1, room - 1, stream)] = '\0';
    while (fgetc(stream) != EOF) {
    }
    (void)fclose(stream);
}

static bool has_passed(int status, const char *output) {
    const char *expected = strstr(output, EXPECTATION);
    if (expected == NULL) {
        return status == EXIT_SUCCESS;
    }
    expected += strlen(EXPECTATION);
    size_t length = strcspn(expected, "\n");
    return status == EXIT_ABORTED && strncmp(expected, expected + length + 1, length) == 0;
}

int main(int argc, char **argv) {
    unsigned passed = 0, failed = 0, skipped = 0;
    for (const test_t *test = tests; test < tests + test_count; test++) {
        if (argc == 3 && strcmp(argv[1], "--child") == 0 && strcmp(argv[2], test->name) == 0) {
            run_as_child(test);
        }
        if (argc > 2 || (argc == 2 && strstr(test->name, argv[1]) == NULL)) {
            continue;
        }
        static char output[16 * KIB];
        int descriptor = -1;
        intptr_t child = child_start(test, &descriptor);
        read_output(descriptor, output, sizeof(output));
        int status = child_wait(child);
        if (status == EXIT_SKIPPED) {
            skipped++;
            printf("skip %s: %s", test->name, output);
        } else if (has_passed(status, output)) {
            passed++;
        } else {
            failed++;
            printf("FAIL %s, status %d\n%s", test->name, status, output);
        }
        (void)fflush(stdout);
    }
    printf("%u passed, %u failed", passed, failed);
    if (skipped > 0) {
        printf(", %u skipped", skipped);
    }
    printf("\n");
    return failed == 0 && passed > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
