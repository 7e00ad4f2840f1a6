//go:build !cgo || dima_dynamic

package dima

import (
	"cmp"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/dima/dima/internal/dynlib"
)

// library has the address of each C function, once loaded is set.
var library struct {
	loading sync.Mutex
	loaded  atomic.Bool

	trampoline       uintptr
	version          uintptr
	layoutEntry      uintptr
	processStats     uintptr
	tableCreate      uintptr
	tableBlocks      uintptr
	headCreate       uintptr
	headReserve      uintptr
	headTrim         uintptr
	headCapacity     uintptr
	headStats        uintptr
	headFindSlot     uintptr
	headDoom         uintptr
	headFree         uintptr
	blockDiscard     uintptr
	slotTake         uintptr
	slotGive         uintptr
	cacheRefill      uintptr
	cacheOverflow    uintptr
	cursorRetainNext uintptr
	slotSerial       uintptr
	serialUpgrade    uintptr
	heapCreate       uintptr
	heapOpenClass    uintptr
	heapStats        uintptr
	heapTrim         uintptr
	heapDoom         uintptr
	heapDestroy      uintptr
	stackCreate      uintptr
	stackTake        uintptr
	stackLowerTop    uintptr
	stackGrowCuts    uintptr
	stackHolds       uintptr
	stackCapacity    uintptr
	stackBase        uintptr
	stackTrim        uintptr
	stackFree        uintptr
	recordRun        uintptr
}

type symbol struct {
	name    string
	address *uintptr
}

var symbols = []symbol{
	{"dima_version", &library.version},
	{"dima_layout_entry", &library.layoutEntry},
	{"dima_process_read_stats", &library.processStats},
	{"dima_table_create", &library.tableCreate},
	{"dima_table_blocks", &library.tableBlocks},
	{"dima_head_create_hosted", &library.headCreate},
	{"dima_head_reserve", &library.headReserve},
	{"dima_head_trim", &library.headTrim},
	{"dima_get_active_capacity", &library.headCapacity},
	{"dima_head_read_stats", &library.headStats},
	{"dima_head_find_slot", &library.headFindSlot},
	{"dima_head_doom", &library.headDoom},
	{"dima_head_free", &library.headFree},
	{"dima_block_discard", &library.blockDiscard},
	{"dima_slot_take", &library.slotTake},
	{"dima_slot_give", &library.slotGive},
	{"dima_cache_refill", &library.cacheRefill},
	{"dima_cache_overflow", &library.cacheOverflow},
	{"dima_cursor_retain_next", &library.cursorRetainNext},
	{"dima_slot_serial", &library.slotSerial},
	{"dima_serial_upgrade", &library.serialUpgrade},
	{"dima_heap_create_hosted", &library.heapCreate},
	{"dima_heap_open_class", &library.heapOpenClass},
	{"dima_heap_read_stats", &library.heapStats},
	{"dima_heap_trim", &library.heapTrim},
	{"dima_heap_doom", &library.heapDoom},
	{"dima_heap_destroy", &library.heapDestroy},
	{"dima_stack_create_hosted", &library.stackCreate},
	{"dima_stack_take", &library.stackTake},
	{"dima_stack_lower_top", &library.stackLowerTop},
	{"dima_stack_grow_cuts", &library.stackGrowCuts},
	{"dima_stack_holds", &library.stackHolds},
	{"dima_stack_capacity", &library.stackCapacity},
	{"dima_stack_base", &library.stackBase},
	{"dima_stack_trim", &library.stackTrim},
	{"dima_stack_free", &library.stackFree},
	{"dima_record_run", &library.recordRun},
}

func libraryIsLoaded() bool { return library.loaded.Load() }

// loadLibrary does not remember a failure: the next constructor tries again.
func loadLibrary() error {
	if libraryIsLoaded() {
		return nil
	}
	library.loading.Lock()
	defer library.loading.Unlock()
	if libraryIsLoaded() {
		return nil
	}
	if dynlib.ErrPlatform != nil {
		return fmt.Errorf("%w: %w", ErrLibrary, dynlib.ErrPlatform)
	}
	path := cmp.Or(os.Getenv("DIMA_LIBRARY"), dynlib.VersionedName(libraryVersion/10000, libraryVersion/100%100))
	if err := bindLibrary(path); err != nil {
		return fmt.Errorf("%w %q: %w; install dima %s with `make install`, set DIMA_LIBRARY to its path, or build with cgo",
			ErrLibrary, path, err, formatVersion(libraryVersion))
	}
	library.trampoline = dynlib.NewCallback(func(handle uintptr, subject unsafe.Pointer) uintptr {
		trampoline(uint32(handle), subject)
		return 0
	})
	library.loaded.Store(true)
	return nil
}

