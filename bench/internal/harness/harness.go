// Package harness runs one workload of a Go contestant, and prints its figures
// in Go's benchmark format. c/harness.h is its twin.
package harness

import (
	"fmt"
	"log"
	"maps"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// PassOperations is enough work to hide a call and a reading of the clock.
const PassOperations = 20000

// A Job is the command line after the workload's name.
type Job struct {
	Live     int
	Threads  int
	Duration time.Duration
}

// A Pass does a stretch of work, and returns how many operations it was.
type Pass func() int

// Run runs the workload that the command line names.
func Run(workloads map[string]func(Job)) {
	log.SetFlags(0)
	if len(os.Args) != 5 || workloads[os.Args[1]] == nil {
		log.Fatalf("usage: %s WORKLOAD LIVE THREADS MILLISECONDS\nworkloads: %s",
			os.Args[0], strings.Join(slices.Sorted(maps.Keys(workloads)), " "))
	}
	workloads[os.Args[1]](Job{count(os.Args[2]), count(os.Args[3]), time.Duration(count(os.Args[4])) * time.Millisecond})
}

func count(text string) int {
	n, err := strconv.Atoi(text)
	Require(err == nil && n > 0, "LIVE, THREADS and MILLISECONDS must be positive numbers")
	return n
}

// Require ends the program unless condition holds.
func Require(condition bool, failure string) {
	if !condition {
		log.Fatal(failure)
	}
}

// Must ends the program on an error.
func Must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

// Report prints a figure.
func Report(figure float64, unit string) { fmt.Printf("BenchmarkRow 1 %.4f %s\n", figure, unit) }

// Time warms up, then reports the time of one operation.
func (j Job) Time(pass Pass) { j.time(pass, PassOperations) }

// TimeFew is Time for operations so long that one pass hides the clock.
func (j Job) TimeFew(pass Pass) { j.time(pass, 1) }

func (j Job) time(pass Pass, batch int) {
	repeat(pass, batch, j.Duration/3)
	Report(repeat(pass, batch, j.Duration), "ns/op")
}

func repeat(pass Pass, batch int, duration time.Duration) (nanosecondsEach float64) {
	start := time.Now()
	for operations := 0; ; {
		for goal := operations + batch; operations < goal; {
			operations += pass()
		}
		if elapsed := time.Since(start); elapsed >= duration {
			return float64(elapsed) / float64(operations)
		}
	}
}

// Start repeats each pass for ever on a goroutine of its own, and returns a
// function that counts the operations so far.
func Start(passes []Pass) func() int64 {
	var operations atomic.Int64
	for _, pass := range passes {
		go func() {
			for {
				if n := pass(); n > 0 {
					operations.Add(int64(n))
				}
			}
		}()
	}
	return operations.Load
}

// TimeTogether is Time over all of passes at once. They are still running when it returns.
func (j Job) TimeTogether(passes []Pass) {
	operations := Start(passes)
	time.Sleep(j.Duration / 2)
	before, start := operations(), time.Now()
	after := before
	for after == before {
		time.Sleep(j.Duration)
		after = operations()
	}
	Report(float64(time.Since(start))/float64(after-before), "ns/op")
}

// BesideHeap runs workload while the Go heap holds 128 MiB of small objects with pointers.
func BesideHeap(workload func(Job)) func(Job) {
	type object struct {
		next *object
		_    [7]uint64
	}
	return func(j Job) {
		lists := make([]*object, 1<<15)
		for i := range 128 << 20 / 64 {
			lists[i/64] = &object{next: lists[i/64]}
		}
		workload(j)
		runtime.KeepAlive(lists)
	}
}
