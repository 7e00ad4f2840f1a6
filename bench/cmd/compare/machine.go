package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
)

// Each fact is the first group of a pattern, in a file or in what a command prints.
type fact struct{ format, source, pattern string }

var (
	processor = fact{"%s", "/proc/cpuinfo", `(?m)^(?:model name|CPU part)\s*: (.*)`}
	software  = []fact{
		{"Linux %s", "/proc/sys/kernel/osrelease", `(\d+\.\d+)`},
		{"transparent huge pages: %s", "/sys/kernel/mm/transparent_hugepage/enabled", `\[(\w+)\]`},
		{"%s", "cc --version", `(.*)`},
		{"%s", "getconf GNU_LIBC_VERSION", `(.*)`},
		{"mimalloc %s", "dpkg-query -W libmimalloc-dev", `\s([\d.]+)`},
		{"mimalloc %s", "pkg-config --modversion mimalloc", `(.*)`},
		{"jemalloc %s", "pkg-config --modversion jemalloc", `([\d.]+)`},
		{"tcmalloc %s", "pkg-config --modversion libtcmalloc_minimal", `(.*)`},
		{"APR %s", "pkg-config --modversion apr-1", `(.*)`},
		{"Lua %s", "pkg-config --modversion lua5.4", `(.*)`},
		{"cJSON %s", "pkg-config --modversion libcjson", `(.*)`},
		{"modernc.org/memory %s", "go.mod", `modernc.org/memory v(\S+)`},
		{"ristretto %s", "go.mod", `ristretto/v2 v(\S+)`},
		{"fastcache %s", "go.mod", `fastcache v(\S+)`},
		{"freecache %s", "go.mod", `freecache v(\S+)`},
		{"Arrow %s", rootDirectory + "/clients/arrow/go.mod", `arrow-go/v18 v(\S+)`},
	}
)

// String is empty for a fact that this machine does not tell.
func (f fact) String() string {
	var text []byte
	if words := strings.Fields(f.source); len(words) > 1 {
		text, _ = exec.Command(words[0], words[1:]...).Output()
	} else {
		text, _ = os.ReadFile(f.source)
	}
	if match := regexp.MustCompile(f.pattern).FindSubmatch(text); match != nil {
		return fmt.Sprintf(f.format, match[1])
	}
	return ""
}

func hardware() string {
	return fmt.Sprintf("%s, %d cores, %s, %s", processor, runtime.NumCPU(), runtime.GOARCH, runtime.Version())
}

func machine() string {
	parts := []string{hardware()}
	for _, f := range software {
		if text := f.String(); text != "" {
			parts = append(parts, text)
		}
	}
	return strings.Join(parts, "; ") + ".\n"
}
