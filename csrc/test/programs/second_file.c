#include "second_file.h"

#include <dima-c/dima.h>

DIMA_DEFINE(short, 21)

long second_file_scale(const long *factor) {
    ALLOC(short, base);
    return VAR_VALID(factor) ? *base * *factor : 0;
}
