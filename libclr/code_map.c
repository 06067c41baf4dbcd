#include "libclr/code_map.h"

#include "arch/arch.h"

enum {
	LEVELS = 5,
	LEVEL_BITS = 8,
	LEVEL_ENTRIES = 1 << LEVEL_BITS,
	LOWEST_BIT = 17,
	LONGEST_CHAIN = 1024,
	MOST_TABLES = 1 << 14,
	SECTION_IS_HEAP = 2,
	LINK_IS_COLLECTIBLE = 1, /* it leads to a fragment that can be unloaded */

	/* A heap's map has a nibble for each bucket: 0, or 1 plus where in it a method starts. */
	CODE_ALIGNMENT = 4,
	BUCKET = 32,
	NIBBLES = 8,
	UNIT = NIBBLES * BUCKET, /* what one 32-bit word of the map covers */
	FIRST_POINTER_NIBBLE = 9,
};

static uint64_t link_at(struct rs_clr *clr, uint64_t address)
{
	return rs_clr_word(clr, address) & ~(uint64_t)LINK_IS_COLLECTIBLE;
}

static uint64_t top_table(const struct rs_clr *clr)
{
	return rs_clr_global(clr, RS_CLR_CODE_MAP) + rs_clr_offset(clr, RS_CLR_CODE_MAP_TOP);
}

uint64_t rs_clr_section_at(struct rs_clr *clr, uint64_t address)
{
	uint64_t at = address >> (LOWEST_BIT + LEVELS * LEVEL_BITS) ? 0 : top_table(clr);

	for (int level = LEVELS - 1; at != 0 && level >= 0; level--)
		at = link_at(clr, at + (address >> (LOWEST_BIT + level * LEVEL_BITS)) %
						  LEVEL_ENTRIES * RS_WORD);
	for (int i = 0; at != 0 && i < LONGEST_CHAIN;
	     i++, at = link_at(clr, at + rs_clr_offset(clr, RS_CLR_FRAGMENT_NEXT)))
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

	if (address - first > UINT32_MAX)
		return true;
	while (address > first && clr->faults == faults) {
		uint64_t start = rs_clr_start_before(clr, heap, address);

		if (start == 0 || start > address) { /* freed code leaves holes */
			address = rs_align_down(address, UNIT) - (address >= UNIT);
			continue;
		}
		if (!rs_array_push(starts, start))
			return false;
		faults = clr->faults;
		address = start - 1;
	}
	return true;
}

struct heaps {
	RS_ARRAY_OF(uint64_t);
	bool only_collectible;
};

/* A section has a fragment in every chain that it overlaps. It counts in the first of them. */
static bool list_chain(struct rs_clr *clr, uint64_t link, uint64_t position, struct heaps *heaps)
{
	for (int i = 0; i < LONGEST_CHAIN; i++) {
		uint64_t fragment = link_at(clr, link);
		bool wanted =
			!heaps->only_collectible || rs_clr_word(clr, link) & LINK_IS_COLLECTIBLE;

		if (fragment == 0)
			return true;
		link = fragment + rs_clr_offset(clr, RS_CLR_FRAGMENT_NEXT);
		if (!wanted)
			continue;
		uint64_t section = rs_clr_get(clr, fragment, RS_CLR_FRAGMENT_SECTION);
		uint64_t heap = rs_clr_section_heap(clr, section);

		if (heap != 0 &&
		    rs_clr_get(clr, section, RS_CLR_SECTION_BEGIN) >> LOWEST_BIT == position &&
		    !rs_array_push(heaps, heap))
			return false;
	}
	clr->faults++;
	return true;
}

static bool list_heaps(struct rs_clr *clr, struct heaps *heaps)
{
	uint64_t tables[LEVELS] = { [LEVELS - 1] = top_table(clr) };
	uint64_t position = 0; /* an address without its lowest bits */
	int level = LEVELS - 1;

	for (int entered = 0; level < LEVELS && entered < MOST_TABLES;) {
		uint64_t link = tables[level] +
				(position >> (level * LEVEL_BITS)) % LEVEL_ENTRIES * RS_WORD;
		uint64_t next = link_at(clr, link);

		if (next != 0 && level > 0) {
			tables[--level] = next;
			entered++;
			continue;
		}
		if (next != 0 && !list_chain(clr, link, position, heaps))
			return false;
		position += UINT64_C(1) << (level * LEVEL_BITS);
		while (level < LEVELS && (position >> (level * LEVEL_BITS)) % LEVEL_ENTRIES == 0)
			level++;
	}
	clr->faults += level < LEVELS;
	return true;
}

bool rs_clr_list_jitted(struct rs_clr *clr, struct rs_clr_addresses *starts)
{
	RS_AUTO_FREE struct heaps heaps = { 0 };
	bool listed = list_heaps(clr, &heaps);

	for (size_t i = 0; listed && i < heaps.count; i++)
		listed = list_heap(clr, heaps.at[i], starts);
	return listed;
}

bool rs_clr_list_collectible_code(struct rs_clr *clr, struct rs_ranges *code)
{
	RS_AUTO_FREE struct heaps heaps = { .only_collectible = true };
	bool listed = list_heaps(clr, &heaps);

	for (size_t i = 0; listed && i < heaps.count; i++) {
		struct rs_range range = { rs_clr_get(clr, heaps.at[i], RS_CLR_HEAP_START),
					  rs_clr_get(clr, heaps.at[i], RS_CLR_HEAP_END) };

		listed = range.start >= range.end || rs_ranges_add(code, range);
	}
	rs_ranges_normalise(code);
	return listed;
}
