/* The whole library as one translation unit, which lets its files inline one
 * another. Lowest first: each uses only those above it. */
#ifndef DIMA_SOURCES_H
#define DIMA_SOURCES_H

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "system.c"

#include "account.c"
#include "table.c"
#include "watch.c"

#include "block.c"
#include "search.c"

#include "slot.c"

#include "cache.c"
#include "reserve.c"
#include "weak.c"

#include "value.c"

#include "visit.c"

#include "dima.c"

#include "heap.c"

#include "segment.c"

#include "stack.c"

#include "bridge.c"
#include "check.c"
#include "double_ended.c"
/* NOLINTEND(bugprone-suspicious-include) */

#endif
