//go:build dima_install && linux

package installtest

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	module = "github.com/dima/dima"
	// What testdata/app prints.
	appOutput = "pool drop 7\nstack drop 2\nstack drop 1\narray of 100\nallocators 0\n"
)

// An app is a scratch module that got dima with `go get`.
type app struct {
	folder
	settings env
}

// newApp uses no network: git finds the release in place of the module's URL,
// and the developer's module cache serves as the proxy. The app has a cache of
// its own, so that this release is never taken for a published one.
func newApp(t *testing.T) app {
	t.Helper()
	checkout.run(t, nil, "go", "mod", "download")
	cache := strings.TrimSpace(checkout.run(t, nil, "go", "env", "GOMODCACHE"))
	a := app{newProject(t, "app"), env{
		"GOMODCACHE=" + t.TempDir(), "GOPROXY=file://" + cache + "/cache/download", "GONOPROXY=" + module, "GOSUMDB=off",
		"GOFLAGS=-modcacherw -trimpath", "CGO_ENABLED=1", "GIT_CONFIG_COUNT=2",
		"GIT_CONFIG_KEY_0=url.file://" + string(release) + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
		"GIT_CONFIG_KEY_1=protocol.https.allow", "GIT_CONFIG_VALUE_1=never",
	}}
	a.goTool(t, "mod", "init", "app")
	a.goTool(t, "get", module+"@latest")
	return a
}

func (a app) with(settings ...string) app { return app{a.folder, slices.Concat(a.settings, settings)} }

func (a app) goTool(t *testing.T, args ...string) string {
	t.Helper()
	return a.run(t, a.settings, append([]string{"go"}, args...)...)
}

func TestGoGet(t *testing.T) {
	a := newApp(t)
	a.goTool(t, "build")
	assert.Equal(t, appOutput, a.run(t, nil, "./app"))
	assert.NotContains(t, neededLibraries(t, a.path("app")), sharedName)

	linked := a.goTool(t, "version", "-m", "app")
	assert.Contains(t, linked, module+"\tv"+version)
	assert.NotContains(t, linked, "purego")
}

func TestVendor(t *testing.T) {
	a := newApp(t)
	a.goTool(t, "mod", "vendor")
	offline := a.with("GOMODCACHE="+t.TempDir(), "GOPROXY=off", "GONOPROXY=none")
	assert.Equal(t, appOutput, offline.goTool(t, "run", "-mod=vendor", "."))
	assert.Equal(t, appOutput, offline.with("CGO_ENABLED=0").with(searchPrefix()...).goTool(t, "run", "-mod=vendor", "."))
}

func TestStaticBinary(t *testing.T) {
	a := newApp(t)
	a.goTool(t, "build", "-ldflags=-linkmode=external -extldflags=-static")
	assert.Empty(t, neededLibraries(t, a.path("app")))
	assert.Equal(t, appOutput, a.run(t, nil, "./app"))
}

func TestRebuildAfterOnlyCChanged(t *testing.T) {
	a, clone := newApp(t), newClone(t)
	a.goTool(t, "mod", "edit", "-replace", module+"="+string(clone))
	require.Equal(t, appOutput, a.goTool(t, "run", "."))

	clone.edit(t, "csrc/stack.c", `\z`, "#include <stdio.h>\n"+`__attribute__((constructor)) static void changed(void) { puts("changed"); fflush(stdout); }`)
	assert.Equal(t, "changed\n"+appOutput, a.goTool(t, "run", "."))
}
