// Soak replaces values at random in pools and a heap, and runs frames on a stack.
// It fails unless resident memory stays level meanwhile, and falls back once all
// is released and trimmed. It needs Linux's /proc.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"runtime/debug"
	"slices"
	"time"
)

const (
	samples   = 40
	tolerance = 1.05
)

func main() {
	duration := flag.Duration("duration", 10*time.Minute, "how long to churn")
	live := flag.Int("live", 10_000_000, "how many values are live")
	flag.Parse()
	log.SetFlags(0)
	if *live < 10 || *duration <= 0 || flag.NArg() != 0 {
		log.Fatal("soak: -live must be at least 10 and -duration positive, and there are no arguments")
	}
	if err := soak(*live, *duration); err != nil {
		log.Fatal("soak: ", err)
	}
	fmt.Println("ok")
}

func soak(live int, duration time.Duration) error {
	w := newWorkload(live)
	debug.FreeOSMemory()
	began := sample("began")
	w.fill()
	sample("filled")

	start := time.Now()
	churning := make([]float64, samples)
	replaced := 0
	for i := range churning {
		for until := start.Add(duration / samples * time.Duration(i+1)); time.Now().Before(until); {
			replaced += w.churn()
		}
		churning[i] = sample(fmt.Sprintf("%.1f s, %d replaced", time.Since(start).Seconds(), replaced))
	}

	w.releaseAndTrim()
	debug.FreeOSMemory()
	ended := sample("released and trimmed")
	return errors.Join(judge(began, churning, ended), w.close())
}

// judge leaves out the first quarter of the churn, in which caches and spares fill.
func judge(began float64, churning []float64, ended float64) error {
	settled := churning[len(churning)/4:]
	if low, high := slices.Min(settled), slices.Max(settled); high > low*tolerance {
		return fmt.Errorf("resident memory was not level: %.1f to %.1f MiB", low, high)
	}
	if ended > began*tolerance {
		return fmt.Errorf("resident memory began at %.1f MiB, but fell only to %.1f", began, ended)
	}
	return nil
}

// sample prints and returns the resident MiB.
func sample(label string) float64 {
	var size, resident int
	must(fmt.Sscan(string(must(os.ReadFile("/proc/self/statm"))), &size, &resident))
	mib := float64(resident) * float64(os.Getpagesize()) / (1 << 20)
	fmt.Printf("%9.1f MiB  %s\n", mib, label)
	return mib
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal("soak: ", err)
	}
	return v
}
