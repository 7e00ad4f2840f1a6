//go:build amd64 || arm64

package dynlib

import (
	"os"
	"path/filepath"
	"syscall"
	"unsafe"
)

var loadLibraryEx = syscall.NewLazyDLL("kernel32.dll").NewProc("LoadLibraryExW")

// Open loads the library at path. A bare name is searched for in the program's
// folder, the system's and PATH, but not in the current folder.
func Open(path string) (Library, error) {
	if filepath.Base(path) != path {
		handle, err := syscall.LoadLibrary(path)
		return Library(handle), err
	}
	const searchDefaultFolders = 0x1000
	name, err := syscall.UTF16PtrFromString(path)
	if err != nil {
		return 0, err
	}
	handle, _, err := loadLibraryEx.Call(uintptr(unsafe.Pointer(name)), 0, searchDefaultFolders)
	if handle != 0 {
		return Library(handle), nil
	}
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		if filepath.IsAbs(folder) {
			if library, err := Open(filepath.Join(folder, path)); err == nil {
				return library, nil
			}
		}
	}
	return 0, err
}

// Windows has no setuid.
func isPrivileged() bool { return false }

// Symbol returns a function's address, or 0.
func (l Library) Symbol(name string) uintptr {
	address, _ := syscall.GetProcAddress(syscall.Handle(l), name)
	return address
}

// Close unloads the library.
func (l Library) Close() { _ = syscall.FreeLibrary(syscall.Handle(l)) }
