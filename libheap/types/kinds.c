#include "libheap/types/cxx_kinds.h"
#include "libheap/types/rust.h"

const struct rs_kind *const rs_kinds[] = { rs_cxx_sequences,
					   rs_cxx_linked,
					   rs_cxx_wrappers,
					   rs_rust_value_kinds,
					   rs_rust_pointer_kinds,
					   rs_rust_collection_kinds,
					   NULL };
