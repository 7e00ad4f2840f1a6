//go:build asan || dima_debug

package dima

// watched leaves every slot and bump to C, which poisons or fills dead memory.
const watched = true
