//go:build shared

package main

const shared = true
