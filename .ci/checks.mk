# The checks beyond `make test`. .ci/run lists the Debian packages that they need.

PLATFORMS := platform-arm64 platform-arm platform-windows

.PHONY: lint lint-go lint-bench lint-c sanitizers sanitizers-c sanitizers-go mallocs clients dynamic install-test bench-test \
	platforms $(PLATFORMS) cross-compile fuzz soak

lint: lint-go lint-bench lint-c
	actionlint
	shellcheck .ci/run $(shell git ls-files '*.sh')

GO_LINT := golangci-lint run --allow-parallel-runners

lint-go:
	$(GO_LINT) --build-tags dima_install,dima_tools
	$(GO_LINT) --build-tags dima_debug,race
	CGO_ENABLED=0 $(GO_LINT)
	CGO_ENABLED=0 GOOS=windows $(GO_LINT) ./internal/dynlib
	CGO_ENABLED=0 GOARCH=arm $(GO_LINT) ./internal/dynlib
	cd examples/engine && $(GO_LINT)
	cd clients/arrow && $(GO_LINT)

lint-bench:
	cd bench && $(GO_LINT)
	cd bench && $(GO_LINT) --build-tags shared,locked
	cd bench && for peer in cmd/*/peer_*.go; do \
		GOEXPERIMENT=arenas $(GO_LINT) --build-tags "peer,$$(basename "$$peer" .go)" "./$$(dirname "$$peer")" || exit; \
	done

TIDY := clang-tidy --quiet
TIDY_FLAGS := -std=c11 $(WARNINGS) -Icsrc -isystem /usr/include/lua5.4

lint-c: C_FILES = $(shell git ls-files '*.c' '*.cc' '*.h')
lint-c:
	clang-format --dry-run -Werror $(C_FILES)
	for cc in gcc clang; do $(MAKE) CC=$$cc CFLAGS='-O2 -Werror' BUILD=$(BUILD)/$$cc || exit; done
	$(MAKE) -C csrc/test test CC=clang BUILD='$(abspath $(BUILD)/clang/test)'
	$(TIDY) $(filter-out dima.c stack.c bench/% .ci/%,$(filter %.c,$(C_FILES))) -- $(TIDY_FLAGS)
	$(TIDY) --header-filter=- $(filter %.cc,$(C_FILES)) -- -std=c++20 -Icsrc
	$(TIDY) .ci/*.c -- $(TIDY_FLAGS) --target=x86_64-w64-mingw32
	for peers in '' '-DWITH_MACROS -DWITH_OBSTACK' '-DWITH_MIMALLOC -DWITH_APR'; do \
		$(TIDY) bench/c/*.c -- $(TIDY_FLAGS) -D_GNU_SOURCE $$peers -isystem "$$(pkg-config --variable=includedir apr-1)" || exit; \
	done

sanitizers: sanitizers-c sanitizers-go

sanitizers-c:
	$(MAKE) -C csrc/test asan ubsan tsan valgrind
	$(MAKE) -C csrc/test tools

sanitizers-go:
	go test -race ./...
	go -C examples/engine test -race ./...
	go test -short -asan ./...
	GOEXPERIMENT=cgocheck2 go test -short ./...
	go test -short -tags dima_debug ./...
	go test -tags dima_tools -run 'Detector|Sanitizer|Pprof' ./internal/apitest

mallocs:
	$(MAKE) -C csrc/test mallocs
	for library in libjemalloc.so libtcmalloc_minimal.so libmimalloc.so; do \
		go test -exec "env LD_PRELOAD=$$($(CC) -print-file-name=$$library)" -run Resident ./internal/apitest || exit; \
	done

clients:
	$(MAKE) -C clients/c
	go -C clients/arrow test ./...

# -count=1: the test cache does not know that the library changed.
dynamic: export DIMA_LIBRARY = $(abspath $(BUILD)/$(SHARED))
dynamic: $(BUILD)/$(SHARED)
	CGO_ENABLED=0 go test -count=1 ./...
	go test -count=1 -tags dima_dynamic ./...

# A Wine prefix of the tests' own. The dot hides it from `go test ./...`.
WINE_PREFIX := $(BUILD)/.wine
WINE_RANDOM := $(WINE_PREFIX)/drive_c/windows/system32/bcryptprimitives.dll
install-test platform-windows: export WINEPREFIX = $(abspath $(WINE_PREFIX))
install-test platform-windows: export WINEDEBUG = -all

$(WINE_RANDOM): .ci/bcryptprimitives.c
	mkdir -p $(WINE_PREFIX)
	wine wineboot
	x86_64-w64-mingw32-gcc $(WARNINGS) -Werror -shared $< -o $@

install-test: $(WINE_RANDOM)
	go test -count=1 -tags dima_install ./internal/installtest

bench-test:
	go -C bench test ./...

platforms: $(PLATFORMS) cross-compile

platform-arm64: export GOARCH = arm64
platform-arm64: CROSS = aarch64-linux-gnu
platform-arm64: EMULATOR = qemu-aarch64 -L /usr/$(CROSS)
platform-arm64: LOADED = libdima.so

platform-arm: export GOARCH = arm
platform-arm: CROSS = arm-linux-gnueabihf
platform-arm: EMULATOR = qemu-arm -L /usr/$(CROSS)

platform-windows: $(WINE_RANDOM)
platform-windows: export GOOS = windows
platform-windows: CROSS = x86_64-w64-mingw32
platform-windows: EMULATOR = wine
platform-windows: SUFFIX = .exe
platform-windows: LOADED = libdima-$(ABI).dll

# LOADED is the library for Go's dynamic build, on the platforms that have one.
$(PLATFORMS): OUT = $(abspath $(BUILD)/$@)
$(PLATFORMS): GO_TEST = go test -short -exec '$(EMULATOR)' . ./internal/apitest ./hashmap
$(PLATFORMS):
	$(MAKE) CC=$(CROSS)-gcc AR=$(CROSS)-ar CFLAGS='-O2 -Werror' BUILD=$(BUILD)/$@
	DIMA_TEST_SHORT=1 $(MAKE) -C csrc/test test CC=$(CROSS)-gcc RUN='$(EMULATOR)' EXE=$(SUFFIX) BUILD='$(OUT)/test'
	CGO_ENABLED=1 CC=$(CROSS)-gcc $(GO_TEST)
	$(if $(LOADED),CGO_ENABLED=0 DIMA_LIBRARY='$(OUT)/$(LOADED)' $(GO_TEST))

cross-compile:
	for target in darwin/arm64 darwin/amd64 android/arm64 ios/arm64 windows/arm64 freebsd/amd64 linux/riscv64 js/wasm; do \
		CGO_ENABLED=0 GOOS=$${target%/*} GOARCH=$${target#*/} go build . ./hashmap || exit; \
	done

FUZZ_SECONDS ?= 60

fuzz:
	$(MAKE) -C csrc/test fuzz fuzz-inline FUZZ_SECONDS=$(FUZZ_SECONDS)
	go test -run '^$$' -fuzz '^FuzzOperations$$' -fuzztime $(FUZZ_SECONDS)s ./internal/apitest

soak:
	go run ./internal/soak
