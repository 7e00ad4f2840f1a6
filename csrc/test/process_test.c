/* Sandboxes, fork handlers and the optimiser. `make mallocs` repeats these on other mallocs. */
#include "test.h"

#include "thread.h"

static dima_head_t *head;

static void release_value(void *value) {
    dima_release(&head, value);
}

TEST(a_loop_on_is_valid_ends_with_the_value) {
    head = new_head((dima_head_options_t){.type_size = 8, .shared = true});
    void *value = new_value(head);
    test_thread_t *releaser = test_thread_start(release_value, value);
    while (dima_is_valid(value)) {
    }
    test_thread_join(releaser);
    CHECK_EQUAL(dima_get_used_count(head), 0);
    finish_head(head);
}

#ifdef __linux__

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static bool stopped;

static void churn(void *argument) {
    (void)argument;
    while (!__atomic_load_n(&stopped, __ATOMIC_RELAXED)) {
        release_values(head, new_values(head, 100), 100);
        dima_head_trim(head);
    }
}

static void stop_churn(test_thread_t *thread) {
    __atomic_store_n(&stopped, true, __ATOMIC_RELAXED);
    test_thread_join(thread);
    dima_head_trim(head);
    CHECK_EQUAL(dima_head_stats(head).held_bytes, 0);
    finish_head(head);
}

static bool handler_allocates;
static size_t handler_calls;

static void prepare_to_fork(void) {
    if (handler_allocates) {
        finish_head(dima_init_head(NULL, 8));
        release_values(head, new_values(head, 1000), 1000);
        handler_calls++;
    }
}

/* Before any allocator exists, as a program's own start-up might. */
__attribute__((constructor)) static void register_fork_handler(void) {
    CHECK(pthread_atfork(prepare_to_fork, NULL, NULL) == 0);
}

TEST(a_fork_handler_may_allocate_in_the_process) {
    head = new_head((dima_head_options_t){.type_size = 1000, .shared = true});
    handler_allocates = true;
    test_thread_t *thread = test_thread_start(churn, NULL);
    for (size_t round = 0; round < test_scaled(200); round++) {
        pid_t child = fork();
        if (child == 0) {
            _Exit(dima_allocate(&head) != NULL ? EXIT_SUCCESS : EXIT_FAILURE);
        }
        int status = -1;
        CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
    }
    CHECK_EQUAL(handler_calls, test_scaled(200));
    stop_churn(thread);
}

#if defined(__x86_64__) && __has_include(<linux/seccomp.h>)

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

/* For this thread, and those that it starts. */
static void refuse_membarrier(void) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_membarrier, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {LENGTH(filter), filter};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

TEST_BOTH(a_sandbox_costs_only_speed_in_the_process, late) {
    if (!late) {
        refuse_membarrier();
    }
    head = new_head((dima_head_options_t){.type_size = 1000, .shared = true});
    test_thread_t *thread = test_thread_start(churn, NULL);
    for (size_t round = 0; round < test_scaled(2000); round++) {
        if (late && round == test_scaled(1000)) {
            refuse_membarrier();
        }
        release_values(head, new_values(head, 100), 100);
        dima_head_trim(head);
    }
    stop_churn(thread);
}

#endif
#endif
