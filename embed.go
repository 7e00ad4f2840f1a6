package dima

import "embed"

// The go command neither watches nor vendors a folder without Go files, unless
// its files are embedded. The linker drops the unused copy.
//
//go:embed csrc/*.c csrc/*.h csrc/dima-c/*.h
var _ embed.FS
