package dima_test

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"github.com/dima/dima"
)

type Monster struct{ HP, Level int }

// Texture says when it is dropped.
type Texture struct{ ID int64 }

func (t *Texture) Drop() { fmt.Println("dropped texture", t.ID) }

// Node owns the rest of its list.
type Node struct {
	Value int
	Next  dima.Ref[Node]
}

func (n *Node) Drop() {
	fmt.Println("dropped node", n.Value)
	n.Next.Release()
}

// must keeps the examples short.
func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func Example() {
	monsters, err := dima.NewPool(&dima.PoolOptions[Monster]{Default: Monster{HP: 10, Level: 1}})
	if err != nil {
		log.Fatal(err)
	}
	defer monsters.Close()

	orc := monsters.New()
	defer orc.Release()
	orc.Get().HP -= 3
	fmt.Printf("%+v\n", *orc.Get())
	// Output: {HP:7 Level:1}
}

func ExampleRef_Retain() {
	textures := must(dima.NewPool[Texture](nil))
	defer textures.Close()

	first := textures.New()
	first.Get().ID = 7
	second := first.Retain()
	first.Release()
	fmt.Println("count", second.Count())
	second.Release()
	// Output:
	// count 1
	// dropped texture 7
}

// A dead Ref is an error, even when its slot holds another value.
func ExampleRef_Get() {
	monsters := must(dima.NewPool(&dima.PoolOptions[Monster]{Name: "monsters"}))
	defer monsters.Close()

	orc := monsters.New()
	orc.Release()
	monsters.New()

	defer func() { fmt.Println(errors.Is(recover().(error), dima.ErrStaleRef)) }()
	orc.Get()
	// Output: true
}

func ExampleDropper() {
	nodes := must(dima.NewPool[Node](nil))
	defer nodes.Close()

	var list dima.Ref[Node]
	for value := range 3 {
		node := nodes.New()
		*node.Get() = Node{Value: value, Next: list} // takes over the reference
		list = node
	}
	list.Release()
	// Output:
	// dropped node 2
	// dropped node 1
	// dropped node 0
}

func ExampleNewPool_goPointer() {
	type Player struct{ Friends map[int]bool }
	_, err := dima.NewPool(&dima.PoolOptions[Player]{Name: "players"})
	fmt.Println(err)
	// Output: dima: NewPool on pool "players": type holds a Go pointer: dima_test.Player.Friends is map[int]bool; use a Handle
}

// A borrowed field is not counted, so its type needs no Drop.
func ExampleNewPool_borrowed() {
	type Sprite struct {
		Texture dima.Ref[Texture] `dima:"borrowed"`
	}
	textures, sprites := must(dima.NewPool[Texture](nil)), must(dima.NewPool[Sprite](nil))
	defer textures.Close()
	defer sprites.Close()

	texture, sprite := textures.New(), sprites.New()
	sprite.Get().Texture = texture
	sprite.Release()
	fmt.Println("count", texture.Count())
	texture.Release()
	// Output:
	// count 1
	// dropped texture 0
}

func ExamplePoolOptions_shared() {
	jobs := must(dima.NewPool(&dima.PoolOptions[int]{
		Shared: true,
		Drop:   func(id *int) { fmt.Println("everyone is done with job", *id) },
	}))
	defer jobs.Close()

	job := jobs.New()
	*job.Get() = 42
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(job.Retain().Release)
	}
	job.Release()
	workers.Wait()
	// Output: everyone is done with job 42
}

func ExamplePool_TryNew() {
	pages := must(dima.NewPool(&dima.PoolOptions[[1000]byte]{LimitBytes: 4096}))
	defer pages.Close()

	var err error
	for err == nil {
		_, err = pages.TryNew()
	}
	fmt.Println(pages.Len(), errors.Is(err, dima.ErrLimit))
	// Output: 4 true
}

func ExamplePool_Reserve() {
	monsters := must(dima.NewPool[Monster](nil))
	defer monsters.Close()

	if err := monsters.Reserve(1000); err != nil {
		log.Fatal(err)
	}
	fmt.Println(monsters.Cap() >= 1000)
	monsters.Trim()
	fmt.Println(monsters.Cap())
	// Output:
	// true
	// 0
}

