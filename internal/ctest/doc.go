// Package ctest calls the C API for tests, which cannot import "C" themselves.
// It has only the header: it calls the copy of the library that dima links.
// Without cgo, or with the tag dima_dynamic, it is empty.
package ctest
