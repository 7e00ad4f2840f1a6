//go:build (linux || darwin) && (amd64 || arm64) && !android && !ios

package dynlib

import (
	"runtime"
	"strings"

	"github.com/ebitengine/purego"
)

// Open loads the library at path, or searches for it if path is a bare name.
func Open(path string) (Library, error) {
	// For a bare name, macOS would look in the current folder. For a path it
	// still tries the name in DYLD_LIBRARY_PATH first, and in the fallbacks after.
	if runtime.GOOS == "darwin" && !strings.Contains(path, "/") {
		path = "/usr/local/lib/" + path
	}
	handle, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
	return Library(handle), err
}

// isPrivileged asks libc, which knows of file capabilities as well as setuid and setgid.
func isPrivileged() bool {
	const atSecure = 23
	name := "getauxval"
	if runtime.GOOS == "darwin" {
		name = "issetugid"
	}
	function, err := purego.Dlsym(purego.RTLD_DEFAULT, name)
	return err != nil || uint32(call(function, atSecure)) != 0
}

// Symbol returns a function's address, or 0.
func (l Library) Symbol(name string) uintptr {
	address, _ := purego.Dlsym(uintptr(l), name)
	return address
}

// Close unloads the library.
func (l Library) Close() { _ = purego.Dlclose(uintptr(l)) }