func ExamplePool_All() {
	monsters := must(dima.NewPool[Monster](nil))
	defer monsters.Close()
	for _, hp := range []int{5, 0, 8} {
		monsters.New().Get().HP = hp
	}

	for monster := range monsters.All() {
		if monster.Get().HP == 0 {
			monster.Release()
		}
	}
	fmt.Println(monsters.Len(), "left")
	// Output: 2 left
}

// Close drops what is still live, cycles included.
func ExamplePool_Close() {
	nodes := must(dima.NewPool[Node](nil))
	loop := nodes.New()
	*loop.Get() = Node{Value: 1, Next: loop.Retain()}
	loop.Release()

	fmt.Println(nodes.Len(), "live")
	if err := nodes.Close(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1 live
	// dropped node 1
}

func ExamplePool_RefOf() {
	monsters := must(dima.NewPool[Monster](nil))
	defer monsters.Close()

	orc := monsters.New()
	pointer := orc.Get() // or one that C got from dima_allocate on monsters.CHead()
	fmt.Println(monsters.RefOf(pointer) == orc)
	// Output: true
}

func ExampleWeak() {
	monsters := must(dima.NewPool(&dima.PoolOptions[Monster]{Default: Monster{HP: 10}}))
	defer monsters.Close()

	orc := monsters.New()
	target := orc.Weak()
	attack := func() {
		monster, ok := target.Upgrade()
		if !ok {
			fmt.Println("the target is gone")
			return
		}
		defer monster.Release()
		monster.Get().HP--
		fmt.Println("HP", monster.Get().HP)
	}
	attack()
	orc.Release()
	attack()
	// Output:
	// HP 9
	// the target is gone
}

func ExampleHandle() {
	type Player struct{ Name dima.Handle[string] }
	players := must(dima.NewPool(&dima.PoolOptions[Player]{Drop: func(p *Player) { p.Name.Delete() }}))
	defer players.Close()

	player := players.New()
	defer player.Release()
	player.Get().Name = dima.NewHandle("player one")
	fmt.Println(player.Get().Name.Get())
	// Output: player one
}

func ExampleStack_ResetTo() {
	stack := must(dima.NewStack(1024, nil))
	defer stack.Close()

	dima.Alloc(stack, Texture{ID: 1})
	marker := stack.Marker()
	dima.Alloc(stack, Texture{ID: 2})
	dima.Alloc(stack, Texture{ID: 3})
	stack.ResetTo(marker)
	fmt.Println("back at byte", marker.Offset())
	stack.Reset()
	// Output:
	// dropped texture 3
	// dropped texture 2
	// back at byte 24
	// dropped texture 1
}

func ExampleStack_Scope() {
	stack := must(dima.NewStack(1024, nil))
	defer stack.Close()

	for frame := range 2 {
		stack.Scope(func() {
			dima.MakeSlice[float32](stack, 100)
			fmt.Println("frame", frame, "uses", stack.Len(), "bytes")
		})
	}
	// Output:
	// frame 0 uses 400 bytes
	// frame 1 uses 400 bytes
}

func ExampleStack_Defer() {
	stack := must(dima.NewStack(1024, nil))
	defer stack.Close()

	dima.Alloc(stack, Texture{ID: 1})
	stack.Defer(func() { fmt.Println("deferred") })
	dima.Alloc(stack, Texture{ID: 2})
	stack.Reset()
	// Output:
	// dropped texture 2
	// deferred
	// dropped texture 1
}

func ExampleStackOptions() {
	stack := must(dima.NewStack(64, &dima.StackOptions{Grow: true, LimitBytes: 1 << 20}))
	defer stack.Close()

	first := dima.Alloc(stack, Monster{HP: 10})
	dima.MakeSlice[byte](stack, 100_000)
	fmt.Println(first.HP, stack.Cap() > 100_000)
	stack.Reset()
	stack.Trim()
	fmt.Println(stack.Cap())
	// Output:
	// 10 true
	// 64
}

func ExampleTryAlloc() {
	stack := must(dima.NewStack(100, nil))
	defer stack.Close()

	_, err := dima.TryAlloc(stack, [200]byte{})
	fmt.Println(errors.Is(err, dima.ErrStackFull))
	// Output: true
}

func ExampleAllocFunc() {
	stack := must(dima.NewStack(1024, nil))
	defer stack.Close()

	dima.AllocFunc(stack, func() Texture {
		source := dima.Alloc(stack, Texture{ID: 1})
		return Texture{ID: source.ID + 1}
	})
	stack.Reset()
	// Output:
	// dropped texture 2
	// dropped texture 1
}

func ExampleMakeSlice() {
	stack := must(dima.NewStack(1024, nil))
	defer stack.Close()

	squares := dima.MakeSlice[int](stack, 4)
	for i := range squares {
		squares[i] = i * i
	}
	fmt.Println(squares, cap(squares))
	// Output: [0 1 4 9] 4
}

// Stack values link to each other by Ptr, and to their arrays by Span.
func ExamplePtrTo() {
	type Word struct {
		Text     dima.Span[byte]
		Previous dima.Ptr[Word]
	}
	stack := must(dima.NewStack(1024, nil))
	defer stack.Close()

	var last dima.Ptr[Word]
	for text := range strings.FieldsSeq("one two three") {
		last = dima.PtrTo(stack, dima.Alloc(stack, Word{Text: dima.Copy(stack, []byte(text)), Previous: last}))
	}
	for word := last; !word.IsNil(); word = word.Get().Previous {
		fmt.Printf("%s\n", word.Get().Text.Get())
	}
	// Output:
	// three
	// two
	// one
}

func ExampleCopy() {
	stack := must(dima.NewStack(1024, nil))
	defer stack.Close()

	primes := dima.Copy(stack, []int32{2, 3, 5})
	fmt.Println(primes.Get(), primes.Len())
	// Output: [2 3 5] 3
}

func ExampleDoubleEndedStack() {
	memory := must(dima.NewDoubleEndedStack(100, nil))
	defer memory.Close()

	source := dima.Alloc(memory.Temp(), Texture{ID: 1})
	scaled := dima.Alloc(memory.Resident(), Texture{ID: source.ID + 1})
	memory.Temp().Reset()
	fmt.Println("still have texture", scaled.ID)
	// Output:
	// dropped texture 1
	// still have texture 2
	// dropped texture 2
}

func ExampleHeap() {
	heap := must(dima.NewHeap(nil))
	defer heap.Close()

	greeting := must(dima.NewSlice[byte](heap, 5))
	defer greeting.Release()
	copy(greeting.Get(), "hello")
	fmt.Printf("%s in %d bytes\n", greeting.Get(), heap.Stats().LiveBytes)
	// Output: hello in 5 bytes
}

func ExampleNewSlice() {
	heap := must(dima.NewHeap(&dima.HeapOptions{LimitBytes: 1 << 20}))
	defer heap.Close()

	_, err := dima.NewSlice[float64](heap, 1_000_000)
	fmt.Println(err)
	// Output: dima: NewSlice on a heap: limit reached
}

// At the limit, a cache evicts what the heap asks for, and tries again.
func ExampleHeap_Evacuate() {
	heap := must(dima.NewHeap(&dima.HeapOptions{LimitBytes: 16 << 20}))
	defer heap.Close()

	cached := map[dima.Slice[byte]]bool{}
	store := func(size int) {
		entry, err := dima.NewSlice[byte](heap, size)
		for ; errors.Is(err, dima.ErrLimit) && len(cached) > 0; entry, err = dima.NewSlice[byte](heap, size) {
			for victim := range heap.Evacuate(size) {
				delete(cached, victim)
				victim.Release()
			}
		}
		cached[must(entry, err)] = true
	}
	for range 20_000 {
		store(1000)
	}
	before := len(cached)
	store(1_000_000)
	fmt.Printf("%d%% of the entries stayed\n", 100*len(cached)/before)
	// Output: 93% of the entries stayed
}

func ExampleClone() {
	heap := must(dima.NewHeap(nil))
	defer heap.Close()

	name := must(dima.Clone(heap, []byte("oak")))
	defer name.Release()
	fmt.Printf("%s has %d bytes\n", name, name.Len())
	// Output: oak has 3 bytes
}

func ExampleSlice_Append() {
	heap := must(dima.NewHeap(&dima.HeapOptions{Unshared: true}))
	defer heap.Close()

	// An array of Slices owns them.
	var words dima.Slice[dima.Slice[byte]]
	for word := range strings.FieldsSeq("lists can grow") {
		words = must(words.Append(heap, must(dima.Clone(heap, []byte(word)))))
	}
	fmt.Printf("%q\n", words)
	words.Release()
	fmt.Println(heap.Stats().Live, "arrays left")
	// Output:
	// ["lists" "can" "grow"]
	// 0 arrays left
}

func ExampleSlice_Resize() {
	heap := must(dima.NewHeap(nil))
	defer heap.Close()

	textures := must(dima.Clone(heap, []Texture{{ID: 1}, {ID: 2}}))
	textures = must(textures.Resize(heap, 1))
	fmt.Println(textures.Len(), "left")
	textures.Release()
	// Output:
	// dropped texture 2
	// 1 left
	// dropped texture 1
}

func ExampleHeap_Allocator() {
	heap := must(dima.NewHeap(nil))
	defer heap.Close()

	allocator := heap.Allocator() // pass it wherever Arrow takes a memory.Allocator
	column := allocator.Allocate(2)
	column[0] = 7
	column = allocator.Reallocate(4, column)
	fmt.Printf("%d\n", column)
	allocator.Free(column)
	// Output: [7 0 0 0]
}

func ExampleAppend() {
	stack := must(dima.NewStack(1024, nil))
	defer stack.Close()

	var squares []int32
	for n := range int32(5) {
		squares = dima.Append(stack, squares, n*n)
	}
	fmt.Println(squares, "in", stack.Len(), "bytes")
	// Output: [0 1 4 9 16] in 20 bytes
}

func ExampleSpanOf() {
	type Path struct{ Steps dima.Span[int] }
	stack := must(dima.NewStack(1024, nil))
	defer stack.Close()

	steps := dima.Append(stack, nil, 3, 1, 4)
	path := dima.Alloc(stack, Path{dima.SpanOf(stack, steps)})
	fmt.Println(path.Steps.Get())
	// Output: [3 1 4]
}

func ExampleBuffer() {
	stack := must(dima.NewStack(1024, nil))
	defer stack.Close()

	text := dima.NewBuffer(stack)
	must(text.ReadFrom(strings.NewReader("page ")))
	must(fmt.Fprintf(text, "%d of %d", 2, 9))
	fmt.Println(string(text.Bytes()))
	// Output: page 2 of 9
}

func ExampleStackPool() {
	stacks := dima.NewStackPool(64<<10, &dima.StackOptions{Grow: true, LimitBytes: 8 << 20})
	defer stacks.Close()

	handler := func(w http.ResponseWriter, r *http.Request) {
		stack, err := stacks.Get()
		if err != nil {
			http.Error(w, "out of memory", http.StatusServiceUnavailable)
			return
		}
		defer stacks.Put(stack)

		body := dima.NewBuffer(stack)
		if _, err := body.ReadFrom(r.Body); err != nil {
			http.Error(w, "unreadable or too large", http.StatusBadRequest)
			return
		}
		fmt.Fprint(w, bytes.Count(body.Bytes(), []byte("\n")), " lines")
	}

	response := httptest.NewRecorder()
	handler(response, httptest.NewRequest(http.MethodPost, "/", strings.NewReader("one\ntwo\n")))
	fmt.Println(response.Body.String())
	// Output: 2 lines
}

func ExampleReadStats() {
	before := dima.ReadStats()
	pages := must(dima.NewPool[[100]byte](nil))
	defer pages.Close()
	pages.New()
	pages.New()

	after := dima.ReadStats()
	fmt.Println(after.Live-before.Live, "values in", after.LiveBytes-before.LiveBytes, "bytes")
	// Output: 2 values in 200 bytes
}
