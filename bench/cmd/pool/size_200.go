//go:build size200

package main

const valueSize = 200
