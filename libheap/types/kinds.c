#include "libheap/types/layouts.h"

const struct rs_kind *const rs_kinds[] = { NULL };
