// Cache runs several goroutines against an LRU cache in C memory, and prints the
// statistics that it publishes on expvar.
package main

import (
	"errors"
	"expvar"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"

	"github.com/dima/dima"
)

const (
	demoLimit   = 16 << 20
	demoClients = 8
	demoLookups = 20_000 // by each client
)

var vars = expvar.NewMap("memory")

// client looks up pages, some far more often than others, and stores those it misses.
func client(cache *Cache, seed uint64) error {
	pages := rand.NewZipf(rand.New(rand.NewPCG(seed, 0)), 1.1, 1, 1_000_000)
	content := make([]byte, 4096)
	for range demoLookups {
		page := int(pages.Uint64())
		key := "/page/" + strconv.Itoa(page)
		if !cache.View(key, func(value []byte) { _, _ = io.Discard.Write(value) }) {
			if err := cache.Set(key, content[:page%len(content)]); err != nil {
				return err
			}
		}
	}
	return nil
}

func run(out io.Writer, port int) error {
	cache, err := NewCache(demoLimit)
	if err != nil {
		return err
	}
	defer cache.Close()
	vars.Set("cache", expvar.Func(func() any { return cache.Stats() }))
	vars.Set("dima", expvar.Func(func() any { return dima.ReadStats() }))

	var clients sync.WaitGroup
	errs := make([]error, demoClients)
	for i := range errs {
		clients.Go(func() { errs[i] = client(cache, uint64(i)) })
	}
	clients.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	fmt.Fprintln(out, vars)

	if port == 0 {
		return nil
	}
	address := net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
	fmt.Fprintf(out, "serving http://%s/debug/vars\n", address)
	return http.ListenAndServe(address, nil)
}

func main() {
	port := flag.Int("port", 0, "afterwards, serve /debug/vars on this port of 127.0.0.1")
	flag.Parse()
	if err := run(os.Stdout, *port); err != nil {
		log.Fatal(err)
	}
}
