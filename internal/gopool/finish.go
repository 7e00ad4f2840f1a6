package gopool

// finishAfter calls work until it returns, and then lets the first panic go on.
// A deferred function calls it when a Drop has interrupted work, with what
// recover returned there. Each call of work must get past at least one Drop.
func finishAfter(firstPanic any, work func()) {
	finished := false
	defer func() {
		if !finished { // a Drop called Goexit
			finishAfter(firstPanic, work)
		}
	}()
	for !finished {
		func() {
			defer func() {
				if p := recover(); firstPanic == nil {
					firstPanic = p
				}
			}()
			work()
			finished = true
		}()
	}
	if firstPanic != nil {
		panic(firstPanic)
	}
}

// finish runs work to its end, whatever its Drops do.
func finish(work func()) {
	interrupted := true
	defer func() {
		if interrupted {
			finishAfter(recover(), work)
		}
	}()
	work()
	interrupted = false
}
