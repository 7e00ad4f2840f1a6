#include "../dima/dima-c/dima.h"
