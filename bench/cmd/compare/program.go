package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// The tool runs in bench/. c/Makefile writes to the same directory.
const (
	rootDirectory   = ".."
	outputDirectory = "../build/bench"
)

// A program is an executable and the way to build it.
type program struct {
	name       string
	source     string // a Go package; empty for a C program
	tags       string
	experiment string
	module     string // of a test binary, from the root
}

// A contestant is a column of a table.
type contestant struct {
	name       string
	id         string // in the names of its programs
	tags       string
	experiment string
	isDima     bool
}

func goPeer(name, id string) contestant {
	return contestant{name: name, id: id, tags: "peer,peer_" + id}
}

func cPeer(name string) contestant { return contestant{name: name, id: strings.ToLower(name)} }

var (
	dima       = contestant{name: "dima", id: "dima", isDima: true}
	dynamic    = contestant{name: "dima, dynamic", id: "dynamic", tags: "dima_dynamic", isDima: true}
	macros     = contestant{name: "dima, macros", id: "macros", isDima: true}
	dimaShared = contestant{name: "dima, shared", id: "shared", tags: "shared", isDima: true}
	dimaLocked = contestant{name: "dima, mutex", id: "locked", tags: "locked", isDima: true}
	dimaSo     = contestant{name: "dima, .so", id: "so", isDima: true}

	goNew      = goPeer("new", "new")
	goMake     = goPeer("make", "new")
	plainGo    = goPeer("plain Go", "new")
	goMap      = goPeer("Go map", "new")
	goAppend   = goPeer("append", "new")
	fastcache  = goPeer("fastcache", "fastcache")
	freecache  = goPeer("freecache", "freecache")
	mallocator = goPeer("mallocator", "mallocator")
	syncPool   = goPeer("sync.Pool", "syncpool")
	gopool     = goPeer("gopool", "gopool")
	modernc    = goPeer("modernc", "modernc")
	cMalloc    = goPeer("C.malloc", "malloc")
	ristretto  = goPeer("ristretto z", "z")
	arena      = contestant{name: "arena", id: "arena", tags: "peer,peer_arena", experiment: "arenas"}

	glibc     = cPeer("glibc")
	mimalloc  = contestant{name: "mimalloc 2", id: "mimalloc"}
	mimalloc3 = contestant{name: "mimalloc 3", id: "mimalloc3"}
	jemalloc  = cPeer("jemalloc")
	tcmalloc  = cPeer("tcmalloc")
	obstack   = cPeer("obstack")
	apr       = cPeer("APR")
)

// hasMimalloc3 reports whether pkg-config finds that optional peer.
func hasMimalloc3() bool {
	return exec.Command("pkg-config", "--atleast-version=3", "mimalloc").Run() == nil
}

// sharedLibrary is what the dynamic build loads.
var sharedLibrary = program{name: "libdima.so"}

// A family is one source that is built for each contestant, such as "go-pool".
type family string

const (
	goPool    family = "go-pool"
	goStack   family = "go-stack"
	goHeap    family = "go-heap"
	goMaps    family = "go-map"
	goHandler family = "go-handler"
	cHeap     family = "c-heap"
	cPool     family = "c-pool"
	cStack    family = "c-stack"
)

// program returns c's build. Only pools have a value size; it is 0 for the rest.
func (f family) program(c contestant, size int) program {
	p := program{name: string(f) + "-" + c.id, tags: c.tags, experiment: c.experiment}
	if size > 0 {
		p.name = fmt.Sprintf("%s-%d-%s", f, size, c.id)
		p.tags += fmt.Sprint(",size", size)
	}
	if command, isGo := strings.CutPrefix(string(f), "go-"); isGo {
		p.source = "./cmd/" + command
	}
	return p
}

// testProgram is the test binary of a package in a module.
func testProgram(name, module, source string) program {
	return program{name: name + ".test", source: source, module: module}
}

func (p program) path() string { return filepath.Join(outputDirectory, p.name) }

func (p program) build() error {
	var command *exec.Cmd
	switch {
	case p.source == "":
		command = exec.Command("make", "-s", "-C", "c", filepath.Join("..", p.path()))
	case p.module != "":
		output, err := filepath.Abs(p.path())
		if err != nil {
			return err
		}
		command = exec.Command("go", "-C", filepath.Join(rootDirectory, p.module), "test", "-c", "-vet=off", "-o", output, p.source)
	default:
		command = exec.Command("go", "build", "-buildvcs=false", "-tags="+p.tags, "-o", p.path(), p.source)
		command.Env = append(os.Environ(), "GOEXPERIMENT="+p.experiment)
	}
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", p.name, err, output)
	}
	return nil
}
