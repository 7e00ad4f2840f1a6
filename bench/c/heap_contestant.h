/* One allocator of byte arrays, chosen by a WITH_ macro; without one it is dima's
 * unshared heap. A source is a heap of dima's, and nothing for the others. */
#ifndef HEAP_CONTESTANT_H
#define HEAP_CONTESTANT_H

#include "harness.h"

#include <dima.h>
#include <stdlib.h>

#if defined(WITH_MIMALLOC)
#include <mimalloc.h>
#define PEER(function) mi_##function
#elif defined(WITH_TCMALLOC)
#include <gperftools/tcmalloc.h>
#define PEER(function) tc_##function
#elif defined(WITH_GLIBC) || defined(WITH_JEMALLOC)
#define PEER(function) function
#endif

#ifdef PEER

#define source_open() NULL
#define source_allocate(source, size) ((void)(source), PEER(malloc)(size))
#define source_reallocate(source, array, size) ((void)(source), PEER(realloc)(array, size))
#define source_free(source, array) ((void)(source), PEER(free)(array))

#else

static inline dima_heap_t *source_open(void) {
    dima_heap_options_t options = {.unshared = true};
#ifdef WITH_SHARED
    options.unshared = false;
#endif
    dima_heap_t *heap = NULL;
    require(dima_heap_create(&options, &heap) == DIMA_OK, "cannot create the heap");
    return heap;
}

#define source_allocate dima_heap_allocate_uninit
#define source_reallocate dima_heap_reallocate
#define source_free dima_heap_release

#endif

#endif
