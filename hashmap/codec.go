package hashmap

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"reflect"
	"runtime"
	"strings"
	"unsafe"
)

// A codec hashes keys, and lays entries out. An entry begins with its value. A key
// of a fixed size follows as in a struct. A string follows as its length and its
// bytes: the length is one byte, or longKey and eight more.
type codec[K comparable, V any] struct {
	isString  bool
	isInteger bool
	seed      maphash.Seed
	secrets   [2]uint64
	hashMask  uint64 // all ones, except in tests of collisions
}

type fixedEntry[K comparable, V any] struct {
	value V
	key   K
}

const longKey = 255

// Where any address can be read from, a string's entry is not padded.
const readsUnaligned = runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64"

func newCodec[K comparable, V any]() codec[K, V] {
	kind, seed := reflect.TypeFor[K]().Kind(), maphash.MakeSeed()
	return codec[K, V]{
		isString:  kind == reflect.String,
		isInteger: reflect.Int <= kind && kind <= reflect.Uintptr,
		seed:      seed,
		secrets:   [2]uint64{maphash.Comparable(seed, 0), maphash.Comparable(seed, 1)},
		hashMask:  1<<64 - 1,
	}
}

// hasStrings is isString, with a test that the compiler decides for most other keys.
func (c *codec[K, V]) hasStrings() bool {
	return unsafe.Sizeof(*new(K)) == unsafe.Sizeof("") && c.isString
}

func bytesOf[K any](key *K) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(key)), unsafe.Sizeof(*key))
}

func stringOf[K any](key *K) string { return *(*string)(unsafe.Pointer(key)) }

// isShort reports whether a string is 4 to 16 bytes long. Such keys are hashed and compared with no call.
func isShort(key string) bool { return uint(len(key)-4) <= 12 }

// endsOf returns two words that between them hold every byte of a short string.
func endsOf(key string) (first, last uint64) {
	start := unsafe.Pointer(unsafe.StringData(key))
	if len(key) >= 8 {
		return binary.LittleEndian.Uint64((*[8]byte)(start)[:]), binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(start, len(key)-8))[:])
	}
	return uint64(binary.LittleEndian.Uint32((*[4]byte)(start)[:])), uint64(binary.LittleEndian.Uint32((*[4]byte)(unsafe.Add(start, len(key)-4))[:]))
}

func (c *codec[K, V]) hashString(key string) uint64 {
	if !isShort(key) {
		return maphash.String(c.seed, key) & c.hashMask
	}
	first, last := endsOf(key)
	return c.hashWords(first, last, len(key))
}

// hasWords reports whether the keys are integers of 4 or 8 bytes.
func (c *codec[K, V]) hasWords() bool {
	return (unsafe.Sizeof(*new(K)) == 8 || unsafe.Sizeof(*new(K)) == 4) && c.isInteger
}

func wordOf[K any](key K) uint64 {
	if unsafe.Sizeof(key) == 8 {
		return *(*uint64)(unsafe.Pointer(&key))
	}
	return uint64(*(*uint32)(unsafe.Pointer(&key)))
}

func (c *codec[K, V]) hashOther(key K) uint64 { return maphash.Comparable(c.seed, key) & c.hashMask }

// layout keeps small entries in their slots, where a look-up finds them one read sooner.
func (c *codec[K, V]) layout() layout {
	const mostInSlot = 64
	if unsafe.Sizeof(fixedEntry[K, V]{}) > mostInSlot || c.hasStrings() {
		return logged
	}
	return layout(unsafe.Sizeof(fixedEntry[K, V]{}))
}

// logBytes is what an entry of this size takes in a segment's log.
func (c *codec[K, V]) logBytes(size uint64) uint64 {
	if c.layout() == logged {
		return size
	}
	return 0
}

func (c *codec[K, V]) hashWord(word uint64) uint64 {
	return c.hashWords(word, bits.RotateLeft64(word, 32), 0)
}

// hashWords folds two wide products, which takes half as long as a call into maphash.
func (c *codec[K, V]) hashWords(first, last uint64, length int) uint64 {
	high, low := bits.Mul64(first^c.secrets[0], last^c.secrets[1])
	high, low = bits.Mul64(high^low, 0x9e3779b97f4a7c15+2*uint64(length))
	return (high ^ low) & c.hashMask
}

func (c *codec[K, V]) hashAt(entry unsafe.Pointer) uint64 {
	if c.hasStrings() {
		return c.hashString(stringAt[V](entry))
	}
	key := (*fixedEntry[K, V])(entry).key
	if c.hasWords() {
		return c.hashWord(wordOf(key))
	}
	return c.hashOther(key)
}

// stringAt returns an entry's key, in place.
func stringAt[V any](entry unsafe.Pointer) string {
	length := (*byte)(unsafe.Add(entry, unsafe.Sizeof(*new(V))))
	first, n := unsafe.Add(unsafe.Pointer(length), 1), int(*length)
	if n == longKey {
		first, n = unsafe.Add(first, 8), int(binary.LittleEndian.Uint64((*[8]byte)(first)[:]))
	}
	return unsafe.String((*byte)(first), n)
}

// keyAt returns a copy of an entry's key.
func (c *codec[K, V]) keyAt(entry unsafe.Pointer) K {
	if c.hasStrings() {
		key := strings.Clone(stringAt[V](entry))
		return *(*K)(unsafe.Pointer(&key))
	}
	return (*fixedEntry[K, V])(entry).key
}

func stringEntrySize[V any](length int) uint64 {
	size := uint64(unsafe.Sizeof(*new(V))) + 1 + uint64(length)
	if length >= longKey {
		size += 8
	}
	if align := uint64(unsafe.Alignof(*new(V))); !readsUnaligned {
		size = (size + align - 1) &^ (align - 1)
	}
	return size
}

func (c *codec[K, V]) sizeFor(key K) uint64 {
	if c.hasStrings() {
		return stringEntrySize[V](len(stringOf(&key)))
	}
	return uint64(unsafe.Sizeof(fixedEntry[K, V]{}))
}

func (c *codec[K, V]) sizeAt(entry unsafe.Pointer) uint64 {
	if c.hasStrings() {
		return stringEntrySize[V](len(stringAt[V](entry)))
	}
	return uint64(unsafe.Sizeof(fixedEntry[K, V]{}))
}

func (c *codec[K, V]) write(entry unsafe.Pointer, key K, v V) {
	c.overwrite(entry, key, v)
	if !c.hasStrings() {
		return
	}
	text, length := stringOf(&key), (*byte)(unsafe.Add(entry, unsafe.Sizeof(v)))
	first := unsafe.Add(unsafe.Pointer(length), 1)
	if *length = byte(min(len(text), longKey)); len(text) >= longKey {
		binary.LittleEndian.PutUint64((*[8]byte)(first)[:], uint64(len(text)))
		first = unsafe.Add(first, 8)
	}
	copy(unsafe.Slice((*byte)(first), len(text)), text)
}

// overwrite stores a value under an equal key. As in Go's map, that key replaces the old: 0 equals -0.
func (c *codec[K, V]) overwrite(entry unsafe.Pointer, key K, v V) {
	*(*V)(entry) = v
	if !c.hasStrings() { // as bytes: an assignment would make every caller's string escape
		copy(bytesOf(&(*fixedEntry[K, V])(entry).key), bytesOf(&key))
	}
}
