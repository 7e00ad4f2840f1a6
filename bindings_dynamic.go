//go:build !cgo || dima_dynamic

package dima

import (
	"fmt"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/dima/dima/internal/dynlib"
	"github.com/dima/dima/internal/hot"
)

// Each function is bound with its result's type first, and then its arguments'.
var (
	// These two are all that compareLibrary needs.
	identity     dynlib.Symbols
	versionOf    = dynlib.Bind0[int32](&identity, "dima_version")
	cLayoutEntry = dynlib.Bind1[uintptr, uintptr](&identity, "dima_layout_entry")

	symbols         dynlib.Symbols
	readStats       = dynlib.Bind2[void, *hot.Account, *hot.Stats](&symbols, "dima_read_stats")
	cReviewDue      = dynlib.Bind0[*uint32](&symbols, "dima_review_due_address")
	cReviewIfDue    = dynlib.Bind0[void](&symbols, "dima_review_if_due")
	cThreadDrain    = dynlib.Bind0[uint32](&symbols, "dima_thread_go_drain")
	cThreadSetDrain = dynlib.Bind1[void, uint32](&symbols, "dima_thread_set_go_drain")
	cTableCreate    = dynlib.Bind0[*hot.Table](&symbols, "dima_table_create")

	cAccountTrim         = dynlib.Bind1[void, *hot.Account](&symbols, "dima_account_trim")
	findSlot             = dynlib.Bind3[*hot.Block, *hot.Account, uintptr, *hot.Header](&symbols, "dima_account_find_slot")
	cAccountMarkAllDying = dynlib.Bind1[*hot.Head, *hot.Account](&symbols, "dima_account_mark_all_dying")
	cAccountDestroy      = dynlib.Bind1[void, *hot.Account](&symbols, "dima_account_destroy")

	cPoolCreate       = bindConstructor[hot.HeadOptions, hot.Head]("dima_pool_create")
	cPoolReserve      = dynlib.Bind2[hot.Status, *hot.Head, uintptr](&symbols, "dima_pool_reserve")
	cPoolCapacity     = dynlib.Bind1[uintptr, *hot.Head](&symbols, "dima_get_active_capacity")
	cCacheRefill      = dynlib.Bind4[hot.Ref, *hot.Head, *hot.Cache, uintptr, uintptr](&symbols, "dima_cache_refill")
	cCacheOverflow    = dynlib.Bind5[void, *hot.Head, *hot.Cache, uintptr, uintptr, hot.Ref](&symbols, "dima_cache_overflow")
	cCursorRetainNext = dynlib.Bind2[hot.Ref, *hot.Head, *hot.Cursor](&symbols, "dima_cursor_retain_next")
	cBlockMadeRef     = dynlib.Bind2[bool, *hot.Block, hot.Ref](&symbols, "dima_block_made_ref")
	cSlotSerial       = dynlib.Bind2[uint64, *hot.Block, *hot.Slot](&symbols, "dima_slot_serial")
	cSerialUpgrade    = dynlib.Bind3[hot.Outcome, *hot.Block, uintptr, uint64](&symbols, "dima_serial_upgrade")

	cHeapCreate           = bindConstructor[hot.HeapOptions, hot.Heap]("dima_heap_create_hosted")
	cHeapOpenClass        = dynlib.Bind2[hot.Status, *hot.Heap, uintptr](&symbols, "dima_heap_open_class")
	cWatchResize          = dynlib.Bind3[void, *byte, uintptr, uintptr](&symbols, "dima_watch_resize")
	cEvacuationBegin      = dynlib.Bind3[void, *hot.Heap, uintptr, *hot.Evacuation](&symbols, "dima_evacuation_begin")
	cEvacuationRetainNext = dynlib.Bind2[hot.Ref, *hot.Heap, *hot.Evacuation](&symbols, "dima_evacuation_retain_next")
	cEvacuationEnd        = dynlib.Bind2[void, *hot.Heap, *hot.Evacuation](&symbols, "dima_evacuation_end")

	cStackCreate   = bindConstructor[hot.StackOptions, hot.Stack]("dima_stack_create_hosted")
	cStackTake     = dynlib.Bind4[uintptr, *hot.Stack, uintptr, uintptr, uintptr](&symbols, "dima_stack_take")
	cStackLowerTop = dynlib.Bind2[void, *hot.Stack, uintptr](&symbols, "dima_stack_lower_top")
	cResetLogGrow  = dynlib.Bind1[bool, *hot.Stack](&symbols, "dima_reset_log_grow")
	cStackHolds    = dynlib.Bind3[bool, *hot.Stack, uintptr, uintptr](&symbols, "dima_stack_holds")
	cStackCapacity = dynlib.Bind1[uintptr, *hot.Stack](&symbols, "dima_stack_capacity")
	cStackBase     = dynlib.Bind1[unsafe.Pointer, *hot.Stack](&symbols, "dima_stack_base")
	cStackTrim     = dynlib.Bind1[void, *hot.Stack](&symbols, "dima_stack_trim")
	cStackFree     = dynlib.Bind1[void, *hot.Stack](&symbols, "dima_stack_free")
	cRecordRun     = dynlib.Bind1[void, *hot.Record](&symbols, "dima_record_run")
)

type void struct{}

func bindConstructor[Options, Allocator any](name string) func(*Options, *hot.Host) (*Allocator, hot.Status) {
	create := dynlib.Bind3[hot.Status, *Options, *hot.Host, **Allocator](&symbols, name)
	return func(options *Options, host *hot.Host) (allocator *Allocator, status hot.Status) {
		status = create(options, host, &allocator)
		return allocator, status
	}
}

func cVersion() int { return int(versionOf()) }

func cReadStats(a *hot.Account) (stats hot.Stats) {
	readStats(a, &stats)
	return stats
}

func cAccountFindSlot(a *hot.Account, address uintptr) (b *hot.Block, header hot.Header) {
	b = findSlot(a, address, &header)
	return b, header
}

var library struct {
	loading    sync.Mutex
	loaded     atomic.Bool
	trampoline uintptr
}

func cTrampoline() uintptr { return library.trampoline }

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
	path := dynlib.Path("DIMA_LIBRARY", hot.Version/10000, hot.Version/100%100)
	if err := bindLibrary(path); err != nil {
		return fmt.Errorf("%w %q: %w; install dima %s with `make install`, set DIMA_LIBRARY to its path, or build with cgo",
			ErrLibrary, path, err, formatVersion(hot.Version))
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
	// Another version may lack later symbols, and should be reported as another version.
	if err = identity.Resolve(opened); err == nil {
		err = compareLibrary()
	}
	if err == nil {
		err = symbols.Resolve(opened)
	}
	if err != nil {
		opened.Close()
	}
	return err
}
