//go:build !dima_debug

package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// With dima_debug, recording where each value was allocated does allocate.
func TestNoGoAllocations(t *testing.T) {
	parser, document := openParser(t), records(1000)
	var err error
	allocations := testing.AllocsPerRun(10, func() { err = parser.Parse(document, func(*Node) {}) })
	require.NoError(t, err)
	assert.Zero(t, allocations)
}
