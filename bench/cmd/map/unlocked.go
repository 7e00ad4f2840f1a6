//go:build !locked && !peer

package main

const locked = false