func bindLibrary(path string) error {
	opened, err := dynlib.Open(path)
	if err != nil {
		return err
	}
	// The first two symbols are all that compareLibrary needs. Another version
	// may lack later ones, and should be reported as another version.
	if err = bindSymbols(opened, symbols[:2]); err == nil {
		err = compareLibrary()
	}
	if err == nil {
		err = bindSymbols(opened, symbols[2:])
	}
	if err != nil {
		opened.Close()
	}
	return err
}

func bindSymbols(opened dynlib.Library, symbols []symbol) error {
	for _, s := range symbols {
		if *s.address = opened.Symbol(s.name); *s.address == 0 {
			return fmt.Errorf("it is not libdima: it has no %s", s.name)
		}
	}
	return nil
}

func cTrampoline() uintptr { return library.trampoline }

func cVersion() int { return int(int32(dynlib.Call(library.version))) }

func cLayoutEntry(index uintptr) uintptr { return dynlib.Call(library.layoutEntry, index) }

func cProcessStats() (stats Stats) {
	dynlib.Call(library.processStats, uintptr(unsafe.Pointer(&stats)))
	return stats
}

func cTableCreate() *table { return (*table)(pointerAt(dynlib.Call(library.tableCreate))) }

func cTableBlocks(t *table) *block {
	return (*block)(pointerAt(dynlib.Call(library.tableBlocks, uintptr(unsafe.Pointer(t)))))
}

func cHeadCreate(options *headOptions, host *host) (h *head, st status) {
	st = status(dynlib.Call(library.headCreate, uintptr(unsafe.Pointer(options)), uintptr(unsafe.Pointer(host)), uintptr(unsafe.Pointer(&h))))
	return h, st
}

func cHeadReserve(h *head, n uintptr) status {
	return status(dynlib.Call(library.headReserve, uintptr(unsafe.Pointer(h)), n))
}

func cHeadTrim(h *head) { dynlib.Call(library.headTrim, uintptr(unsafe.Pointer(h))) }

func cHeadCapacity(h *head) uintptr {
	return dynlib.Call(library.headCapacity, uintptr(unsafe.Pointer(h)))
}

func cHeadStats(h *head) (stats Stats) {
	dynlib.Call(library.headStats, uintptr(unsafe.Pointer(h)), uintptr(unsafe.Pointer(&stats)))
	return stats
}

func cHeadFindSlot(h *head, address uintptr) (b *block, header uint64) {
	b = (*block)(pointerAt(dynlib.Call(library.headFindSlot, uintptr(unsafe.Pointer(h)), address, uintptr(unsafe.Pointer(&header)))))
	return b, header
}

func cHeadDoom(h *head) { dynlib.Call(library.headDoom, uintptr(unsafe.Pointer(h))) }

func cHeadFree(h *head) { dynlib.Call(library.headFree, uintptr(unsafe.Pointer(h))) }

func cBlockDiscard(h *head, b *block) {
	dynlib.Call(library.blockDiscard, uintptr(unsafe.Pointer(h)), uintptr(unsafe.Pointer(b)))
}

func cSlotTake(h *head, bytes uintptr) (s *slot, st status) {
	st = status(dynlib.Call(library.slotTake, uintptr(unsafe.Pointer(h)), bytes, uintptr(unsafe.Pointer(&s))))
	return s, st
}

func cSlotGive(h *head, b *block, s *slot, bytes uintptr) {
	dynlib.Call(library.slotGive, uintptr(unsafe.Pointer(h)), uintptr(unsafe.Pointer(b)), uintptr(unsafe.Pointer(s)), bytes)
}

func cCacheRefill(h *head, c *cache, owner uintptr, bytes uintptr) (s *slot, st status) {
	st = status(dynlib.Call(library.cacheRefill, uintptr(unsafe.Pointer(h)), uintptr(unsafe.Pointer(c)), owner, bytes, uintptr(unsafe.Pointer(&s))))
	return s, st
}

