//go:build cgo && !dima_dynamic

package dima

/*
#cgo CFLAGS: -std=c11
#include "csrc/internal.h"

extern void dimaTrampoline(uintptr_t handle, void *subject);

// These take a pointer to Go's stack, and none of them can reach a Drop.
#cgo noescape dima_process_read_stats
#cgo nocallback dima_process_read_stats
#cgo noescape dima_head_create_hosted
#cgo nocallback dima_head_create_hosted
#cgo noescape dima_head_read_stats
#cgo nocallback dima_head_read_stats
#cgo noescape dima_head_find_slot
#cgo nocallback dima_head_find_slot
#cgo noescape dima_slot_take
#cgo nocallback dima_slot_take
#cgo noescape dima_cache_refill
#cgo nocallback dima_cache_refill
#cgo noescape dima_cursor_retain_next
#cgo nocallback dima_cursor_retain_next
#cgo noescape dima_heap_create_hosted
#cgo nocallback dima_heap_create_hosted
#cgo noescape dima_heap_open_class
#cgo nocallback dima_heap_open_class
#cgo noescape dima_heap_read_stats
#cgo nocallback dima_heap_read_stats
#cgo noescape dima_stack_create_hosted
#cgo nocallback dima_stack_create_hosted
#cgo noescape dima_stack_take
#cgo nocallback dima_stack_take
*/
import "C"

import "unsafe"

// The library is linked in.
func loadLibrary() error    { return nil }
func libraryIsLoaded() bool { return true }

//export dimaTrampoline
func dimaTrampoline(handle C.uintptr_t, subject unsafe.Pointer) {
	if watched {
		C.dima_watch_forget_frames()
	}
	trampoline(uint32(handle), subject)
}

func cTrampoline() uintptr { return uintptr(C.dimaTrampoline) }

// cast converts between a C struct and its mirror.
func cast[To, From any](p *From) *To { return (*To)(unsafe.Pointer(p)) }

func (h *head) c() *C.dima_head_t   { return cast[C.dima_head_t](h) }
func (b *block) c() *C.dima_block_t { return cast[C.dima_block_t](b) }
func (s *slot) c() *C.dima_slot_t   { return cast[C.dima_slot_t](s) }
func (c *heap) c() *C.dima_heap_t   { return cast[C.dima_heap_t](c) }
func (c *stack) c() *C.dima_stack_t { return cast[C.dima_stack_t](c) }

func cVersion() int { return int(C.dima_version()) }

func cLayoutEntry(index uintptr) uintptr { return uintptr(C.dima_layout_entry(C.size_t(index))) }

func cProcessStats() (stats Stats) {
	C.dima_process_read_stats(cast[C.dima_stats_t](&stats))
	return stats
}

func cTableCreate() *table { return cast[table](C.dima_table_create()) }

func cTableBlocks(t *table) *block {
	return cast[block](C.dima_table_blocks(cast[C.dima_table_t](t)))
}

func cHeadCreate(options *headOptions, host *host) (h *head, st status) {
	st = status(C.dima_head_create_hosted(cast[C.dima_head_options_t](options), cast[C.dima_host_t](host), cast[*C.dima_head_t](&h)))
	return h, st
}

func cHeadReserve(h *head, n uintptr) status {
	return status(C.dima_head_reserve(h.c(), C.size_t(n)))
}

func cHeadTrim(h *head) { C.dima_head_trim(h.c()) }

func cHeadCapacity(h *head) uintptr { return uintptr(C.dima_get_active_capacity(h.c())) }

func cHeadStats(h *head) (stats Stats) {
	C.dima_head_read_stats(h.c(), cast[C.dima_stats_t](&stats))
	return stats
}

func cHeadFindSlot(h *head, address uintptr) (b *block, header uint64) {
	b = cast[block](C.dima_head_find_slot(h.c(), C.uintptr_t(address), cast[C.uint64_t](&header)))
	return b, header
}

func cHeadDoom(h *head) { C.dima_head_doom(h.c()) }

func cHeadFree(h *head) { C.dima_head_free(h.c()) }

