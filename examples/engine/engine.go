package main

/*
// This finds dima.h inside dima's repository. README.md shows how to elsewhere.
#cgo CFLAGS: -I${SRCDIR}/../..
#cgo LDFLAGS: -pthread
#include "worker.h"
*/
import "C"

import (
	"errors"
	"unsafe"

	"github.com/dima/dima"
)

// A Sound is owned by Go and C together. C sees only its first field.
type Sound struct {
	c      C.sound_t
	OnDrop dima.Handle[func()] // may be nil
}

// Samples returns the samples in place.
func (s *Sound) Samples() []float32 {
	return (*[C.SOUND_SAMPLES]float32)(unsafe.Pointer(&s.c.samples))[:]
}

// Drop runs on whichever goroutine or C thread gives up the last reference.
func (s *Sound) Drop() {
	if !s.OnDrop.IsNil() {
		defer s.OnDrop.Delete()
		s.OnDrop.Get()()
	}
}

// An Engine is a pool of sounds and the C worker that shares it. Any goroutine
// may use it.
type Engine struct {
	Sounds *dima.Pool[Sound]
	worker *C.worker_t
}

// Start returns a running engine, which the caller must close. A limit of 0 is none.
func Start(limitBytes int) (*Engine, error) {
	sounds, err := dima.NewPool(&dima.PoolOptions[Sound]{
		Shared:     true,          // the worker is another thread
		CPointers:  true,          // sound_t.next points to C memory
		Align:      C.SOUND_ALIGN, // the samples fill one cache line
		LimitBytes: limitBytes,
	})
	if err != nil {
		return nil, err
	}
	worker := C.worker_start((**C.dima_head_t)(sounds.CHead()))
	if worker == nil {
		return nil, errors.Join(errors.New("cannot start the worker thread"), sounds.Close())
	}
	return &Engine{Sounds: sounds, worker: worker}, nil
}

// Submit hands one reference to the worker, which releases it.
func (e *Engine) Submit(sound dima.Ref[Sound]) { C.worker_submit(e.worker, &sound.Get().c) }

// Receive waits for an echo that C allocated, and that the caller must release.
// It returns the nil Ref if none is on its way.
func (e *Engine) Receive() dima.Ref[Sound] {
	return e.Sounds.RefOf((*Sound)(unsafe.Pointer(C.worker_receive(e.worker))))
}

// Close stops the worker first: nobody may be using a pool while it closes.
func (e *Engine) Close() error {
	if e.worker != nil {
		C.worker_stop(e.worker)
		e.worker = nil
	}
	return e.Sounds.Close()
}

// onWorker reports whether the caller is running on the C thread.
func onWorker() bool { return bool(C.worker_is_this_thread()) }
