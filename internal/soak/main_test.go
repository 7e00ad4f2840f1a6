package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestJudge(t *testing.T) {
	judge := func(peak, late, ended int) error {
		return record{20 * mib, 100 * mib, peak * mib, ended * mib, []int{190 * mib, 200 * mib, late * mib, 200 * mib}}.judge(100 * mib)
	}
	require.NoError(t, judge(230, 209, 36))
	require.ErrorContains(t, judge(232, 209, 36), "rose by 132 MiB")
	require.ErrorContains(t, judge(230, 211, 36), "not level")
	require.ErrorContains(t, judge(230, 209, 37), "fell only to 37")
}
