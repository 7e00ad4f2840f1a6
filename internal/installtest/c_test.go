//go:build dima_install && linux

package installtest

import (
	"debug/elf"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// What testdata/c's programs print.
const (
	apiOutput      = "version " + version + "\npool drop 7\nstack drop 2\nstack drop 1\narray of 100\nallocators 0\n"
	originalOutput = "x 2, y 3, used 1\nused 0\n"
)

func openELF(t *testing.T, path string) *elf.File {
	t.Helper()
	file, err := elf.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { file.Close() })
	return file
}

func neededLibraries(t *testing.T, program string) []string {
	t.Helper()
	libraries, err := openELF(t, program).ImportedLibraries()
	require.NoError(t, err)
	return libraries
}

func searchPrefix() env { return env{"LD_LIBRARY_PATH=" + prefix.path("lib")} }

func TestPkgConfig(t *testing.T) {
	project := newProject(t, "c")
	search := env{"PKG_CONFIG_PATH=" + prefix.path("lib/pkgconfig")}
	assert.Equal(t, version+"\n", project.run(t, search, "pkg-config", "--modversion", "dima"))
	project.run(t, search, "make", "shared", "static")

	assert.Contains(t, neededLibraries(t, project.path("shared")), sharedName)
	assert.Equal(t, apiOutput, project.run(t, searchPrefix(), "./shared"))
	assert.Empty(t, neededLibraries(t, project.path("static")))
	assert.Equal(t, apiOutput, project.run(t, nil, "./static"))
}

func TestCMake(t *testing.T) {
	project := newProject(t, "c")
	configure := func(request string) error {
		_, err := project.try(nil, "cmake", "-B", "out", "-Udima_DIR", "-DCMAKE_PREFIX_PATH="+string(prefix), "-DREQUEST="+request)
		return err
	}
	for _, request := range []string{"0.1", "0.2.1", "0.3", "1.2", "0.3...1", "0...<0.2"} {
		require.ErrorContains(t, configure(request), "version: "+version, request)
	}
	for _, request := range []string{"0.2", "0.2.0;EXACT", "0...0.2", "0.2...<2", ""} {
		require.NoError(t, configure(request), request)
	}
	project.run(t, nil, "cmake", "--build", "out")

	assert.Contains(t, neededLibraries(t, project.path("out/shared")), sharedName)
	assert.Equal(t, apiOutput, project.run(t, nil, "out/shared"))
	assert.NotContains(t, neededLibraries(t, project.path("out/static")), sharedName)
	assert.Equal(t, apiOutput, project.run(t, nil, "out/static"))
}

func TestCMakeFindsAPrefixThroughALinkedLibFolder(t *testing.T) {
	project, root := newProject(t, "c"), folder(t.TempDir())
	require.NoError(t, os.Symlink(prefix.path("lib"), root.path("lib")))
	project.run(t, nil, "cmake", "-B", "out", "-DCMAKE_PREFIX_PATH="+string(root))
	project.run(t, nil, "cmake", "--build", "out")
	assert.Equal(t, apiOutput, project.run(t, nil, "out/static"))
}

func TestCMakeFetchesTheSources(t *testing.T) {
	for _, shared := range []string{"OFF", "ON"} {
		project := newProject(t, "c")
		project.run(t, nil, "cmake", "-S", "fetching", "-B", "out", "-DURL=file://"+string(release), "-DTAG=v"+version, "-DBUILD_SHARED_LIBS="+shared)
		project.run(t, nil, "cmake", "--build", "out")
		assert.Equal(t, apiOutput, project.run(t, nil, "out/api"))
		assert.Equal(t, originalOutput, project.run(t, nil, "out/original"))
		assert.Equal(t, shared == "ON", slices.Contains(neededLibraries(t, project.path("out/api")), sharedName))
	}
}

func TestCxxComputesADefaultAndRefusesATypeThatBytesCannotCopy(t *testing.T) {
	project := newProject(t, "c")
	for _, compiler := range []string{"g++ -std=c++20", "clang++ -std=c++20"} {
		project.run(t, nil, strictly(compiler, "computed.cc", prefix.path("lib/libdima.a"))...)
		assert.Equal(t, "hp 101\n", project.run(t, nil, "./program"))
		_, err := project.try(nil, strictly(compiler, "-DWITH_DESTRUCTOR", "computed.cc", prefix.path("lib/libdima.a"))...)
		assert.ErrorContains(t, err, "copies a default value as bytes")
	}
}

func strictly(compiler string, args ...string) []string {
	return slices.Concat(strings.Fields(compiler+" -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror -o program"),
		[]string{"-I", prefix.path("include")}, args)
}

func TestHeadersInCAndCxx(t *testing.T) {
	project := newProject(t, "c")
	for _, compiler := range []string{"gcc -std=c11", "clang -std=c11", "g++ -std=c++17 -x c++", "clang++ -std=c++17 -x c++"} {
		for _, level := range []string{"-O0", "-O2"} {
			for source, output := range map[string]string{"api.c": apiOutput, "original.c": originalOutput} {
				t.Run(compiler+" "+level+" "+source, func(t *testing.T) {
					project.run(t, nil, strictly(compiler, level, source, "-L", prefix.path("lib"), "-ldima")...)
					assert.Equal(t, output, project.run(t, searchPrefix(), "./program"))
				})
			}
		}
	}
}

