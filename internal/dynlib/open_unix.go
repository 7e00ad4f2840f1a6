//go:build (linux || darwin) && (amd64 || arm64)

package dynlib

import "github.com/ebitengine/purego"

// Open loads the library at path, or searches for it if path is a bare name.
func Open(path string) (Library, error) {
	handle, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
	return Library(handle), err
}

// Symbol returns a function's address, or 0.
func (l Library) Symbol(name string) uintptr {
	address, _ := purego.Dlsym(uintptr(l), name)
	return address
}

// Close unloads the library.
func (l Library) Close() { _ = purego.Dlclose(uintptr(l)) }
