# Builds, installs and tests dima. Go programs that use cgo need none of this.
# The checks that need more than Go and a C compiler are in .ci/checks.mk.

PREFIX ?= /usr/local
# Relative to PREFIX, so that the installed tree can be moved.
LIBDIR ?= lib
BUILD ?= build
CFLAGS ?= -O2 -g

version_part = $(shell awk '$$2 == "DIMA_VERSION_$(1)" { print $$3 }' csrc/dima.h)
# Programs compile the structs in, so each minor version is a library of its own.
ABI := $(call version_part,MAJOR).$(call version_part,MINOR)
VERSION := $(ABI).$(call version_part,PATCH)

WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Wconversion
SOURCES := $(wildcard csrc/*.c csrc/*.h)

# SHARED is the name that programs load: internal/dynlib looks for the same one.
# LINKED is what -ldima finds, and LINK_NAME makes it, unless the linker did.
TARGET := $(shell $(CC) -dumpmachine)
ifneq ($(findstring mingw,$(TARGET))$(findstring windows,$(TARGET)),)
SHARED := libdima-$(ABI).dll
LINKED := libdima.dll.a
SHARED_DIR := bin
SHARED_FLAGS = -shared -static -Wl,--version-script=packaging/exports.map -Wl,--out-implib,$(BUILD)/$(LINKED)
LINK_NAME := :
else ifneq ($(findstring darwin,$(TARGET))$(findstring macos,$(TARGET)),)
SHARED := libdima.$(ABI).dylib
LINKED := libdima.dylib
SHARED_DIR = $(LIBDIR)
SHARED_FLAGS := -dynamiclib -install_name @rpath/$(SHARED) -compatibility_version $(ABI) -current_version $(VERSION)
LINK_NAME := ln -sf
else
SHARED := libdima.so.$(ABI)
LINKED := libdima.so
SHARED_DIR = $(LIBDIR)
# The library's calls to itself are direct, and may be inlined. It is never unloaded: threads call it as they exit.
OBJECT_FLAGS := -fPIC -fno-semantic-interposition -fno-plt
THREADS := -pthread
SHARED_FLAGS := -shared -Wl,-soname,$(SHARED) -Wl,-Bsymbolic -Wl,-z,nodelete -Wl,--version-script=packaging/exports.map
LINK_NAME := ln -sf
endif

.PHONY: all install uninstall dist clean test compare compare-quick
.DELETE_ON_ERROR:

all: $(BUILD)/libdima.a $(BUILD)/$(SHARED)

$(BUILD)/dima.o: $(SOURCES) Makefile
	mkdir -p $(BUILD)
	$(CC) -std=c11 $(WARNINGS) $(OBJECT_FLAGS) $(THREADS) $(CPPFLAGS) $(CFLAGS) -c -x c csrc/sources.h -o $@

$(BUILD)/libdima.a: $(BUILD)/dima.o
	$(AR) rcs $@ $<

$(BUILD)/$(SHARED): $(BUILD)/dima.o packaging/exports.map
	$(CC) $(SHARED_FLAGS) $(THREADS) $(CFLAGS) $(LDFLAGS) $< -o $@
	$(LINK_NAME) $(SHARED) $(BUILD)/$(LINKED)

# The shell reads the destination from its environment, so any path is safe.
install uninstall: export DIMA_ROOT = $(DESTDIR)$(PREFIX)
root := "$$DIMA_ROOT"

# From LIBDIR back to PREFIX.
UP = $(shell echo $(LIBDIR) | sed 's|[^/][^/]*|..|g')
FILL = sed $(foreach name,VERSION ABI LIBDIR UP SHARED SHARED_DIR LINKED THREADS,-e 's|@$(name)@|$($(name))|g')
install_template = $(FILL) packaging/$(notdir $(1)).in > $(root)/$(LIBDIR)/$(1) && chmod 644 $(root)/$(LIBDIR)/$(1)

install: all
	install -d $(addprefix $(root)/,include/dima/dima-c include/dima-c $(SHARED_DIR) $(LIBDIR)/pkgconfig $(LIBDIR)/cmake/dima)
	install -m 644 $(SOURCES) $(root)/include/dima
	install -m 644 csrc/dima-c/dima.h $(root)/include/dima/dima-c
	install -m 644 packaging/include/dima.h $(root)/include
	install -m 644 packaging/include/dima-c/dima.h $(root)/include/dima-c
	install -m 644 $(BUILD)/libdima.a $(root)/$(LIBDIR)
	install -m 755 $(BUILD)/$(SHARED) $(root)/$(SHARED_DIR)
	cp -RP $(BUILD)/$(LINKED) $(root)/$(LIBDIR)
	@$(call install_template,pkgconfig/dima.pc)
	@$(call install_template,cmake/dima/dima-config.cmake)
	@$(call install_template,cmake/dima/dima-config-version.cmake)

uninstall:
	rm -rf $(addprefix $(root)/,include/dima $(LIBDIR)/cmake/dima)
	rm -f $(addprefix $(root)/,include/dima.h include/dima-c/dima.h $(SHARED_DIR)/$(SHARED))
	rm -f $(addprefix $(root)/$(LIBDIR)/,libdima.a $(LINKED) pkgconfig/dima.pc)

dist:
	mkdir -p $(BUILD)
	git archive --prefix=dima-$(VERSION)/ -o $(BUILD)/dima-$(VERSION).tar.gz HEAD

clean:
	rm -rf $(BUILD)

test:
	$(MAKE) -C csrc/test test
	go test ./...
	go -C examples/engine test ./...

compare:
	go -C bench run ./cmd/compare

compare-quick:
	go -C bench run ./cmd/compare -quick

include .ci/checks.mk
