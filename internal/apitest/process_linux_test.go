//go:build cgo && !dima_dynamic

package apitest

import (
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"
	"unsafe"

	. "github.com/dima/dima"
	"github.com/dima/dima/internal/ctest"
	"github.com/dima/dima/internal/resident"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// churnAndTrim keeps a heap's caches crossing into C, and being emptied, while work runs.
func churnAndTrim(t *testing.T, h *Heap, work func()) {
	repeatWhile(func() {
		together(4, func(worker int) {
			held := make([]Slice[int], 200)
			for i := range held {
				held[i], _ = NewSlice[int](h, 500)
				held[i].Get()[499] = worker
			}
			for _, s := range held {
				assert.Equal(t, worker, s.Get()[499])
				s.Release()
			}
		})
	}, func() { repeatWhile(h.Trim, work) })
	h.Trim()
	assert.Equal(t, Stats{Allocators: 1}, h.Stats())
}

func TestForkReturnsToAGoroutineThatKeepsItsProcessor(t *testing.T) {
	resident.Alone(t, func() {
		churnAndTrim(t, openHeap(t, 0), func() {
			repeatWhile(runtime.GC, func() {
				for range 100 {
					ctest.Fork()
					runtime.Gosched()
				}
			})
		})
	}, "GOMAXPROCS=4")
}

// refuseMembarrier has the kernel refuse that call to every thread of this process.
func refuseMembarrier(t *testing.T) {
	const (
		membarrier, seccomp                    = 324, 317
		noNewPrivileges, setFilter, allThreads = 38, 1, 1
		refuse, allow                          = 0x50000 | uint32(syscall.EPERM), 0x7fff0000
	)
	filter := []syscall.SockFilter{
		{Code: syscall.BPF_LD | syscall.BPF_W | syscall.BPF_ABS},
		{Code: syscall.BPF_JMP | syscall.BPF_JEQ, K: membarrier, Jf: 1},
		{Code: syscall.BPF_RET, K: refuse},
		{Code: syscall.BPF_RET, K: allow},
	}
	program := syscall.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_, _, errno := syscall.Syscall6(syscall.SYS_PRCTL, noNewPrivileges, 1, 0, 0, 0, 0)
	require.Zero(t, errno)
	_, _, errno = syscall.Syscall(seccomp, setFilter, allThreads, uintptr(unsafe.Pointer(&program)))
	require.Zero(t, errno)
	_, _, errno = syscall.Syscall(membarrier, 0, 0, 0)
	require.Equal(t, syscall.EPERM, errno)
}

func TestSandboxCostsOnlySpeed(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("only x86 uses membarrier")
	}
	for _, refusedAt := range []int{0, 1} {
		t.Run(strconv.Itoa(refusedAt), func(t *testing.T) {
			resident.Alone(t, func() {
				var heaps []*Heap
				for round := range 2 {
					if round == refusedAt {
						refuseMembarrier(t)
					}
					heaps = append(heaps, openHeap(t, 0))
					for _, h := range heaps {
						churnAndTrim(t, h, func() { time.Sleep(100 * time.Millisecond) })
					}
				}
			})
		})
	}
}
