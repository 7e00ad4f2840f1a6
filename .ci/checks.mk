# The checks beyond `make test`. .ci/run lists the Debian packages that they need.

.PHONY: lint lint-go lint-c sanitizers sanitizers-c sanitizers-go dynamic install-test \
	platforms platform-arm64 platform-arm platform-386 platform-windows cross-compile fuzz soak

C_TESTS := $(MAKE) -C csrc/test
ENGINE := go -C examples/engine

lint: lint-go lint-c
	actionlint

lint-go:
	golangci-lint run --build-tags dima_install,dima_tools
	golangci-lint run --build-tags dima_debug,race
	CGO_ENABLED=0 golangci-lint run
	CGO_ENABLED=0 GOOS=windows golangci-lint run . ./internal/dynlib
	CGO_ENABLED=0 GOOS=freebsd golangci-lint run . ./internal/dynlib
	cd examples/engine && golangci-lint run
	cd bench && GOEXPERIMENT=arenas golangci-lint run

C_FILES = $(shell git ls-files '*.c' '*.h')

lint-c:
	clang-format --dry-run -Werror $(C_FILES)
	for cc in gcc clang; do $(MAKE) CC=$$cc CFLAGS='-O2 -Werror' BUILD=$(BUILD)/$$cc || exit; done
	printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -P 2 -I {} clang-tidy --quiet {} -- -std=c11 -Icsrc

sanitizers: sanitizers-c sanitizers-go

sanitizers-c:
	+$(C_TESTS) asan ubsan tsan valgrind tools

sanitizers-go:
	go test -race ./...
	$(ENGINE) test -race ./...
	go test -asan ./...
	GOEXPERIMENT=cgocheck2 go test ./...
	go test -tags dima_debug ./...
	go test -tags dima_tools ./...

# -count=1: the test cache does not know that the library changed.
dynamic: export DIMA_LIBRARY = $(abspath $(BUILD)/$(SHARED))
dynamic: $(BUILD)/$(SHARED)
	CGO_ENABLED=0 go test -count=1 ./...
	go test -count=1 -tags dima_dynamic ./...

install-test:
	go test -count=1 -tags dima_install ./internal/installtest

fuzz:
	+$(C_TESTS) fuzz fuzz-inline

soak:
	go run ./internal/soak
