#include "libheap/allocators/table.h"

/* A row for each folder, which defines rs_FOLDER_allocator. */
#define EACH_ALLOCATOR(ROW) ROW(mimalloc) ROW(musl) ROW(tcmalloc) ROW(jemalloc) ROW(glibc)

#define DECLARE(folder) extern const struct rs_allocator rs_##folder##_allocator;
#define ADDRESS(folder) &rs_##folder##_allocator,

EACH_ALLOCATOR(DECLARE)

const struct rs_allocator *const rs_allocators[] = { EACH_ALLOCATOR(ADDRESS) };
const size_t rs_allocator_count = RS_COUNT(rs_allocators);
