package dima

import (
	"fmt"
	"reflect"

	"github.com/dima/dima/internal/hot"
	"github.com/dima/dima/internal/instrument"
)

// A Ref is a counted reference to a value in a [Pool]. It is 64 bits with no Go
// pointer, so values in C memory can hold it, and it is comparable. Copying it
// does not change the count. The zero Ref is nil.
//
// Using a Ref whose value has died panics with [ErrStaleRef]. That check rests on
// a 20-bit stamp, so a dead Ref matches again after 2^20 reuses of its slot; see
// [Weak] for an exact one.
type Ref[T any] struct {
	_   [0]*T
	ref hot.Ref
}

// Get returns the value, which is valid while a reference is held; the pointer
// itself is not checked again. It works on a dying value, and panics with
// [ErrStaleRef] if r is nil or dead.
func (r Ref[T]) Get() *T { return (*T)(mustFind(r.ref, "Get", (*T)(nil)).Value()) }

// Retain adds a reference and returns r. It does nothing if r is nil. It panics
// with [ErrStaleRef] if the value is dead or dying, or with [ErrCountOverflow].
func (r Ref[T]) Retain() Ref[T] {
	retain(r.ref, (*T)(nil))
	return r
}

// Release gives up a reference. The last one runs the Drop and frees the slot.
// It does nothing if r is nil or its pool is closing or closed, and panics with
// [ErrStaleRef] if the value is dead or dying.
func (r Ref[T]) Release() { releaseInline(r.ref, (*T)(nil), false) }

// IsNil reports whether r is the zero Ref.
func (r Ref[T]) IsNil() bool { return r.ref == 0 }

// Count returns the number of references: 0 if r is nil or its value is dying.
// It panics with [ErrStaleRef] if the value is dead.
func (r Ref[T]) Count() int {
	if r.ref == 0 {
		return 0
	}
	if header := mustFind(r.ref, "Count", (*T)(nil)).Load(); header.IsLive() {
		return header.Count()
	}
	return 0
}

// The functions below serve a Slice too. They take a witness, a (*T)(nil), to name
// the type in errors. Under the race detector, a nil Ref must not look at the
// table, which another goroutine may be creating.

// raceRead and raceWrite mark a use of an unshared pool or heap through one of its blocks.
func raceRead(b *hot.Block) {
	if instrument.Race && b.Handle != 0 && !b.Shared {
		ownerOf(b).race.Read()
	}
}

func raceWrite(b *hot.Block) {
	if instrument.Race && b.Handle != 0 && !b.Shared {
		ownerOf(b).race.Write()
	}
}

// mustFind repeats Find so that Get inlines with one branch fewer.
func mustFind(r hot.Ref, op string, witness any) (s *hot.Slot) {
	inlinedStep(func() {
		if instrument.Race && r == 0 {
			panic(stale(r, op, witness))
		}
		b := r.Block()
		if s = b.Slot(r); !b.Covers(r) || !s.Header.HasStampOf(r) || s.Header.IsFree() {
			panic(stale(r, op, witness))
		}
		raceRead(b)
	})
	return s
}

// stale says why r cannot be used.
func stale(r hot.Ref, op string, witness any) error {
	subject := "a reference to " + reflect.TypeOf(witness).Elem().String()
	if r == 0 {
		return failed(op, subject, fmt.Errorf("%w: it is nil", ErrStaleRef))
	}
	b := r.Block()
	if b.Handle == 0 {
		return failed(op, subject, fmt.Errorf("%w: its pool or heap is %w", ErrStaleRef, closedError{}))
	}
	if r.Find() != nil {
		return failed(op, subject+" in "+ownerOf(b).subject,
			fmt.Errorf("%w: the value is dying: its last reference was already released", ErrStaleRef))
	}
	causes := "a double release or a use after release"
	if !b.Shared {
		causes += ", or an unshared pool or heap was used from two goroutines at once"
	}
	if cBlockMadeRef(b, r) {
		subject += " in " + ownerOf(b).subject
	} else { // the block's present owner may have nothing to do with r
		causes += ", or its pool or heap was closed long ago"
	}
	return failed(op, subject, fmt.Errorf("%w: the value is dead: %s", ErrStaleRef, causes))
}

