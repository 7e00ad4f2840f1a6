//go:build !race

package dima

const raceEnabled = false

type raceToken struct{}

func (*raceToken) read()        {}
func (*raceToken) write()       {}
func (*owner) raceUse()         {}
func raceRead(*block)           {}
func raceUse(*block)            {}
func raceRelease(*block, *slot) {}
func raceLastRelease(*slot)     {}
