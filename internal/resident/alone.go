package resident

import (
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/dima/dima/internal/instrument"
)

const childVariable = "DIMA_TEST_ALONE"

// Alone runs body in a process of its own, beside other such tests, with these
// NAME=value settings. It skips the test where resident memory says nothing about dima.
func Alone(t *testing.T, body func(), settings ...string) {
	t.Helper()
	if runtime.GOOS != "linux" || testing.Short() || instrument.Race || instrument.Watched {
		t.Skip("needs a plain build on Linux, and time")
	}
	if os.Getenv(childVariable) == t.Name() {
		body()
		return
	}
	t.Parallel()
	child := exec.Command(os.Args[0], "-test.v", "-test.run=^"+strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^")+"$")
	child.Env = append(append(os.Environ(), childVariable+"="+t.Name()), settings...)
	output, err := child.CombinedOutput()
	if t.Logf("%s", output); err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()) {
		t.Errorf("in its own process: %v", err)
	}
}
