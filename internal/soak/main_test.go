package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestJudge(t *testing.T) {
	level := []float64{400, 500, 510, 505}
	require.NoError(t, judge(80, level, 83))
	require.ErrorContains(t, judge(80, level, 85), "fell only to 85.0")
	require.ErrorContains(t, judge(80, []float64{480, 500, 520, 540}, 80), "not level")
}
