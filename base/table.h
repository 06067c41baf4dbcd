/* Large zeroed arrays that are read at random, and so belong on huge pages. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* NULL if memory ran out. */
void *rs_table_allocate(size_t count, size_t item_size);
/* Takes the address of the pointer, which may change. Items beyond all that it ever had are zero.
 * False if memory ran out; the table is then intact. */
bool rs_table_resize(void *pointer, size_t count, size_t item_size);
/* Takes the address of the pointer, as RS_CLEANUP gives it, and clears it. */
void rs_table_free(void *pointer);

/* Has the kernel clear fresh pages now, to spare whoever first writes to them. */
void rs_fault_in(void *fresh, size_t size);
#define rs_table_fault_in(table, first, end) \
	rs_fault_in((table) + (first), ((end) - (first)) * sizeof *(table))

#define RS_AUTO_TABLE __attribute__((cleanup(rs_table_free)))
