/* The whole library as one translation unit. */
#include "counted_sources.h"
#include "stack_sources.h"
