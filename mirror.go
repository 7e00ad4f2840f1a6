package dima

import "unsafe"

// The structs and constants of csrc/, as far as Go uses them. Their meaning is
// documented there, and layout.go compares the two.

const (
	countMask  = 0x0fffffff
	slotShared = 0x10000000
	slotWeak   = 0x20000000
	slotDying  = 0x40000000
	slotFree   = 0x80000000
	indexShift = 32
	stampShift = 44
	stampStep  = 1 << stampShift
	indexMask  = 1<<(stampShift-indexShift) - 1
	tagMask    = 1<<64 - 1<<indexShift
	stampMask  = 1<<64 - 1<<stampShift

	offsetBits      = 24
	firstOffset     = 8
	rewindLeap      = 0x9e377
	tableStride     = 128
	cacheBucketBits = 7
	fineSizes       = 1024
	coarseSizes     = 128 << 10
	recordGo        = 1
	maxAlign        = 65536

	wordSize = unsafe.Sizeof(uintptr(0))
	maxSize  = 1<<(30+10*(wordSize/8)) - 1
)

const (
	modeShared = 1 << iota
	modeWatched
	modeClosing
	modeDrop
	modeZero
	modeNoSpare

	modeNotInline = modeShared | modeWatched | modeClosing
)

type status uint32

const (
	statusOK status = iota
	statusNoMemory
	statusLimit
	statusFull
	statusInvalid
	statusUnsupported
)

type retainResult uint32

const (
	retained retainResult = iota
	notLive
	overflow
)

type slot struct{ header uint64 }

type block struct {
	freshHeader uint64
	firstFree   uint32
	used        uint32
	capacity    uint32
	number      uint32
	owner       uint32
	weakLock    uint16
	shared      bool
	base        unsafe.Pointer
	untouched   uintptr
	head        *head
	next        *block
	deadSerials uint64
	lastSerial  uint64
	serials     *uint64
	previous    *block
	spareCost   uintptr
}

type spareBudget struct {
	bytes    uintptr
	limit    uintptr
	keepsOne bool
}

type head struct {
	lastHeader  uint64
	plainHeader uint64
	stampStep   uint64
	recentRef   ref
	queue       uint64
	queueTail   *uint64
	recent      *slot
	recentBlock *block
	front       *block
	used        uintptr
	stride      uintptr
	valueRoom   uintptr
	typeSize    uintptr
	blocks      *[indexMask + 1]*block
	blockCount  uintptr
	spares      *block
	budget      *spareBudget
	caches      *[1 << cacheBucketBits]*cache
	next        *head
	mode        uint32
}

type cache struct {
	owner     uintptr
	next      *cache
	apart     [64 - 2*wordSize]byte
	busy      uint32
	stopped   uint32
	count     uintptr
	limit     uintptr
	tokens    *ref
	liveBytes uintptr
}

type heap struct {
	byStep [fineSizes/16 + coarseSizes/128 + 1]*head
}

type stack struct {
	id            uint64
	epoch         uint64
	top           uintptr
	limit         uintptr
	openLimit     uintptr
	origin        uintptr
	bottom        uintptr
	floor         uintptr
	drops         uintptr
	highestMarker uintptr
	cuts          *cut
	cutCount      uintptr
	cutRoom       uintptr
	rollingBack   bool
}

type dropRecord struct{ previous, action uint64 }

type cut struct{ epoch, offset uint64 }

type cursor struct{ _, index, offset uintptr }

// table and backing are opaque to Go.
type (
	table   struct{ _ byte }
	backing struct{ _ byte }
)

type host struct {
	trampoline uintptr
	table      *table
	handle     uint32
	drops      bool
	watched    bool
	fills      bool
}

type headOptions struct {
	name          *byte
	defaultValue  *byte
	typeSize      uintptr
	align         uintptr
	limitBytes    uintptr
	spareBytes    uintptr
	_, _          uintptr // a C drop and its context
	backing       *backing
	shared        bool
	zeroOnRelease bool
}

type heapOptions struct {
	limitBytes uintptr
	backing    *backing
}

type stackOptions struct {
	capacity   uintptr
	limitBytes uintptr
	backing    *backing
	grow       bool
}

// link stores a pointer in C memory as an integer, which needs no write barrier.
func link[T any](field **T, to *T) {
	*(*uintptr)(unsafe.Pointer(field)) = uintptr(unsafe.Pointer(to))
}

// pointerAt turns an address in C memory back into a pointer.
func pointerAt(address uintptr) unsafe.Pointer {
	return *(*unsafe.Pointer)(unsafe.Pointer(&address))
}

func bytesAt(p unsafe.Pointer, size uintptr) []byte {
	return unsafe.Slice((*byte)(p), size)
}
