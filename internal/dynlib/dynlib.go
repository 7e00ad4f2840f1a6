// Package dynlib loads a shared library and calls into it without cgo. Only
// dima's dynamic build imports it.
package dynlib

import (
	"fmt"
	"os"
	"runtime"
)

// A Library is an open shared library.
type Library uintptr

// Path returns what to open: the file that an environment variable names, or else
// the versioned name for the system's search. A program that has more privileges
// than its user does not let the environment choose its code.
func Path(variable string, major, minor int) string {
	if path := os.Getenv(variable); path != "" && !isPrivileged() {
		return path
	}
	switch runtime.GOOS {
	case "windows":
		return fmt.Sprintf("libdima-%d.%d.dll", major, minor)
	case "darwin":
		return fmt.Sprintf("libdima.%d.%d.dylib", major, minor)
	default:
		return fmt.Sprintf("libdima.so.%d.%d", major, minor)
	}
}
