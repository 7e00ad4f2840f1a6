//go:build size1024

package main

const valueSize = 1024
