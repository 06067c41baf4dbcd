/* The runtime's two indexes of code: from an address to its section, and within a heap of compiled
 * methods to the start of one. */
#pragma once

#include "libclr/code.h"

/* The RangeSection that holds the address, or 0. */
uint64_t rs_clr_section_at(struct rs_clr *clr, uint64_t address);

/* The section's heap of compiled methods, or 0. */
uint64_t rs_clr_section_heap(struct rs_clr *clr, uint64_t section);

/* Fills `code` with the JIT's heaps that can be unloaded. False if memory ran out. */
bool rs_clr_list_collectible_code(struct rs_clr *clr, struct rs_ranges *code);

/* The start of the last method or stub that begins at or before the address, or 0. */
uint64_t rs_clr_start_before(struct rs_clr *clr, uint64_t heap, uint64_t address);

/* Appends the start of every method or stub in those heaps, each tier on its own. Free the list
 * with rs_array_free. False if memory ran out. */
bool rs_clr_list_jitted(struct rs_clr *clr, struct rs_clr_addresses *starts);
