/* Large zeroed arrays that are read at random, and so belong on huge pages. */
#pragma once

#include <stddef.h>

/* NULL if memory ran out. */
void *rs_table_allocate(size_t count, size_t item_size);
/* Takes the address of the pointer, as RS_CLEANUP gives it, and clears it. */
void rs_table_free(void *pointer);

#define RS_AUTO_TABLE __attribute__((cleanup(rs_table_free)))
