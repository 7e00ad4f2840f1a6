//go:build dima_tools && cgo && !dima_dynamic

package apitest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These tests need a sanitizer's runtime, or build a tool.

// toolsRequireReports builds testdata/misuse with a sanitizer, which must report
// each mistake, and pass its correct twin.
func toolsRequireReports(t *testing.T, sanitizer, report string, mistakes ...string) {
	program := filepath.Join(t.TempDir(), "misuse.exe")
	toolsGo(t, "build", sanitizer, "-o", program, "./testdata/misuse")
	run := func(args ...string) (string, error) {
		command := exec.Command(program, args...)
		command.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
		output, err := command.CombinedOutput()
		return string(output), err
	}
	for _, mistake := range mistakes {
		t.Run(mistake, func(t *testing.T) {
			output, err := run(mistake, "correctly")
			require.NoError(t, err, output)
			output, err = run(mistake)
			require.Error(t, err, output)
			assert.Contains(t, output, report)
			assert.Contains(t, output, "misuse/main.go:")
		})
	}
}

func TestRaceDetectorSeesInsideAllocators(t *testing.T) {
	toolsRequireReports(t, "-race", "WARNING: DATA RACE",
		"poolNew", "poolRetain", "poolRelease", "stackAlloc", "stackReset", "sharedPoolClose", "heapClose")
}

func TestAddressSanitizerSeesDeadValues(t *testing.T) {
	toolsRequireReports(t, "-asan", "AddressSanitizer: use-after-poison",
		"afterRelease", "afterSharedRelease", "afterRollBack", "afterGrownRollBack", "afterSliceRelease",
		"afterSliceMoves", "pastAValue", "pastAnArray")
}

func TestRaceDetectorAcceptsLinksToNothing(t *testing.T) {
	assert.NotContains(t, toolsGo(t, "run", "-race", "./testdata/misuse", "zeroWeak"), "DATA RACE")
}

func TestPprofOpensTheProfile(t *testing.T) {
	directory := t.TempDir()
	toolsGo(t, "run", "-tags=dima_debug", "./testdata/leaks", directory)
	top := toolsGo(t, "tool", "pprof", "-top", "-symbolize=none", filepath.Join(directory, "rolled back.pprof"))
	assert.Contains(t, top, "of 4 total")
	assert.Regexp(t, ` 2 +50.00% +main\.viaTryNew\b`, top)
}
