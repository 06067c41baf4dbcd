#include "libclr/code_map.h"

#include "arch/x86_64/abi.h"

enum {
	LEVELS = 5,
	LEVEL_BITS = 8,
	LEVEL_ENTRIES = 1 << LEVEL_BITS,
	LOWEST_BIT = 17,
	LONGEST_CHAIN = 1024,
	MOST_TABLES = 1 << 14,
	SECTION_IS_HEAP = 2,

	/* A heap's map has a nibble for each bucket: 0, or 1 plus where in it a method starts. */
	CODE_ALIGNMENT = 4,
	BUCKET = 32,
	NIBBLES = 8,
	UNIT = NIBBLES * BUCKET, /* what one 32-bit word of the map covers */
	FIRST_POINTER_NIBBLE = 9,
};

/* The low bit marks what can be unloaded. */
static uint64_t link_at(struct rs_clr *clr, uint64_t address)
{
	return rs_clr_word(clr, address) & ~UINT64_C(1);
}

static uint64_t top_table(const struct rs_clr *clr)
{
	return rs_clr_global(clr, RS_CLR_CODE_MAP) + rs_clr_offset(clr, RS_CLR_CODE_MAP_TOP);
}

static uint64_t next_fragment(struct rs_clr *clr, uint64_t fragment)
{
	return link_at(clr, fragment + rs_clr_offset(clr, RS_CLR_FRAGMENT_NEXT));
}

uint64_t rs_clr_section_at(struct rs_clr *clr, uint64_t address)
{
	uint64_t at = address >> (LOWEST_BIT + LEVELS * LEVEL_BITS) ? 0 : top_table(clr);

	for (int level = LEVELS - 1; at != 0 && level >= 0; level--)
		at = link_at(clr, at + (address >> (LOWEST_BIT + level * LEVEL_BITS)) %
						  LEVEL_ENTRIES * RS_WORD);
	for (int i = 0; at != 0 && i < LONGEST_CHAIN; i++, at = next_fragment(clr, at))
		if (address >= rs_clr_get(clr, at, RS_CLR_FRAGMENT_BEGIN) &&
		    address < rs_clr_get(clr, at, RS_CLR_FRAGMENT_END))
			return rs_clr_get(clr, at, RS_CLR_FRAGMENT_SECTION);
	clr->faults += at != 0;
	return 0;
}

uint64_t rs_clr_section_heap(struct rs_clr *clr, uint64_t section)
{
	return rs_clr_get(clr, section, RS_CLR_SECTION_FLAGS) & SECTION_IS_HEAP
		       ? rs_clr_get(clr, section, RS_CLR_SECTION_HEAP)
		       : 0;
}

static uint32_t unit_at(struct rs_clr *clr, uint64_t heap, uint64_t offset)
{
	return (uint32_t)rs_clr_number(
		clr, rs_clr_get(clr, heap, RS_CLR_HEAP_MAP) + offset / UNIT * sizeof(uint32_t),
		sizeof(uint32_t));
}

/* The last start that the unit of `offset` gives, up to there. A unit that one method covers whole
 * holds that method's offset instead of nibbles. */
static bool search_unit(uint32_t unit, uint64_t offset, uint64_t *start)
{
	if (unit % 16 >= FIRST_POINTER_NIBBLE) {
		*start = unit - unit % 16 + (unit % 16 - FIRST_POINTER_NIBBLE) * CODE_ALIGNMENT;
		return true;
	}
	for (uint64_t bucket = offset % UNIT / BUCKET + 1; bucket-- > 0;) {
		uint64_t nibble = (unit >> (4 * (NIBBLES - 1 - bucket))) % 16;

		*start = rs_align_down(offset, UNIT) + bucket * BUCKET +
			 (nibble - 1) * CODE_ALIGNMENT;
		if (nibble != 0 && *start <= offset)
			return true;
	}
	return false;
}

uint64_t rs_clr_start_before(struct rs_clr *clr, uint64_t heap, uint64_t address)
{
	uint64_t base = rs_clr_get(clr, heap, RS_CLR_HEAP_MAP_BASE);
	uint64_t offset = address - base;
	uint64_t before = rs_align_down(offset, UNIT) - 1;
	uint64_t start;

	if (address < rs_clr_get(clr, heap, RS_CLR_HEAP_START) ||
	    address > rs_clr_get(clr, heap, RS_CLR_HEAP_END))
		return 0;
	if (search_unit(unit_at(clr, heap, offset), offset, &start) ||
	    (offset >= UNIT && search_unit(unit_at(clr, heap, before), before, &start)))
		return base + start;
	return 0;
}

static bool list_heap(struct rs_clr *clr, uint64_t heap, struct rs_clr_addresses *starts)
{
	uint64_t first = rs_clr_get(clr, heap, RS_CLR_HEAP_START);
	uint64_t address = rs_clr_get(clr, heap, RS_CLR_HEAP_END);
	uint64_t faults = clr->faults;
	struct rs_clr_code code;

	if (address - first > UINT32_MAX)
		return true;
	while (address > first && clr->faults == faults) {
		uint64_t start = rs_clr_start_before(clr, heap, address);

		if (start == 0 || start > address) { /* freed code leaves holes */
			address = rs_align_down(address, UNIT) - (address >= UNIT);
			continue;
		}
		if (rs_clr_find_code(clr, start, &code) && !rs_array_push(starts, start))
			return false;
		faults = clr->faults;
		address = start - 1;
	}
	return true;
}

/* A section has a fragment in every chain that it overlaps. It counts in the first of them. */
static bool list_chain(struct rs_clr *clr, uint64_t fragment, uint64_t position,
		       struct rs_clr_addresses *starts)
{
	for (int i = 0; fragment != 0 && i < LONGEST_CHAIN;
	     i++, fragment = next_fragment(clr, fragment)) {
		uint64_t section = rs_clr_get(clr, fragment, RS_CLR_FRAGMENT_SECTION);
		uint64_t heap = rs_clr_section_heap(clr, section);

		if (heap != 0 &&
		    rs_clr_get(clr, section, RS_CLR_SECTION_BEGIN) >> LOWEST_BIT == position &&
		    !list_heap(clr, heap, starts))
			return false;
	}
	return true;
}

bool rs_clr_list_jitted(struct rs_clr *clr, struct rs_clr_addresses *starts)
{
	uint64_t tables[LEVELS] = { [LEVELS - 1] = top_table(clr) };
	uint64_t position = 0; /* an address without its lowest bits */
	int level = LEVELS - 1;

	for (int entered = 0; level < LEVELS && entered < MOST_TABLES;) {
		uint64_t index = (position >> (level * LEVEL_BITS)) % LEVEL_ENTRIES;
		uint64_t link = link_at(clr, tables[level] + index * RS_WORD);

		if (link != 0 && level > 0) {
			tables[--level] = link;
			entered++;
			continue;
		}
		if (!list_chain(clr, link, position, starts))
			return false;
		position += UINT64_C(1) << (level * LEVEL_BITS);
		while (level < LEVELS && (position >> (level * LEVEL_BITS)) % LEVEL_ENTRIES == 0)
			level++;
	}
	return true;
}
