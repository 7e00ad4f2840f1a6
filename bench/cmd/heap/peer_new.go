//go:build peer && peer_new

package main

import (
	"runtime/cgo"

	"github.com/dima/dima/bench/internal/harness"
)

type slice []byte

func newSlice(n int) (slice, error) { return make(slice, n), nil }
func (s slice) Get() []byte         { return s }
func (slice) Release()              {}

func appendEach(j harness.Job) {
	j.Time(func() int {
		var list []int64
		for i := range int64(j.Live) {
			list = append(list, i)
		}
		lastList = list
		return j.Live
	})
}

func init() {
	workloads["append"], workloads["append-stack"] = appendEach, appendEach
	workloads["handle"] = func(j harness.Job) {
		j.Time(func() int {
			for range passOperations {
				h := cgo.NewHandle(&j)
				harness.Require(h.Value().(*harness.Job) == &j, "the handle lost its value")
				h.Delete()
			}
			return passOperations
		})
	}
}