// closedError is ErrClosed in fewer words.
type closedError struct{}

func (closedError) Error() string { return "closed" }
func (closedError) Unwrap() error { return ErrClosed }

func retain(r hot.Ref, witness any) {
	hot.Inlined(func() {
		if !instrument.Race {
			if b := r.Block(); b.Covers(r) {
				if s := b.Slot(r); s.Header.HasStampOf(r) && s.Header.IsPlainWithRoom() {
					s.Header++
					return
				}
			}
		}
		retainSlowly(r, witness)
	})
}

func retainSlowly(r hot.Ref, witness any) {
	if r == 0 {
		return
	}
	outcome := hot.NotLive
	if b := r.Block(); b.Covers(r) {
		raceWrite(b)
		outcome = b.Slot(r).TryRetain(r)
	}
	if outcome != hot.Done {
		panic(retainError(r, outcome, "Retain", witness))
	}
}

func retainError(r hot.Ref, outcome hot.Outcome, op string, witness any) error {
	if outcome == hot.Overflow {
		return failed(op, ownerOf(r.Block()).subject, ErrCountOverflow)
	}
	return stale(r, op, witness)
}

// releaseInline is release, with the plain cases compiled into the caller. isArray is a constant there.
func releaseInline(r hot.Ref, witness any, isArray bool) {
	hot.Inlined(func() {
		if !instrument.Race {
			if b := r.Block(); b.Covers(r) {
				s := b.Slot(r)
				if header := s.Header; !header.HasStampOf(r) {
					// It is stale, and release says why.
				} else if header.IsPlainAndSole() {
					var word hot.ArrayWord
					if isArray {
						word = *s.Array()
					}
					if h := b.Head; h.HasRoom() && word.DropIndex() == 0 {
						h.Push(r, s, header, word.Size())
						return
					}
				} else if header.IsPlainWithOthers() {
					s.Header = header - 1
					return
				} else if header.IsSharedAndSole() {
					if isArray && releaseSharedSole(r, b.Head, s, header, *s.Array()) || !isArray && releaseSharedValue(r, b.Head, s, header) {
						return
					}
				}
			}
		}
		if r != 0 {
			release(r, witness)
		}
	})
}

// releaseSharedSole reports false, with nothing changed, if there is more to do than to push a token.
func releaseSharedSole(r hot.Ref, h *hot.Head, s *hot.Slot, header hot.Header, word hot.ArrayWord) (done bool) {
	inlinedStep(func() {
		if !instrument.Watched && h.Mode&(hot.ModeDrop|hot.ModeZero) == 0 && word.DropIndex() == 0 && s.SwapShared(header, header.Freed()) {
			if done = true; !h.GiveShared(r.Successor(), word.Size()) {
				overflow(h, r.Successor(), word.Size())
			}
		}
	})
	return done
}

// releaseSharedValue stays a call, since most pools are unshared and it would slow their release.
//
//go:noinline
func releaseSharedValue(r hot.Ref, h *hot.Head, s *hot.Slot, header hot.Header) bool {
	return releaseSharedSole(r, h, s, header, 0)
}

// release gives up a reference to any value of a pool or heap. r is not nil.
func release(r hot.Ref, witness any) {
	b := r.Block()
	for b.Covers(r) {
		h, s := b.Head, b.Slot(r)
		if raceWrite(b); b.Shared {
			instrument.Release(s.Value())
		}
		var word hot.ArrayWord
		if h.Mode&hot.ModeHeap != 0 {
			word = *s.Array()
		}
		header := s.Load()
		if !header.HasStampOf(r) || !header.IsLive() {
			break
		}
		switch {
		case header.Count() > 1:
			if s.Swap(header, header-1) {
				return
			}
		case h.Mode&hot.ModeDrop == 0 && word.DropIndex() == 0:
			if s.Swap(header, header.Freed()) {
				instrument.LastRelease(s.Value())
				give(h, r, s, word.Size())
				return
			}
		case s.Swap(header, header.Dying()):
			instrument.LastRelease(s.Value())
			ownerOf(b).dropDying(dyingAt(r, s))
			return
		}
	}
	if b.Handle != 0 { // else its pool or heap is closing or closed
		panic(stale(r, "Release", witness))
	}
}
