//go:build dima_install && linux

package installtest

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func installedLibrary() string { return prefix.path("lib/" + sharedName) }

func TestDynamicLoading(t *testing.T) {
	for name, flags := range map[string]env{"no cgo": {"CGO_ENABLED=0"}, "tag": {"GOFLAGS=-modcacherw -trimpath -tags=dima_dynamic"}} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t).with(flags...)
			a.goTool(t, "build")
			assert.Contains(t, a.goTool(t, "version", "-m", "app"), "purego")
			named := env{"DIMA_LIBRARY=" + installedLibrary()}

			assert.Equal(t, appOutput, a.run(t, named, "./app"))
			assert.Equal(t, "at start false\nafter ReadStats false\nafter NewStack true\n", a.run(t, named, "./app", "loaded"))
			assert.Equal(t, "5000 closures ran once\n", a.run(t, named, "./app", "closures"))

			// A runtime package has the versioned name alone.
			require.NoError(t, os.Symlink(installedLibrary(), a.path(sharedName)))
			assert.Equal(t, appOutput, a.run(t, env{"LD_LIBRARY_PATH=" + string(a.folder)}, "./app"))
		})
	}
}

func TestLibraryBuildsFromTheModuleCache(t *testing.T) {
	a := newApp(t).with("CGO_ENABLED=0")
	source := strings.TrimSpace(a.goTool(t, "list", "-m", "-f", "{{.Dir}}", module))
	a.run(t, nil, "make", "-C", source, "BUILD="+a.path("library"), "CFLAGS=-O0")
	assert.Equal(t, appOutput, a.with("DIMA_LIBRARY="+a.path("library/"+sharedName)).goTool(t, "run", "."))
	a.goTool(t, "mod", "verify")
}

// alteredLibrary builds the release with one file edited.
func alteredLibrary(t *testing.T, name, pattern, replacement string) string {
	t.Helper()
	clone := newClone(t)
	clone.edit(t, name, pattern, replacement)
	clone.run(t, nil, "make", "CFLAGS=-O0")
	return clone.path("build/libdima.so")
}

// assertRefusals checks what `app errors` printed: one ErrLibrary from each constructor.
func assertRefusals(t *testing.T, output string, parts ...string) {
	t.Helper()
	lines := strings.Split(strings.TrimSpace(output), "\n")
	assert.Len(t, lines, 4)
	for _, line := range lines {
		assert.Regexp(t, "^ErrLibrary: dima: New", line)
		for _, part := range parts {
			assert.Contains(t, line, part)
		}
	}
}

func TestWrongLibrary(t *testing.T) {
	a := newApp(t).with("CGO_ENABLED=0")
	a.goTool(t, "build")
	a.run(t, nil, "cc", "-shared", "-x", "c", os.DevNull, "-o", "other.so")
	const cure = "install dima " + version + " with `make install`, set DIMA_LIBRARY to its path, or build with cgo"

	for _, c := range []struct{ name, path, problem string }{
		{"missing", a.path("no such.so"), "No such file"},
		{"not a library", a.path("main.go"), "invalid ELF header"},
		{"another library", a.path("other.so"), "it is not libdima"},
		{"another version", alteredLibrary(t, "csrc/dima.h", `(#define DIMA_VERSION_MINOR) \d+`, "$1 99"), "its version is 0.99.0, not " + version},
		{"another layout", alteredLibrary(t, "csrc/inline.h", `struct dima_stack_t \{`, "$0 char extra[64];"), "its struct layout differs: offset of Stack."},
		{"a missing function", alteredLibrary(t, "packaging/exports.map", `local:`, "$0 dima_stack_trim;"), "it has no dima_stack_trim"},
	} {
		t.Run(c.name, func(t *testing.T) {
			// The search would find a good library, but DIMA_LIBRARY comes first.
			settings := append(searchPrefix(), "DIMA_LIBRARY="+c.path)
			assertRefusals(t, a.run(t, settings, "./app", "errors"), strconv.Quote(c.path), c.problem, cure)
			assert.Equal(t, appOutput, a.run(t, settings, "./app", "retry", installedLibrary()))
		})
	}

	t.Run("found by the search", func(t *testing.T) {
		require.NoError(t, os.Rename(a.path("other.so"), a.path(sharedName)))
		output := a.run(t, env{"LD_LIBRARY_PATH=" + string(a.folder)}, "./app", "errors")
		assertRefusals(t, output, strconv.Quote(sharedName), "it is not libdima", cure)
	})
}

func TestSetuidProgramIgnoresTheVariable(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("needs root, to give the program away")
	}
	const nobody = 65534
	a := newApp(t).with("CGO_ENABLED=0")
	a.goTool(t, "build")
	require.NoError(t, os.Chown(a.path("app"), nobody, nobody))
	require.NoError(t, os.Chmod(a.path("app"), 0o755|os.ModeSetuid))
	output := a.run(t, env{"DIMA_LIBRARY=" + installedLibrary()}, "./app", "errors")
	assertRefusals(t, output, strconv.Quote(sharedName))
	assert.NotContains(t, output, string(prefix))
}

func TestWindowsIgnoresADLLInTheCurrentFolder(t *testing.T) {
	a, clone := newApp(t).with("CGO_ENABLED=0", "GOOS=windows"), newClone(t)
	a.goTool(t, "build")
	clone.run(t, nil, "make", "CC=x86_64-w64-mingw32-gcc", "AR=x86_64-w64-mingw32-ar", "CFLAGS=-O0")
	withLibrary := folder(clone.path("build"))
	assertRefusals(t, withLibrary.run(t, nil, "wine", a.path("app.exe"), "errors"), "libdima-0.2.dll")
	assert.Equal(t, appOutput, a.run(t, env{"WINEPATH=Z:" + string(withLibrary)}, "wine", "app.exe"))
}

func TestUnsupportedPlatform(t *testing.T) {
	a := newApp(t).with("CGO_ENABLED=0", "GOARCH=arm")
	assertRefusals(t, a.goTool(t, "run", "-exec=qemu-arm", ".", "errors"), "on linux/arm, build with CGO_ENABLED=1")
}
