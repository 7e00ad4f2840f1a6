//go:build !(size16 || size72 || size200 || size1024)

package main

const valueSize = 32
