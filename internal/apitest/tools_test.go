//go:build cgo && !dima_dynamic

package apitest

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// toolsGo runs the go command, which must succeed, and returns all that it printed.
func toolsGo(t *testing.T, args ...string) string {
	if testing.Short() {
		t.Skip("runs the go command")
	}
	command := exec.Command("go", args...)
	command.Env = append(os.Environ(), "GOEXPERIMENT=", "GOFLAGS=-buildvcs=false")
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

// toolsCallsIn lists what the function that a pattern names calls, from the compiler's assembly.
func toolsCallsIn(t *testing.T, assembly, function string) string {
	body := regexp.MustCompile(function + ` STEXT.*\n(\t.*\n)+`).FindString(assembly)
	require.NotEmpty(t, body, function)
	return strings.Join(regexp.MustCompile(`\tCALL\t.*`).FindAllString(body, -1), "\n")
}

func TestHotFunctionsInline(t *testing.T) {
	assembly := toolsGo(t, "build", "-gcflags=-S", "./testdata/inlining")
	assert.Contains(t, toolsCallsIn(t, assembly, `inlining\.coldClose`), "lose(SB)")
	// Slow paths stay calls. The function itself must not, nor a closure that holds its body, nor one of its steps.
	const (
		steps      = `publish|mustFind|retain|releaseInline|releaseSharedSole|popArray|extendInPlace|clearForAssignment\[.*|liveAt`
		notInlined = `\.(New|TryNew|Get|IsNil|Retain|Release|Append|WriteString|` + steps + `)\(SB\)|dima\.(Alloc|NewSlice|Append)\[|` +
			`internal/hot\.(\(\*(Block|Slot|Stack)\)|[^(])|\.(Class|Pop|Push|TakeShared|GiveShared)\(SB\)|\.func\d|[iI]nlined|CALL\t\w+(\n|$)`
	)
	for _, function := range []string{
		"New", "TryNew", "Get", "IsNil", "Retain", "Release", "All", "Alloc", "PtrGet", "SpanGet",
		"NewSlice", "SliceGet", "SliceAppend", "SliceRelease", "Append", "WriteString",
	} {
		assert.NotRegexp(t, notInlined, toolsCallsIn(t, assembly, `inlining\.hot`+function), function)
	}
}

func TestTheLastReleaseIsFewCalls(t *testing.T) {
	assembly := toolsGo(t, "build", "-gcflags=-S", "../..")
	for _, function := range []string{`dima\.release`, `dima\.releaseSharedValue`, `dima\.\(\*owner\)\.drainRest`, `dima\.\(\*pool\)\.mustTake`} {
		assert.NotRegexp(t, `\.(retire|next|dropDying|give|Give|GiveShared|TakeShared|releaseSharedSole)\(SB\)|\.func\d|[iI]nlined`, toolsCallsIn(t, assembly, function))
	}
}

func TestAllocatedValueDoesNotEscape(t *testing.T) {
	report := toolsGo(t, "build", "-gcflags=-m", "./testdata/inlining")
	moved := regexp.MustCompile(`moved to heap: (v|control)\b`).FindAllString(report, -1)
	assert.Equal(t, []string{"moved to heap: control"}, moved)
}

// toolsLiveByCaller counts the entries of a profile that testdata/leaks wrote, by allocating function.
func toolsLiveByCaller(t *testing.T, directory, stage string) map[string]int {
	text, err := os.ReadFile(filepath.Join(directory, stage+".txt"))
	require.NoError(t, err)
	live := map[string]int{}
	for _, entry := range regexp.MustCompile(`(?m)^(\d+) @.*\n(?:#.*\n)*`).FindAllStringSubmatch(string(text), -1) {
		caller := regexp.MustCompile(`\tmain\.via(\w+)\+`).FindStringSubmatch(entry[0])
		require.NotNil(t, caller, "no allocating function in %s", entry[0])
		count, err := strconv.Atoi(entry[1])
		require.NoError(t, err)
		live[caller[1]] += count
	}
	return live
}

func TestDebugBuildProfilesLiveValuesAndFillsDeadOnes(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the go command")
	}
	directory := t.TempDir()
	deadValues := toolsGo(t, "run", "-tags=dima_debug", "./testdata/leaks", directory)
	assert.Equal(t, strings.Repeat("dddddddd\n", 5), deadValues)
	for stage, want := range map[string]map[string]int{
		"allocated":   {"New": 2, "TryNew": 2, "NewSlice": 2, "Alloc": 2, "TryAlloc": 1, "AllocFunc": 1, "MakeSlice": 1},
		"released":    {"TryNew": 2, "NewSlice": 1, "Alloc": 2, "TryAlloc": 1, "AllocFunc": 1, "MakeSlice": 1},
		"rolled back": {"TryNew": 2, "NewSlice": 1, "Alloc": 1},
		"closed":      {},
	} {
		assert.Equal(t, want, toolsLiveByCaller(t, directory, stage), stage)
	}
}

func TestDefaultBuildHasNoProfile(t *testing.T) {
	assert.Equal(t, "no profile\n", toolsGo(t, "run", "./testdata/leaks"))
}
