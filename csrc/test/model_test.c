/* Seeded random programs, with and without a failing backing allocator. */
#include "test.h"

#include "model.h"

static void run_seed(uint64_t seed, size_t size, ledger_t *ledger) {
    static uint8_t bytes[8 * KIB];
    CHECK(size <= sizeof(bytes));
    for (size_t at = 0; at < size; at++) {
        bytes[at] = (uint8_t)random_next(&seed);
    }
    model_run(bytes, size, ledger);
}

TEST(random_operations_agree_with_the_model) {
    for (unsigned seed = 0; seed < test_scaled(100); seed++) {
        (void)fprintf(stderr, "seed %u\n", seed); /* shown on failure */
        ledger_t ledger;
        ledger_open(&ledger);
        run_seed(seed, 8 * KIB, &ledger);
    }
}

/* Fails the first, second, ... allocation, until the program meets no failure. */
TEST_BOTH(every_allocation_of_a_long_program_may_fail, with_all_later_ones) {
    for (unsigned seed = 0; seed < 1 + test_scaled(5); seed++) {
        ledger_t ledger;
        size_t successes = 0;
        do {
            ledger_open(&ledger);
            ledger_fail(&ledger, successes++, with_all_later_ones ? SIZE_MAX : 1);
            run_seed(seed, 1500, &ledger);
        } while (ledger.failures > 0);
        CHECK(successes > 50);
    }
}
