//go:build size72

package main

const valueSize = 72
