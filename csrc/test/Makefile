# The C tests.
#
#   test                    needs only make and a C compiler
#   asan ubsan tsan         the same tests under a sanitizer
#   valgrind                the same tests under Memcheck
#   tools                   ASan and Valgrind must report deliberately wrong programs
#   mallocs                 the tests of memory and of the process, on musl and on other mallocs
#   fuzz fuzz-inline        libFuzzer, for FUZZ_SECONDS; ASan turns the inline paths off, so the second has only UBSan
#
# BUILD is an absolute folder, RUN a prefix such as qemu-aarch64 or wine, and EXE is .exe on Windows.
# ONLY runs the tests whose name contains it, and DIMA_TEST_SHORT=1 shortens the long ones.

BUILD ?= $(abspath ../../build/test)
CFLAGS ?= -O2 -g
FUZZ_CC ?= clang
FUZZ_SECONDS ?= 20

# NDEBUG shows that misuse is caught without assert.
STRICT := -std=c11 -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror -DNDEBUG -I..
COMPILE = $(CC) $(STRICT) $(CFLAGS) $(SANITIZE) -pthread
LINK = $(LDFLAGS) $(if $(EXE),-static)
ASAN := -fsanitize=address -fno-omit-frame-pointer
UBSAN := -fsanitize=undefined -fno-sanitize-recover=all
# Tests that abort leak by nature; leaks are left to ASan and the ledger.
VALGRIND := valgrind --quiet --error-exitcode=1 --fair-sched=try

HEADERS := $(wildcard *.h programs/*.h ../*.h ../dima-c/*.h)
LIBRARY := $(wildcard ../*.c)
LIBRARY_OBJECTS := $(LIBRARY:../%.c=$(BUILD)/library/%.o)
TEST_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard *.c))
HEADER_ONLY := $(patsubst programs/%.c,$(BUILD)/%$(EXE),$(wildcard programs/header_only_*.c))

.PHONY: test asan ubsan tsan valgrind tools mallocs fuzz fuzz-inline FORCE

test: $(BUILD)/runner$(EXE) $(HEADER_ONLY)
	@for program in $(HEADER_ONLY); do $(RUN) "$$program" || { echo "FAIL $$program"; exit 1; }; done
	@$(RUN) "$<" $(ONLY)

# Running out of memory is under test, so malloc must return NULL.
asan:
	@ASAN_OPTIONS=allocator_may_return_null=1 $(MAKE) --no-print-directory test BUILD="$(BUILD)/asan" SANITIZE="$(ASAN)"

ubsan:
	@$(MAKE) --no-print-directory test BUILD="$(BUILD)/ubsan" SANITIZE="$(UBSAN)"

tsan:
	@DIMA_TEST_SHORT=1 TSAN_OPTIONS="halt_on_error=1 allocator_may_return_null=1 atexit_sleep_ms=0" \
		$(MAKE) --no-print-directory test BUILD="$(BUILD)/tsan" SANITIZE=-fsanitize=thread

valgrind:
	@DIMA_TEST_SHORT=1 $(MAKE) --no-print-directory test RUN="$(VALGRIND)"

tools: $(BUILD)/wrong $(BUILD)/wrong-asan $(BUILD)/wrong-asan-plain-library
	@sh programs/expect_reports.sh "AddressSanitizer: use-after-poison" "$(BUILD)/wrong-asan"
	@sh programs/expect_reports.sh "AddressSanitizer: use-after-poison" "$(BUILD)/wrong-asan-plain-library"
	@sh programs/expect_reports.sh "Invalid read of size 1" $(VALGRIND) "$(BUILD)/wrong"

AGAIN = $(MAKE) --no-print-directory test ONLY=in_the_process

mallocs:
	@for library in libjemalloc.so libtcmalloc_minimal.so libmimalloc.so; do \
		echo "$$library"; $(AGAIN) RUN="env LD_PRELOAD=$$($(CC) -print-file-name=$$library)" || exit; \
	done
	@$(AGAIN) BUILD="$(BUILD)/musl" CC=musl-gcc
	@$(AGAIN) BUILD="$(BUILD)/static" LDFLAGS='-static -ljemalloc -lstdc++ -lm'

fuzz fuzz-inline: %: $(BUILD)/%
	@mkdir -p "$<-corpus"
	"$<" -max_total_time=$(FUZZ_SECONDS) -max_len=2048 -len_control=0 -artifact_prefix="$<-" "$<-corpus"

# Rebuilds everything when the compiler or a flag changes.
$(BUILD)/flags: FORCE
	@mkdir -p "$(BUILD)/library"
	@echo '$(COMPILE) $(LINK)' | cmp -s - "$@" || echo '$(COMPILE) $(LINK)' > "$@"

$(BUILD)/library/%.o: ../%.c $(HEADERS) $(BUILD)/flags
	$(COMPILE) -c $< -o $@

$(BUILD)/%.o: %.c $(HEADERS) $(BUILD)/flags
	$(COMPILE) -c $< -o $@

$(BUILD)/runner$(EXE): $(TEST_OBJECTS) $(LIBRARY_OBJECTS)
	@$(COMPILE) $^ $(LINK) -o $@

# These link nothing, not even with -pthread.
$(BUILD)/header_only_%$(EXE): programs/header_only_%.c $(LIBRARY) $(HEADERS) $(BUILD)/flags
	$(filter-out -pthread,$(COMPILE)) $(filter programs/%.c,$^) $(LINK) -o $@

$(BUILD)/header_only_two_files$(EXE): programs/second_file.c

$(BUILD)/header_only_names$(EXE): private STRICT += -std=gnu99 -Wno-pedantic

$(BUILD)/wrong: programs/wrong.c $(LIBRARY_OBJECTS)
	@$(COMPILE) $^ $(LINK) -o $@

$(BUILD)/wrong-asan-plain-library: programs/wrong.c $(LIBRARY_OBJECTS)
	@$(COMPILE) $(ASAN) $^ $(LINK) -o $@

$(BUILD)/wrong-asan: programs/wrong.c $(LIBRARY) $(HEADERS) $(BUILD)/flags
	$(COMPILE) $(ASAN) $< -x c ../sources.h $(LINK) -o $@

$(BUILD)/fuzz: FUZZ_SANITIZE := $(ASAN)
$(BUILD)/fuzz $(BUILD)/fuzz-inline: programs/fuzz.c $(wildcard model*.c) ledger.c support.c $(LIBRARY) $(HEADERS)
	@mkdir -p "$(BUILD)"
	$(FUZZ_CC) $(STRICT) -O1 -g -fsanitize=fuzzer $(UBSAN) $(FUZZ_SANITIZE) $(filter-out %_test.c,$(filter %.c,$^)) -o $@
