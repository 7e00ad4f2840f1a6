/* The sources of stacks, lowest first. */
#ifndef DIMA_STACK_SOURCES_H
#define DIMA_STACK_SOURCES_H

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "reset_log.c"
#include "segment.c"
#include "stack.c"

#include "double_ended.c"
/* NOLINTEND(bugprone-suspicious-include) */

#endif
