//go:build !shared && !peer

package main

const shared = false
