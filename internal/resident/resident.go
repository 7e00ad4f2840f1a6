// Package resident reads the kernel's count of this process's memory, for tests and
// benchmarks. It needs Linux's /proc, and panics without it.
package resident

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"
)

func field(name string) (kib int) {
	status, err := os.ReadFile("/proc/self/status")
	if err == nil {
		_, rest, _ := strings.Cut(string(status), name)
		_, err = fmt.Sscan(rest, &kib)
	}
	if err != nil {
		panic(err)
	}
	return kib << 10
}

// Bytes returns the resident memory now.
func Bytes() int { return field("VmRSS:") }

// Settled is Bytes once the collector has given back all that it can.
func Settled() int {
	debug.FreeOSMemory()
	return Bytes()
}

// Peak returns the most that has been resident.
func Peak() int { return field("VmHWM:") }
