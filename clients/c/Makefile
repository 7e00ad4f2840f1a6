# Runs Lua and cJSON on dima's heap. It needs their Debian packages, liblua5.4-dev and libcjson-dev.
BUILD ?= $(abspath ../../build/clients)
CFLAGS ?= -O2 -g
TESTS := ../../csrc/test

test:
	mkdir -p "$(BUILD)"
	$(CC) -std=c11 -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror $(CFLAGS) -pthread -o "$(BUILD)/runner" \
		*_test.c $(TESTS)/runner.c $(TESTS)/support.c -x c ../../csrc/sources.h $$(pkg-config --cflags --libs lua5.4 libcjson)
	"$(BUILD)/runner"

.PHONY: test