func cBlockDiscard(h *head, b *block) { C.dima_block_discard(h.c(), b.c()) }

func cSlotTake(h *head, bytes uintptr) (s *slot, st status) {
	st = status(C.dima_slot_take(h.c(), C.size_t(bytes), cast[*C.dima_slot_t](&s)))
	return s, st
}

func cSlotGive(h *head, b *block, s *slot, bytes uintptr) {
	C.dima_slot_give(h.c(), b.c(), s.c(), C.size_t(bytes))
}

func cCacheRefill(h *head, c *cache, owner uintptr, bytes uintptr) (s *slot, st status) {
	st = status(C.dima_cache_refill(h.c(), cast[C.dima_cache_t](c), C.uintptr_t(owner), C.size_t(bytes), cast[*C.dima_slot_t](&s)))
	return s, st
}

func cCacheOverflow(h *head, c *cache, owner uintptr, bytes uintptr, next ref) {
	C.dima_cache_overflow(h.c(), cast[C.dima_cache_t](c), C.uintptr_t(owner), C.size_t(bytes), C.uint64_t(next))
}

func cCursorRetainNext(h *head, at *cursor) (s *slot, result retainResult) {
	result = retainResult(C.dima_cursor_retain_next(h.c(), cast[C.dima_cursor_t](at), cast[*C.dima_slot_t](&s)))
	return s, result
}

func cSlotSerial(h *head, b *block, s *slot) uint64 {
	return uint64(C.dima_slot_serial(h.c(), b.c(), s.c()))
}

func cSerialUpgrade(b *block, offset uintptr, serial uint64) retainResult {
	return retainResult(C.dima_serial_upgrade(b.c(), C.size_t(offset), C.uint64_t(serial)))
}

func cHeapCreate(options *heapOptions, host *host) (c *heap, st status) {
	st = status(C.dima_heap_create_hosted(cast[C.dima_heap_options_t](options), cast[C.dima_host_t](host), cast[*C.dima_heap_t](&c)))
	return c, st
}

func cHeapOpenClass(c *heap, size uintptr) (h *head, st status) {
	st = status(C.dima_heap_open_class(c.c(), C.size_t(size), cast[*C.dima_head_t](&h)))
	return h, st
}

func cHeapStats(c *heap) (stats Stats) {
	C.dima_heap_read_stats(c.c(), cast[C.dima_stats_t](&stats))
	return stats
}

func cHeapTrim(c *heap) { C.dima_heap_trim(c.c()) }

func cHeapDoom(c *heap) *head { return cast[head](C.dima_heap_doom(c.c())) }

func cHeapDestroy(c *heap) { C.dima_heap_destroy(c.c()) }

func cStackCreate(options *stackOptions, host *host) (c *stack, st status) {
	st = status(C.dima_stack_create_hosted(cast[C.dima_stack_options_t](options), cast[C.dima_host_t](host), cast[*C.dima_stack_t](&c)))
	return c, st
}

func cStackTake(c *stack, size uintptr, align uintptr, lead uintptr) (address uintptr, st status) {
	st = status(C.dima_stack_take(c.c(), C.size_t(size), C.size_t(align), C.size_t(lead), cast[*C.char](&address)))
	return address, st
}

func cStackLowerTop(c *stack, offset uintptr) { C.dima_stack_lower_top(c.c(), C.size_t(offset)) }

func cStackGrowCuts(c *stack) bool { return bool(C.dima_stack_grow_cuts(c.c())) }

func cStackHolds(c *stack, address uintptr, size uintptr) bool {
	return bool(C.dima_stack_holds(c.c(), C.uintptr_t(address), C.size_t(size)))
}

func cStackCapacity(c *stack) uintptr { return uintptr(C.dima_stack_capacity(c.c())) }

func cStackBase(c *stack) unsafe.Pointer { return C.dima_stack_base(c.c()) }

func cStackTrim(c *stack) { C.dima_stack_trim(c.c()) }

func cStackFree(c *stack) { C.dima_stack_free(c.c()) }

func cRecordRun(record *dropRecord) { C.dima_record_run(cast[C.dima_drop_record_t](record)) }
