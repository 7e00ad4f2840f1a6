//go:build cgo && !dima_dynamic

package dima

/*
#cgo CFLAGS: -std=c11
#include "csrc/internal.h"

extern void dimaTrampoline(uintptr_t handle, void *subject);

// Programs poll statistics, so the result stays on Go's stack. It cannot reach a Drop.
#cgo noescape dima_read_stats
#cgo nocallback dima_read_stats
*/
import "C"

import (
	"unsafe"

	"github.com/dima/dima/internal/hot"
	"github.com/dima/dima/internal/instrument"
)

// The library is linked in.
func loadLibrary() error    { return nil }
func libraryIsLoaded() bool { return true }

//export dimaTrampoline
func dimaTrampoline(handle C.uintptr_t, subject unsafe.Pointer) {
	if instrument.Watched {
		C.dima_watch_forget_frames()
	}
	trampoline(uint32(handle), subject)
}

func cTrampoline() uintptr { return uintptr(C.dimaTrampoline) }

// cast converts between a C struct and its mirror.
func cast[To, From any](p *From) *To { return (*To)(unsafe.Pointer(p)) }

func inAccount(a *hot.Account) *C.dima_account_t { return cast[C.dima_account_t](a) }
func inHead(h *hot.Head) *C.dima_head_t          { return cast[C.dima_head_t](h) }
func inHeap(h *hot.Heap) *C.dima_heap_t          { return cast[C.dima_heap_t](h) }
func inStack(c *hot.Stack) *C.dima_stack_t       { return cast[C.dima_stack_t](c) }

func cVersion() int { return int(C.dima_version()) }

func cLayoutEntry(index uintptr) uintptr { return uintptr(C.dima_layout_entry(C.size_t(index))) }

func cReadStats(a *hot.Account) (stats hot.Stats) {
	C.dima_read_stats(inAccount(a), cast[C.dima_stats_t](&stats))
	return stats
}

func cReviewDue() *uint32 { return cast[uint32](C.dima_review_due_address()) }

func cReviewIfDue() { C.dima_review_if_due() }

func cThreadDrain() uint32 { return uint32(C.dima_thread_go_drain()) }

func cThreadSetDrain(handle uint32) { C.dima_thread_set_go_drain(C.uint32_t(handle)) }

func cTableCreate() *hot.Table { return cast[hot.Table](C.dima_table_create()) }

func cAccountTrim(a *hot.Account) { C.dima_account_trim(inAccount(a)) }

func cAccountFindSlot(a *hot.Account, address uintptr) (b *hot.Block, header hot.Header) {
	b = cast[hot.Block](C.dima_account_find_slot(inAccount(a), C.uintptr_t(address), cast[C.uint64_t](&header)))
	return b, header
}

func cAccountMarkAllDying(a *hot.Account) *hot.Head {
	return cast[hot.Head](C.dima_account_mark_all_dying(inAccount(a)))
}

func cAccountDestroy(a *hot.Account) { C.dima_account_destroy(inAccount(a)) }

func cPoolCreate(options *hot.HeadOptions, host *hot.Host) (h *hot.Head, status hot.Status) {
	status = hot.Status(C.dima_pool_create(cast[C.dima_head_options_t](options), cast[C.dima_host_t](host), cast[*C.dima_head_t](&h)))
	return h, status
}

func cPoolReserve(h *hot.Head, n uintptr) hot.Status {
	return hot.Status(C.dima_pool_reserve(inHead(h), C.size_t(n)))
}

func cPoolCapacity(h *hot.Head) uintptr { return uintptr(C.dima_get_active_capacity(inHead(h))) }

func cCacheRefill(h *hot.Head, c *hot.Cache, owner, bytes uintptr) hot.Ref {
	return hot.Ref(C.dima_cache_refill(inHead(h), cast[C.dima_cache_t](c), C.size_t(owner), C.size_t(bytes)))
}

