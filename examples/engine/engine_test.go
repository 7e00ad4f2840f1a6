package main

import (
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/dima/dima"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func Example() {
	main()
	// Output:
	// drop clap on the C worker
	// echo: [4 2 1]
	// drop echo in Go
	// echo: [3 3 3]
	// drop echo in Go
	// drop bell in Go
	// live sounds: 0
}

func startEngine(t *testing.T, limitBytes int) *Engine {
	engine, err := Start(limitBytes)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, engine.Close()) })
	return engine
}

func newSound(engine *Engine, sample float32, onDrop func()) dima.Ref[Sound] {
	sound := engine.Sounds.New()
	sound.Get().Samples()[0] = sample
	sound.Get().OnDrop = dima.NewHandle(onDrop)
	return sound
}

func TestGoroutinesRaceTheWorkerToTheLastRelease(t *testing.T) {
	const goroutines, each = 4, 1000
	engine := startEngine(t, 0)
	var drops, echoes [goroutines * each]atomic.Int32
	var group sync.WaitGroup
	for g := range goroutines {
		group.Go(func() {
			for id := g * each; id < (g+1)*each; id++ {
				sound := newSound(engine, float32(2*id), func() { drops[id].Add(1) })
				engine.Submit(sound.Retain())
				sound.Release()

				echo := engine.Receive()
				assert.Zero(t, uintptr(unsafe.Pointer(echo.Get()))%64)
				echoes[int(echo.Get().Samples()[0])].Add(1)
				echo.Release()
			}
		})
	}
	group.Wait()
	for id := range drops {
		require.EqualValues(t, 1, drops[id].Load(), "drops of sound %d", id)
		require.EqualValues(t, 1, echoes[id].Load(), "echoes of sound %d", id)
	}
	assert.Zero(t, engine.Sounds.Len())
}

func TestDropOnTheWorkerMaySubmit(t *testing.T) {
	engine := startEngine(t, 0)
	engine.Submit(newSound(engine, 2, func() { engine.Submit(newSound(engine, 4, func() {})) }))
	for _, want := range []float32{1, 2} {
		echo := engine.Receive()
		assert.InDelta(t, want, echo.Get().Samples()[0], 0)
		echo.Release()
	}
	assert.True(t, engine.Receive().IsNil())
}

func TestFullPoolGivesNoEcho(t *testing.T) {
	engine := startEngine(t, 16<<10)
	var dropped atomic.Bool
	sound := newSound(engine, 1, func() { dropped.Store(true) })
	var err error
	for err == nil {
		_, err = engine.Sounds.TryNew()
	}
	require.ErrorIs(t, err, dima.ErrLimit)

	engine.Submit(sound)
	assert.True(t, engine.Receive().IsNil())
	assert.True(t, dropped.Load())
}

func TestCloseFinishesTheQueue(t *testing.T) {
	engine := startEngine(t, 0)
	var droppedOnWorker atomic.Int32
	for range 100 {
		engine.Submit(newSound(engine, 1, func() {
			if onWorker() {
				droppedOnWorker.Add(1)
			}
		}))
	}
	require.NoError(t, engine.Close())
	assert.EqualValues(t, 100, droppedOnWorker.Load())
	assert.Zero(t, dima.ReadStats())
}
