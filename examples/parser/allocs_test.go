//go:build !dima_debug && !asan

package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The builds that watch each value allocate on the Go heap to do so.
func TestNoGoAllocations(t *testing.T) {
	parser, document := openParser(t), records(1000)
	var err error
	allocations := testing.AllocsPerRun(10, func() { err = parser.Parse(document, func(*Node) {}) })
	require.NoError(t, err)
	assert.Zero(t, allocations)
}