func cCacheOverflow(h *hot.Head, c *hot.Cache, owner, bytes uintptr, token hot.Ref) {
	C.dima_cache_overflow(inHead(h), cast[C.dima_cache_t](c), C.size_t(owner), C.size_t(bytes), C.uint64_t(token))
}

func cCursorRetainNext(h *hot.Head, at *hot.Cursor) hot.Ref {
	return hot.Ref(C.dima_cursor_retain_next(inHead(h), cast[C.dima_cursor_t](at)))
}

func cBlockMadeRef(b *hot.Block, r hot.Ref) bool {
	return bool(C.dima_block_made_ref(cast[C.dima_block_t](b), C.uint64_t(r)))
}

func cSlotSerial(b *hot.Block, s *hot.Slot) uint64 {
	return uint64(C.dima_slot_serial(cast[C.dima_block_t](b), cast[C.dima_slot_t](s)))
}

func cSerialUpgrade(b *hot.Block, offset uintptr, serial uint64) hot.Outcome {
	return hot.Outcome(C.dima_serial_upgrade(cast[C.dima_block_t](b), C.size_t(offset), C.uint64_t(serial)))
}

func cHeapCreate(options *hot.HeapOptions, host *hot.Host) (h *hot.Heap, status hot.Status) {
	status = hot.Status(C.dima_heap_create_hosted(cast[C.dima_heap_options_t](options), cast[C.dima_host_t](host), cast[*C.dima_heap_t](&h)))
	return h, status
}

func cHeapOpenClass(h *hot.Heap, size uintptr) hot.Status {
	return hot.Status(C.dima_heap_open_class(inHeap(h), C.size_t(size)))
}

func cWatchResize(array *byte, oldSize, size uintptr) {
	C.dima_watch_resize(cast[C.char](array), C.size_t(oldSize), C.size_t(size))
}

func cEvacuationBegin(h *hot.Heap, bytes uintptr, at *hot.Evacuation) {
	C.dima_evacuation_begin(inHeap(h), C.size_t(bytes), cast[C.dima_evacuation_t](at))
}

func cEvacuationRetainNext(h *hot.Heap, at *hot.Evacuation) hot.Ref {
	return hot.Ref(C.dima_evacuation_retain_next(inHeap(h), cast[C.dima_evacuation_t](at)))
}

func cEvacuationEnd(h *hot.Heap, at *hot.Evacuation) {
	C.dima_evacuation_end(inHeap(h), cast[C.dima_evacuation_t](at))
}

func cStackCreate(options *hot.StackOptions, host *hot.Host) (c *hot.Stack, status hot.Status) {
	status = hot.Status(C.dima_stack_create_hosted(cast[C.dima_stack_options_t](options), cast[C.dima_host_t](host), cast[*C.dima_stack_t](&c)))
	return c, status
}

func cStackTake(c *hot.Stack, size, align, lead uintptr) uintptr {
	return uintptr(C.dima_stack_take(inStack(c), C.size_t(size), C.size_t(align), C.size_t(lead)))
}

func cStackLowerTop(c *hot.Stack, offset uintptr) {
	C.dima_stack_lower_top(inStack(c), C.size_t(offset))
}

func cResetLogGrow(c *hot.Stack) bool { return bool(C.dima_reset_log_grow(inStack(c))) }

func cStackHolds(c *hot.Stack, address, size uintptr) bool {
	return bool(C.dima_stack_holds(inStack(c), C.uintptr_t(address), C.size_t(size)))
}

func cStackCapacity(c *hot.Stack) uintptr { return uintptr(C.dima_stack_capacity(inStack(c))) }

func cStackBase(c *hot.Stack) unsafe.Pointer { return C.dima_stack_base(inStack(c)) }

func cStackTrim(c *hot.Stack) { C.dima_stack_trim(inStack(c)) }

func cStackFree(c *hot.Stack) { C.dima_stack_free(inStack(c)) }

func cRecordRun(record *hot.Record) { C.dima_record_run(cast[C.dima_drop_record_t](record)) }
