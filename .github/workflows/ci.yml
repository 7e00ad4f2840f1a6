name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    container:
      image: golang:1.26-bookworm
      options: --init
    steps:
      - uses: actions/checkout@v5
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: bash .ci/run

  macos:
    runs-on: macos-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: stable
      - run: make test dynamic
      - run: make install PREFIX="$RUNNER_TEMP/prefix"
      - name: Use the installed library
        run: |
          cmake -S internal/installtest/testdata/c -B build/user -DCMAKE_PREFIX_PATH="$RUNNER_TEMP/prefix"
          cmake --build build/user
          build/user/shared
          build/user/static

  windows:
    runs-on: windows-latest
    timeout-minutes: 20
    defaults:
      run:
        shell: msys2 {0}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: stable
      - uses: msys2/setup-msys2@v2
        with:
          msystem: UCRT64
          path-type: inherit
          install: make diffutils mingw-w64-ucrt-x86_64-gcc
      - run: make test dynamic CC=gcc EXE=.exe
      - run: make install CC=gcc PREFIX="$PWD/build/prefix"
