// Package dynlib loads a shared library and calls into it without cgo. Only
// dima's dynamic build imports it.
package dynlib

import (
	"fmt"
	"runtime"
)

// A Library is an open shared library.
type Library uintptr

// VersionedName is the file that the system's search should find.
func VersionedName(major, minor int) string {
	switch runtime.GOOS {
	case "windows":
		return fmt.Sprintf("libdima-%d.%d.dll", major, minor)
	case "darwin":
		return fmt.Sprintf("libdima.%d.%d.dylib", major, minor)
	default:
		return fmt.Sprintf("libdima.so.%d.%d", major, minor)
	}
}
