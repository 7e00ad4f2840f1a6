/* Memory from malloc or a backing. free alone would leave the pages resident, so
 * those of a large piece go back to the system first. */
#include "internal.h"

#include <stdlib.h>

#ifdef _WIN32

#include <malloc.h>

#define DIMA_MEM_RESET 0x80000
#define DIMA_PAGE_READWRITE 4

void *DIMA_WIN32(dima_win_virtual_alloc(void *address, size_t size, unsigned long type, unsigned long protection),
                 VirtualAlloc, 16);
int DIMA_WIN32(dima_win_virtual_unlock(void *address, size_t size), VirtualUnlock, 8);

static size_t dima_page_size(void) {
    return 4096;
}

/* Unlocking pages that are not locked takes them out of the working set. */
static void dima_pages_drop(void *first, size_t size) {
    (void)dima_win_virtual_alloc(first, size, DIMA_MEM_RESET, DIMA_PAGE_READWRITE);
    (void)dima_win_virtual_unlock(first, size);
}

static void *dima_malloc_aligned(size_t size, size_t align) {
    return _aligned_malloc(size, align);
}

static void dima_free_aligned(void *memory) {
    _aligned_free(memory);
}

#else

/* A header-only user may have included libc's headers under -std=c11, which
 * hides these. The constants are the kernels' ABI. */
int getpagesize(void);
int madvise(void *address, size_t length, int advice);
int posix_memalign(void **memory, size_t align, size_t size);
#ifdef __APPLE__
#define DIMA_MADV_DROP 7 /* MADV_FREE_REUSABLE */
#else
#define DIMA_MADV_DROP 4 /* MADV_DONTNEED */
#endif

static size_t dima_page_size(void) {
    return (size_t)getpagesize();
}

static void dima_pages_drop(void *first, size_t size) {
    (void)madvise(first, size, DIMA_MADV_DROP);
}

static void *dima_malloc_aligned(size_t size, size_t align) {
    if (align <= DIMA_MALLOC_ALIGN) {
        return malloc(size);
    }
    void *memory = NULL;
    return posix_memalign(&memory, align, size) == 0 ? memory : NULL;
}

static void dima_free_aligned(void *memory) {
    free(memory);
}

#endif

#ifdef __linux__

#define DIMA_MADV_HUGEPAGE 14
#define DIMA_MADV_NOHUGEPAGE 15

/* The bytes that get huge pages. A block may end a slot short of the last one. */
static size_t dima_huge_bytes(size_t size, dima_pages_t pages) {
    return pages == DIMA_PAGES_HUGE ? (size + DIMA_HUGE_PAGE / 8) & ~(DIMA_HUGE_PAGE - 1) : 0;
}

static void dima_pages_advise_huge(void *first, size_t size, bool wanted) {
    (void)madvise(first, size, wanted ? DIMA_MADV_HUGEPAGE : DIMA_MADV_NOHUGEPAGE);
}

/* Some callocs write every page, and even past the size asked for. Dropped pages read as
 * zero, but locked ones cannot be dropped and shared ones keep their bytes. */
static void *dima_malloc_zeroed(size_t size) {
    char *memory = malloc(size);
    size_t page = dima_page_size(), before = -(uintptr_t)memory % page;
    size_t whole = size > before ? (size - before) / page * page : 0;
    if (memory == NULL || whole == 0) {
        return memory != NULL ? memset(memory, 0, size) : NULL;
    }
    volatile char *first = memory + before;
    *first = 1;
    bool is_zero = madvise(memory + before, whole, DIMA_MADV_DROP) == 0 && *first == 0;
    memset(memory, 0, is_zero ? before : before + whole);
    memset(memory + before + whole, 0, size - before - whole);
    return memory;
}

#else

static size_t dima_huge_bytes(size_t size, dima_pages_t pages) {
    (void)size;
    (void)pages;
    return 0;
}

static void dima_pages_advise_huge(void *first, size_t size, bool wanted) {
    (void)first;
    (void)size;
    (void)wanted;
}

static void *dima_malloc_zeroed(size_t size) {
    return calloc(1, size);
}

#endif

/* A piece that will be purged has its last page to itself, where malloc aligns it to a page. */
static size_t dima_memory_extent(size_t size) {
    return size >= DIMA_LEAST_PURGE && size <= SIZE_MAX / 2 ? dima_size_round_up(size, dima_page_size()) : size;
}

/* NULL when memory runs out. */
void *dima_memory_allocate(const dima_backing_t *backing, size_t size, size_t align, dima_pages_t pages) {
    if (backing->allocate != NULL) {
        return backing->allocate(backing->context, size, align);
    }
    size = dima_memory_extent(size);
    if (pages == DIMA_PAGES_ZEROED) {
        return dima_malloc_zeroed(size);
    }
    size_t huge_bytes = dima_huge_bytes(size, pages);
    if (huge_bytes == 0) {
        return dima_malloc_aligned(size, align);
    }
    /* One fault fills a huge page, and one TLB entry covers it. */
    void *memory = dima_malloc_aligned(dima_size_max(size, huge_bytes), DIMA_HUGE_PAGE);
    if (memory != NULL) {
        dima_pages_advise_huge(memory, huge_bytes, true);
    }
    return memory;
}

static void dima_memory_purge(void *memory, size_t size, dima_pages_t pages) {
    size_t huge_bytes = dima_huge_bytes(size, pages);
    size_t page = dima_page_size();
    uintptr_t first = dima_size_round_up((uintptr_t)memory, page);
    uintptr_t end = ((uintptr_t)memory + dima_size_max(size, huge_bytes)) & ~(page - 1);
    if (first < end) {
        dima_pages_drop((void *)first, end - first);
    }
    if (huge_bytes != 0) { /* malloc's next user may touch only a byte here and there */
        dima_pages_advise_huge(memory, huge_bytes, false);
    }
}

/* glibc maps a large piece by itself, and unmaps all of it. But once it has freed one,
 * it puts others of that size in its arenas, where each leaves a page behind. It does
 * not notice a piece that shrinks first. */
static void *dima_memory_shrink(void *memory, size_t size) {
#ifdef __GLIBC__
    void *shrunk = size >= 128 * DIMA_KIB ? realloc(memory, 2 * DIMA_KIB) : NULL;
    return shrunk != NULL ? shrunk : memory;
#else
    (void)size;
    return memory;
#endif
}

/* Takes the size and pages that the memory was allocated with. Does nothing for NULL. */
void dima_memory_free(const dima_backing_t *backing, void *memory, size_t size, dima_pages_t pages) {
    if (memory == NULL) {
        return;
    }
    if (backing->allocate != NULL) {
        backing->deallocate(backing->context, memory, size);
        return;
    }
    if (size >= DIMA_LEAST_PURGE) {
        dima_memory_purge(memory, dima_memory_extent(size), pages);
        memory = dima_memory_shrink(memory, size);
    }
    if (pages == DIMA_PAGES_ZEROED) {
        free(memory);
    } else {
        dima_free_aligned(memory);
    }
}
