// Level loads a game level, runs a fight in it, and prints what is dropped and
// when. c/level.c is the same program in C.
package main

import (
	"fmt"
	"io"
	"log"
	"os"

	"github.com/dima/dima"
)

var out io.Writer = os.Stdout

func say(format string, args ...any) { fmt.Fprintf(out, format+"\n", args...) }

// A config is needed only while the level loads, so it lives in temporary memory.
type config struct {
	width, height int
	fighters      dima.Span[fighter]
}

type fighter struct{ health, damage int }

func (*config) Drop() { say("  drop config") }

// A level lives in resident memory. C memory cannot hold a Go pointer, so it
// holds its music by a Handle.
type level struct {
	width, height int
	music         dima.Handle[io.Closer]
}

func (l *level) Drop() {
	say("  drop level")
	l.music.Get().Close()
	l.music.Delete()
}

// A track stands for any Go resource: a file, a connection, a decoder.
type track struct{ name string }

func (t *track) Close() error {
	say("  close %s", t.name)
	return nil
}

// An entity lives in a pool. Its target is weak, so being hunted keeps nobody alive.
type entity struct {
	fighter
	id     int
	target dima.Weak[entity]
}

func (e *entity) Drop() { say("  drop entity %d", e.id) }

// A blow is aimed in one frame and lands in the next.
type blow struct {
	attacker, damage int
	target           dima.Weak[entity]
}

func load(memory *dima.DoubleEndedStack, entities *dima.Pool[entity]) {
	temp := memory.Temp()
	temp.Scope(func() {
		fighters := dima.Copy(temp, []fighter{{health: 9, damage: 4}, {health: 4, damage: 3}, {health: 3, damage: 2}})
		cfg := dima.Alloc(temp, config{width: 16, height: 9, fighters: fighters})
		say("  config in temporary memory: %d fighters", cfg.fighters.Len())

		music := dima.NewHandle[io.Closer](&track{name: "cave.ogg"})
		lvl := dima.Alloc(memory.Resident(), level{width: cfg.width, height: cfg.height, music: music})
		say("  level in resident memory: %d by %d", lvl.width, lvl.height)

		spawn(entities, cfg.fighters.Get())
		say("  entities in a pool: %d", entities.Len())
	})
}

// spawn makes a ring in which each entity hunts the one before it. Each keeps the
// count of 1 that New gave it until it is killed.
func spawn(entities *dima.Pool[entity], fighters []fighter) {
	var first, last dima.Ref[entity]
	for i, f := range fighters {
		ref := entities.New()
		*ref.Get() = entity{fighter: f, id: i + 1, target: last.Weak()}
		if last = ref; first.IsNil() {
			first = ref
		}
	}
	first.Get().target = last.Weak()
}

// aim puts a blow for each entity on the frame's stack.
func aim(stack *dima.Stack, entities *dima.Pool[entity]) []blow {
	blows := dima.MakeSlice[blow](stack, entities.Len())[:0]
	for ref := range entities.All() {
		e := ref.Get()
		blows = append(blows, blow{attacker: e.id, damage: e.damage, target: e.target})
	}
	return blows
}

func (b blow) land() {
	ref, alive := b.target.Upgrade()
	if !alive {
		say("  entity %d finds its target gone", b.attacker)
		return
	}
	defer ref.Release() // the count that Upgrade added
	target := ref.Get()
	target.health -= b.damage
	say("  entity %d hits entity %d: health %d", b.attacker, target.id, target.health)
	if target.health <= 0 {
		ref.Release() // the count that New gave
	}
}

// play swaps two stacks each frame, so what one frame makes lasts through the next.
func play(current, previous *dima.Stack, entities *dima.Pool[entity]) {
	var blows []blow
	for frame := 1; frame <= 3; frame++ {
		say("frame %d", frame)
		current, previous = previous, current
		current.Reset()
		current.Defer(func() { say("  drop blows of frame %d", frame) })
		for _, b := range blows {
			b.land()
		}
		blows = aim(current, entities)
		say("  blows aimed: %d", len(blows))
	}
}

func run() error {
	memory, err := dima.NewDoubleEndedStack(4096, nil)
	if err != nil {
		return err
	}
	defer memory.Close()
	entities, err := dima.NewPool[entity](nil)
	if err != nil {
		return err
	}
	defer entities.Close()
	var frames [2]*dima.Stack
	for i := range frames {
		if frames[i], err = dima.NewStack(4096, nil); err != nil {
			return err
		}
		defer frames[i].Close()
	}

	say("load")
	load(memory, entities)
	play(frames[0], frames[1], entities)
	say("quit")
	return nil
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}
