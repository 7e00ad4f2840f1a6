/* The word before each counted value, and all arithmetic on it. Nothing here is
 * public. internal/hot/header.go mirrors it.
 *
 * From the top: stamp 20, block index 12, flags 4, count 28. A free slot keeps its
 * link in place of the count, so a write through a dead pointer cannot break the
 * free list. In Go's heads the stamp changes with each value; in C's it names the
 * head or heap. */
#ifndef DIMA_HEADER_H
#define DIMA_HEADER_H

#include "dima.h"

#define DIMA_COUNT_MASK UINT64_C(0x0fffffff)
#define DIMA_SLOT_SHARED UINT64_C(0x10000000)
#define DIMA_SLOT_WEAK UINT64_C(0x20000000)
#define DIMA_SLOT_DYING UINT64_C(0x40000000)
#define DIMA_SLOT_FREE UINT64_C(0x80000000)
#define DIMA_SLOT_ENDED (DIMA_SLOT_DYING | DIMA_SLOT_FREE)
#define DIMA_INDEX_SHIFT 32
#define DIMA_STAMP_SHIFT 44
#define DIMA_MAX_BLOCKS 4096
#define DIMA_STAMP_STEP (UINT64_C(1) << DIMA_STAMP_SHIFT)
#define DIMA_TAG_MASK (UINT64_MAX << DIMA_INDEX_SHIFT)
#define DIMA_STAMP_MASK (UINT64_MAX << DIMA_STAMP_SHIFT)
#define DIMA_INDEX_MASK (DIMA_TAG_MASK & ~DIMA_STAMP_MASK)

/* Matches no slot, since none is both dying and free. */
#define DIMA_NO_HEADER (DIMA_SLOT_ENDED + 1)

#ifdef __cplusplus
extern "C" {
#endif

DIMA_INLINE size_t dima_header_index(uint64_t header) {
    return (size_t)(header >> DIMA_INDEX_SHIFT) & (DIMA_MAX_BLOCKS - 1);
}

/* The count of a live slot, or the link of a free one. */
DIMA_INLINE uint32_t dima_header_count(uint64_t header) {
    return (uint32_t)(header & DIMA_COUNT_MASK);
}

DIMA_INLINE bool dima_header_is_live(uint64_t header) {
    return (header & DIMA_SLOT_ENDED) == 0 && dima_header_count(header) != 0;
}

/* Whether a slot is live and has the stamp of `sole`, a head's sole_header. */
DIMA_INLINE bool dima_header_is_live_in(uint64_t header, uint64_t sole) {
    return ((header ^ sole) & (DIMA_STAMP_MASK | DIMA_SLOT_ENDED)) == 0;
}

/* The references beyond the first, if the slot has no flags and the stamp of
 * `sole`. Otherwise the result is DIMA_COUNT_MASK or more. */
DIMA_INLINE uint64_t dima_header_other_owners(uint64_t header, uint64_t sole) {
    return (header & ~DIMA_INDEX_MASK) - sole;
}

/* Whether a plain increment retains the value: it is live, has no flags, and cannot overflow. */
DIMA_INLINE bool dima_header_is_plain(uint64_t header) {
    return (uint32_t)header - 1 < DIMA_COUNT_MASK - 1;
}

/* The same stamp and index, with other flags and another count or link. */
DIMA_INLINE uint64_t dima_header_with(uint64_t header, uint64_t state) {
    return (header & DIMA_TAG_MASK) | state;
}

/* The header of a cached slot, with the flags and count `state`. */
DIMA_INLINE uint64_t dima_header_revived(uint64_t header, uint64_t state) {
    return header - DIMA_SLOT_FREE + state;
}

/* The header of a slot whose flags and count are 1, once it is free. */
DIMA_INLINE uint64_t dima_header_sole_freed(uint64_t header) {
    return header + (DIMA_SLOT_FREE - 1);
}

/* Any header, once its slot is free. `stamp_step` is the head's. */
DIMA_INLINE uint64_t dima_header_freed(uint64_t header, uint64_t stamp_step) {
    return dima_header_with(header + stamp_step, DIMA_SLOT_FREE);
}

/* A dying slot that waits for its drop lends its index and count to a link, which
 * is a block's index and an offset. These read and replace that link. */
DIMA_INLINE uint64_t dima_header_queue_link(uint64_t header) {
    return header & (DIMA_INDEX_MASK | DIMA_COUNT_MASK);
}

DIMA_INLINE uint64_t dima_header_with_queue_link(uint64_t header, uint64_t link) {
    return header - dima_header_queue_link(header) + link;
}

#ifdef __cplusplus
}
#endif

#endif
