//go:build size16

package main

const valueSize = 16
