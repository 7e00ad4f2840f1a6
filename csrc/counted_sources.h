/* The sources of pools and heaps, and what they share with stacks, lowest first.
 * As one translation unit, they can inline one another. */
#ifndef DIMA_COUNTED_SOURCES_H
#define DIMA_COUNTED_SOURCES_H

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "memory.c"
#include "system.c"
#include "watch.c"

#include "account.c"
#include "fork.c"
#include "list.c"
#include "spare.c"
#include "table.c"

#include "block.c"
#include "search.c"
#include "slot.c"

#include "cache.c"
#include "quarantine.c"
#include "reclaim.c"
#include "review.c"
#include "thread.c"

#include "count.c"
#include "drop.c"
#include "value.c"

#include "dima.c"
#include "evacuate.c"
#include "heap.c"
#include "reserve.c"
#include "stats.c"
#include "visit.c"
#include "weak.c"

#include "bridge.c"
#include "check.c"
/* NOLINTEND(bugprone-suspicious-include) */

#endif
