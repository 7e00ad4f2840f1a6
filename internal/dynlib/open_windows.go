//go:build amd64 || arm64

package dynlib

import "syscall"

// Open loads the library at path, or searches for it if path is a bare name.
func Open(path string) (Library, error) {
	handle, err := syscall.LoadLibrary(path)
	return Library(handle), err
}

// Symbol returns a function's address, or 0.
func (l Library) Symbol(name string) uintptr {
	address, _ := syscall.GetProcAddress(syscall.Handle(l), name)
	return address
}

// Close unloads the library.
func (l Library) Close() { _ = syscall.FreeLibrary(syscall.Handle(l)) }
