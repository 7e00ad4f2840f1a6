// Engine shares pooled sounds between Go and a worker thread written in C.
package main

import (
	"fmt"
	"log"

	"github.com/dima/dima"
)

func announceDrop(sound dima.Ref[Sound], name string) {
	sound.Get().OnDrop = dima.NewHandle(func() {
		if onWorker() {
			fmt.Println("drop", name, "on the C worker")
		} else {
			fmt.Println("drop", name, "in Go")
		}
	})
}

func printEcho(engine *Engine) {
	echo := engine.Receive() // C allocated it
	defer echo.Release()
	announceDrop(echo, "echo")
	fmt.Println("echo:", echo.Get().Samples()[:3])
}

func main() {
	engine, err := Start(0)
	if err != nil {
		log.Fatal(err)
	}
	defer engine.Close()

	// Go gives its only reference away, so the last release is the worker's.
	clap := engine.Sounds.New()
	copy(clap.Get().Samples(), []float32{8, 4, 2})
	announceDrop(clap, "clap")
	engine.Submit(clap)
	printEcho(engine)

	// Go keeps a reference, so the bell outlives the worker's release.
	bell := engine.Sounds.New()
	copy(bell.Get().Samples(), []float32{6, 6, 6})
	announceDrop(bell, "bell")
	engine.Submit(bell.Retain())
	printEcho(engine)
	bell.Release()

	fmt.Println("live sounds:", engine.Sounds.Len())
}
