/* For cgo packages that share dima's allocators with their own C code. */
#include "csrc/dima.h"
