#include "libheap/types/cxx_kinds.h"

const struct rs_kind *const rs_kinds[] = { rs_cxx_sequences, rs_cxx_linked, rs_cxx_wrappers, NULL };
