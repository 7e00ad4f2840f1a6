package main

import (
	"bytes"
	"cmp"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/perf/benchfmt"
)

// A process runs slowly while the system reclaims what the one before it gave up.
const pausePerMiB = 200 * time.Microsecond

// A job is one process, run once in each of its rounds. Rows may share one.
type job struct {
	program   program
	arguments string // separated by spaces
	rounds    int
}

func (j job) String() string { return j.program.path() + " " + j.arguments }

type series struct {
	job  job
	unit string
}

// samples has one figure for each round.
type samples map[series][]float64

func buildAll(tables []table) error {
	programs := []program{sharedLibrary}
	for _, t := range tables {
		for _, r := range t.rows {
			for _, c := range r.cells {
				if !slices.Contains(programs, c.job.program) {
					programs = append(programs, c.job.program)
				}
			}
		}
	}
	log.Printf("building %d programs", len(programs))
	for i, p := range programs {
		if err := p.build(); err != nil {
			return err
		}
		if (i+1)%20 == 0 {
			log.Printf("built %d", i+1)
		}
	}
	return nil
}

// measure goes through all rows in each round. A row's contestants run back to
// back, in a new order each time.
func measure(tables []table) (samples, error) {
	all, random, start := samples{}, rand.New(rand.NewPCG(1, 2)), time.Now()
	for round := range allRounds {
		done := map[job]bool{}
		for _, t := range tables {
			before := len(done)
			for _, r := range t.rows {
				for _, i := range random.Perm(len(r.cells)) {
					j := r.cells[i].job
					if round >= j.rounds || done[j] {
						continue
					}
					done[j] = true
					if err := all.run(j); err != nil {
						return nil, fmt.Errorf("%s: %w", j, err)
					}
				}
			}
			if len(done) > before {
				log.Printf("%4.0fs  round %d: %s", time.Since(start).Seconds(), round+1, t.title)
			}
		}
	}
	return all, nil
}

func (s samples) run(j job) error {
	command := exec.Command(j.program.path(), strings.Fields(j.arguments)...)
	command.Env = append(os.Environ(), "DIMA_LIBRARY="+sharedLibrary.path())
	output, err := command.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	peakKiB := command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	time.Sleep(time.Duration(peakKiB>>10) * pausePerMiB)
	return s.add(j, output)
}

// add records the figures that j printed, in the units it printed them in.
func (s samples) add(j job, output []byte) error {
	reader := benchfmt.NewReader(bytes.NewReader(output), j.program.name)
	for reader.Scan() {
		switch record := reader.Result().(type) {
		case *benchfmt.SyntaxError:
			return record
		case *benchfmt.Result:
			for _, v := range record.Values {
				key := series{j, cmp.Or(v.OrigUnit, v.Unit)}
				s[key] = append(s[key], cmp.Or(v.OrigValue, v.Value))
			}
		}
	}
	return reader.Err()
}
