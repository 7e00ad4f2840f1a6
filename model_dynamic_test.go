//go:build !cgo || dima_dynamic

package dima

// C's checkers are out of reach without cgo, which leaves the comparison with the twin.

func modelCheckHead(*head) error   { return nil }
func modelCheckHeap(*heap) error   { return nil }
func modelCheckStack(*stack) error { return nil }
