//go:build dima_install && linux

// Package installtest uses dima as a newcomer would, from scratch folders
// outside the checkout. `make install-test` runs it.
package installtest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	checkout   = folder("../..")
	version    = "0.2.0"
	sharedName = "libdima.so.0.2"
)

var (
	// release is a git repository of the checkout's files, with a version tag.
	release folder
	// prefix holds the installed release. It has a space in its path, and was
	// moved after the installation.
	prefix folder
)

func TestMain(m *testing.M) {
	scratch, err := os.MkdirTemp("", "dima-install")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	release, prefix = folder(filepath.Join(scratch, "release")), folder(filepath.Join(scratch, "moved prefix"))
	if err := installRelease(filepath.Join(scratch, "first prefix")); err != nil {
		panic(err)
	}
	m.Run()
}

func installRelease(firstPrefix string) error {
	if err := copyCheckout(release); err != nil {
		return err
	}
	for _, command := range [][]string{
		{"git", "init", "-q"},
		{"git", "add", "."},
		{"git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "Release"},
		{"git", "tag", "v" + version},
		{"make", "install", "PREFIX=" + firstPrefix},
		{"make", "clean"},
	} {
		if _, err := release.try(nil, command...); err != nil {
			return err
		}
	}
	return os.Rename(firstPrefix, string(prefix))
}

// copyCheckout copies what git would commit, as it is on disk.
func copyCheckout(to folder) error {
	names, err := checkout.try(nil, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	if err != nil {
		return err
	}
	for name := range strings.SplitSeq(strings.TrimSuffix(names, "\x00"), "\x00") {
		data, err := os.ReadFile(checkout.path(name))
		if errors.Is(err, fs.ErrNotExist) {
			continue // deleted, but not yet committed
		}
		if err = errors.Join(err, os.MkdirAll(filepath.Dir(to.path(name)), 0o755)); err != nil {
			return err
		}
		if err = os.WriteFile(to.path(name), data, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// A folder is a place to run commands.
type folder string

// An env lists NAME=value settings.
type env []string

func newProject(t *testing.T, testdata string) folder {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", testdata))))
	return folder(dir)
}

func newClone(t *testing.T) folder {
	t.Helper()
	clone := folder(t.TempDir())
	clone.run(t, nil, "git", "clone", "-q", string(release), ".")
	return clone
}

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

// try returns a command's standard output. Settings of the developer's own that
// would steer it are cleared.
func (f folder) try(settings env, command ...string) (string, error) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = string(f)
	cmd.Env = append(cmd.Environ(), "MAKEFLAGS=", "DESTDIR=", "DIMA_LIBRARY=", "LD_LIBRARY_PATH=", "GOWORK=off", "GOFLAGS=")
	cmd.Env = append(cmd.Env, settings...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%q: %w\n%s%s", command, err, stdout, &stderr)
	}
	return string(stdout), err
}

func (f folder) run(t *testing.T, settings env, command ...string) string {
	t.Helper()
	stdout, err := f.try(settings, command...)
	require.NoError(t, err)
	return stdout
}

// edit replaces the matches of pattern in a file, which must have one.
func (f folder) edit(t *testing.T, name, pattern, replacement string) {
	t.Helper()
	before, err := os.ReadFile(f.path(name))
	require.NoError(t, err)
	after := regexp.MustCompile(pattern).ReplaceAll(before, []byte(replacement))
	require.NotEqual(t, before, after, "%s has no %q", name, pattern)
	require.NoError(t, os.WriteFile(f.path(name), after, 0o644))
}
