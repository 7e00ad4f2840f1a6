//go:build cgo && !dima_dynamic

/* go build compiles only the C files beside the Go files. */
#include "csrc/counted_sources.h"