func TestHeaderOnly(t *testing.T) {
	project := newProject(t, "c")
	for _, compiler := range []string{"gcc -std=c11", "clang -std=c11", "gcc -O2"} {
		t.Run(compiler, func(t *testing.T) {
			project.run(t, nil, strictly(compiler, "-DDIMA_IMPLEMENTATION", "original.c")...)
			assert.Equal(t, originalOutput, project.run(t, nil, "./program"))
		})
	}
}

func TestReferenceExample(t *testing.T) {
	page, err := os.ReadFile(release.path("docs/c.md"))
	require.NoError(t, err)
	_, example, _ := strings.Cut(string(page), "```c\n")
	example, _, _ = strings.Cut(example, "```")
	project := folder(t.TempDir())
	require.NoError(t, os.WriteFile(project.path("example.c"), []byte(example), 0o644))
	project.run(t, nil, strictly("gcc -std=c11", "example.c", prefix.path("lib/libdima.a"))...)
	project.run(t, nil, "./program")
}

func TestCrossInstallForWindows(t *testing.T) {
	const compiler = "x86_64-w64-mingw32-gcc"
	clone, project := newClone(t), newProject(t, "c")
	clone.run(t, nil, "make", "install", "CC="+compiler, "AR=x86_64-w64-mingw32-ar", "CFLAGS=-O0", "PREFIX="+project.path("prefix"))
	project.run(t, nil, "cmake", "-B", "out", "-DCMAKE_SYSTEM_NAME=Windows", "-DCMAKE_C_COMPILER="+compiler,
		"-DCMAKE_PREFIX_PATH="+project.path("prefix"))
	project.run(t, nil, "cmake", "--build", "out")

	lines := strings.ReplaceAll(apiOutput, "\n", "\r\n")
	assert.Equal(t, lines, project.run(t, nil, "wine", "out/static.exe"))
	assert.Equal(t, lines, project.run(t, env{"WINEPATH=" + project.path("prefix/bin")}, "wine", "out/shared.exe"))
}

func TestSourcesCompileOneByOne(t *testing.T) {
	project := newProject(t, "c")
	project.run(t, env{"CSRC=" + release.path("csrc")}, "sh", "-c", `cc -I"$CSRC" "$CSRC"/*.c api.c -o program`)
	assert.Equal(t, apiOutput, project.run(t, nil, "./program"))
}

func TestLibrariesExportOnlyDimaNames(t *testing.T) {
	for library, table := range map[string]string{sharedName: "--dynamic", "libdima.a": "--extern-only"} {
		names := strings.Fields(prefix.run(t, nil, "nm", table, "--defined-only", "--just-symbols", "lib/"+library))
		// Bindings from other languages cannot inline.
		assert.Subset(t, names, []string{"dima_version", "dima_allocate", "dima_retain", "dima_release", "dima_stack_alloc", "dima_stack_marker"})
		for _, name := range names {
			assert.Regexp(t, "^dima_", name, library)
		}
	}
}

func TestSharedLibraryCallsItselfDirectly(t *testing.T) {
	relocations := prefix.run(t, nil, "readelf", "--relocs", "--wide", "lib/"+sharedName)
	assert.Contains(t, relocations, " malloc")
	assert.NotRegexp(t, `(JUMP_SLOT|GLOB_DAT).* dima_`, relocations)
}

func TestStagedInstallAndUninstall(t *testing.T) {
	clone, stage := newClone(t), folder(t.TempDir())
	root := folder(stage.path("it's a; stage/opt/my dima"))
	settings := []string{"DESTDIR=" + stage.path("it's a; stage"), "PREFIX=/opt/my dima", "LIBDIR=lib/arch", "CFLAGS=-O0"}
	files := func() []string { return strings.Fields(root.run(t, nil, "find", "!", "-type", "d", "-printf", "%P\n")) }

	for range 2 {
		clone.run(t, nil, append([]string{"make", "install"}, settings...)...)
	}
	assert.Subset(t, files(), []string{
		"include/dima.h", "include/dima-c/dima.h", "lib/arch/libdima.a", "lib/arch/libdima.so", "lib/arch/" + sharedName,
		"lib/arch/pkgconfig/dima.pc", "lib/arch/cmake/dima/dima-config.cmake",
	})
	includes := root.run(t, env{"PKG_CONFIG_PATH=lib/arch/pkgconfig"}, "pkg-config", "--variable=includedir", "dima")
	assert.FileExists(t, root.path(strings.TrimSpace(includes)+"/dima.h"))
	assert.Empty(t, clone.run(t, nil, "git", "status", "--porcelain"))

	require.NoError(t, os.WriteFile(root.path("include/other.h"), nil, 0o644))
	clone.run(t, nil, append([]string{"make", "uninstall"}, settings...)...)
	assert.Equal(t, []string{"include/other.h"}, files())
}

func TestDistBuilds(t *testing.T) {
	clone, project := newClone(t), newProject(t, "c")
	clone.run(t, nil, "make", "dist")
	project.run(t, nil, "tar", "xzf", clone.path("build/dima-"+version+".tar.gz"))
	project.run(t, nil, "make", "-C", "dima-"+version, "install", "PREFIX="+project.path("prefix"), "CFLAGS=-O0")
	project.run(t, env{"PKG_CONFIG_PATH=prefix/lib/pkgconfig"}, "make", "static")
	assert.Equal(t, apiOutput, project.run(t, nil, "./static"))
}
