package main

import (
	_ "embed"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dima/dima"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

//go:embed testdata/output.txt
var expected string

func TestGoProgram(t *testing.T) {
	var printed strings.Builder
	out = &printed
	defer func() { out = os.Stdout }()

	require.NoError(t, run())
	assert.Equal(t, withUnixLines(expected), printed.String())
	assert.Zero(t, dima.ReadStats(), "every allocator is closed")
}

func TestCProgram(t *testing.T) {
	if testing.Short() {
		t.Skip("runs a C compiler")
	}
	sources, err := filepath.Glob("../../csrc/*.c")
	require.NoError(t, err)
	program := filepath.Join(t.TempDir(), "level.exe")
	messages, err := exec.Command("cc", append(sources, "-I../../csrc", "c/level.c", "-o", program)...).CombinedOutput()
	require.NoError(t, err, "%s", messages)

	printed, err := exec.Command(program).CombinedOutput()
	require.NoError(t, err, "%s", printed)
	assert.Equal(t, withUnixLines(expected), withUnixLines(string(printed)))
}

func withUnixLines(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }
