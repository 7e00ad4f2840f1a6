// Soak replaces arrays of mixed and drifting sizes in a heap at its limit, on many
// goroutines, beside churn in pools and frames on a stack. It fails unless resident
// memory keeps to the limit, stays level, and falls back at the end. It needs Linux's /proc.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dima/dima/internal/resident"
)

const (
	cycles     = 8 // of the sizes' drift
	goroutines = 16
	mib        = 1 << 20
	slack      = 16 * mib
)

func main() {
	duration := flag.Duration("duration", 10*time.Minute, "how long to churn")
	live := flag.Int("live", 2_000_000, "how many values are live in pools")
	limit := flag.Int("limit", 256, "the heap's limit in MiB")
	flag.Parse()
	log.SetFlags(0)
	if *live < 10 || *limit < 32 || *limit > 1<<20 || *duration < time.Second || flag.NArg() != 0 {
		log.Fatal("soak: it needs a -live of 10 or more, a -limit from 32 to 1048576, a -duration of 1s or more, and no arguments")
	}
	if err := soak(*live, *limit*mib, *duration); err != nil {
		log.Fatal("soak: ", err)
	}
	fmt.Println("ok")
}

// A record has the resident bytes at each stage.
type record struct {
	began, poolsFilled, peak, ended int
	byCycle                         []int // the most seen in each
}

func soak(live, limit int, duration time.Duration) error {
	w := newWorkload(live, limit)
	r := record{began: show(resident.Settled(), "began")}
	w.fill()
	r.poolsFilled = show(resident.Settled(), "pools filled")
	for range cycles {
		r.byCycle = append(r.byCycle, runCycle(w, duration/cycles))
	}
	r.peak = show(resident.Peak(), "peak")
	w.releaseAndTrim()
	r.ended = show(resident.Settled(), "released and trimmed")
	return errors.Join(r.judge(limit), w.close())
}

// runCycle returns the most resident memory that it saw.
func runCycle(w *workload, period time.Duration) (most int) {
	start := time.Now()
	var group sync.WaitGroup
	var arrays, values atomic.Int64
	repeat := func(step func(phase float64)) {
		group.Go(func() {
			for spent := time.Duration(0); spent < period; spent = time.Since(start) {
				step(float64(spent) / float64(period))
			}
		})
	}
	for range goroutines {
		repeat(func(phase float64) {
			w.cache.replace(sizeAt(phase))
			arrays.Add(1)
		})
	}
	repeat(func(float64) { values.Add(int64(w.churn())) })
	repeat(func(float64) {
		most = max(most, resident.Bytes())
		time.Sleep(100 * time.Millisecond)
	})
	group.Wait()
	return show(most, fmt.Sprintf("most, replacing %d arrays and %d values", arrays.Load(), values.Load()))
}

func (r record) judge(limit int) error {
	half := len(r.byCycle) / 2
	switch early, late := slices.Max(r.byCycle[:half]), slices.Max(r.byCycle[half:]); {
	case r.peak-r.poolsFilled > limit+limit/100*15+slack:
		return fmt.Errorf("resident memory rose by %d MiB under a limit of %d", (r.peak-r.poolsFilled)/mib, limit/mib)
	case late > early+early/20:
		return fmt.Errorf("resident memory was not level: %d MiB, then %d", early/mib, late/mib)
	case r.ended > r.began+slack:
		return fmt.Errorf("resident memory began at %d MiB, but fell only to %d", r.began/mib, r.ended/mib)
	}
	return nil
}

func show(bytes int, label string) int {
	fmt.Printf("%9.1f MiB  %s\n", float64(bytes)/mib, label)
	return bytes
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal("soak: ", err)
	}
	return v
}
