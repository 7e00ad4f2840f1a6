#include "dima/dima.h"