func cCacheOverflow(h *head, c *cache, owner uintptr, bytes uintptr, next ref) {
	dynlib.Call(library.cacheOverflow, uintptr(unsafe.Pointer(h)), uintptr(unsafe.Pointer(c)), owner, bytes, uintptr(next))
}

func cCursorRetainNext(h *head, at *cursor) (s *slot, result retainResult) {
	result = retainResult(dynlib.Call(library.cursorRetainNext, uintptr(unsafe.Pointer(h)), uintptr(unsafe.Pointer(at)), uintptr(unsafe.Pointer(&s))))
	return s, result
}

func cSlotSerial(h *head, b *block, s *slot) uint64 {
	return uint64(dynlib.Call(library.slotSerial, uintptr(unsafe.Pointer(h)), uintptr(unsafe.Pointer(b)), uintptr(unsafe.Pointer(s))))
}

func cSerialUpgrade(b *block, offset uintptr, serial uint64) retainResult {
	return retainResult(dynlib.Call(library.serialUpgrade, uintptr(unsafe.Pointer(b)), offset, uintptr(serial)))
}

func cHeapCreate(options *heapOptions, host *host) (c *heap, st status) {
	st = status(dynlib.Call(library.heapCreate, uintptr(unsafe.Pointer(options)), uintptr(unsafe.Pointer(host)), uintptr(unsafe.Pointer(&c))))
	return c, st
}

func cHeapOpenClass(c *heap, size uintptr) (h *head, st status) {
	st = status(dynlib.Call(library.heapOpenClass, uintptr(unsafe.Pointer(c)), size, uintptr(unsafe.Pointer(&h))))
	return h, st
}

func cHeapStats(c *heap) (stats Stats) {
	dynlib.Call(library.heapStats, uintptr(unsafe.Pointer(c)), uintptr(unsafe.Pointer(&stats)))
	return stats
}

func cHeapTrim(c *heap) { dynlib.Call(library.heapTrim, uintptr(unsafe.Pointer(c))) }

func cHeapDoom(c *heap) *head {
	return (*head)(pointerAt(dynlib.Call(library.heapDoom, uintptr(unsafe.Pointer(c)))))
}

func cHeapDestroy(c *heap) { dynlib.Call(library.heapDestroy, uintptr(unsafe.Pointer(c))) }

func cStackCreate(options *stackOptions, host *host) (c *stack, st status) {
	st = status(dynlib.Call(library.stackCreate, uintptr(unsafe.Pointer(options)), uintptr(unsafe.Pointer(host)), uintptr(unsafe.Pointer(&c))))
	return c, st
}

func cStackTake(c *stack, size uintptr, align uintptr, lead uintptr) (address uintptr, st status) {
	st = status(dynlib.Call(library.stackTake, uintptr(unsafe.Pointer(c)), size, align, lead, uintptr(unsafe.Pointer(&address))))
	return address, st
}

func cStackLowerTop(c *stack, offset uintptr) {
	dynlib.Call(library.stackLowerTop, uintptr(unsafe.Pointer(c)), offset)
}

func cStackGrowCuts(c *stack) bool {
	return byte(dynlib.Call(library.stackGrowCuts, uintptr(unsafe.Pointer(c)))) != 0
}

func cStackHolds(c *stack, address uintptr, size uintptr) bool {
	return byte(dynlib.Call(library.stackHolds, uintptr(unsafe.Pointer(c)), address, size)) != 0
}

func cStackCapacity(c *stack) uintptr {
	return dynlib.Call(library.stackCapacity, uintptr(unsafe.Pointer(c)))
}

func cStackBase(c *stack) unsafe.Pointer {
	return pointerAt(dynlib.Call(library.stackBase, uintptr(unsafe.Pointer(c))))
}

func cStackTrim(c *stack) { dynlib.Call(library.stackTrim, uintptr(unsafe.Pointer(c))) }

func cStackFree(c *stack) { dynlib.Call(library.stackFree, uintptr(unsafe.Pointer(c))) }

func cRecordRun(record *dropRecord) {
	dynlib.Call(library.recordRun, uintptr(unsafe.Pointer(record)))
}
