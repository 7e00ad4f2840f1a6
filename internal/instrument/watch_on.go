//go:build asan || dima_debug

package instrument

// Watched leaves every slot and bump to C, which poisons or fills dead memory.
const Watched = true
