#include "libclr/formats/gcrefmap.h"

enum {
	MAPS_PER_INDEX_ENTRY = 1024,
	MOST_MAP_BYTES = 1024,
	MOST_POSITIONS = 1 << 20,
	MORE = 0x80,
	WORD = 8,
};

/* Two bits each. After EXTENDED comes a number: an odd one is one of the later codes, an even one
 * skips four words or more. */
enum code {
	NOTHING,
	OBJECT,
	INTERIOR,
	EXTENDED,
	METHOD_CONTEXT = EXTENDED,
	TYPE_CONTEXT,
	VARIABLE_ARGUMENTS,
};

static enum rs_decoded find_in(const struct rs_r2r *r2r, uint32_t maps, uint32_t index,
			       uint64_t *address)
{
	struct rs_bits bits = rs_pe_bits(&r2r->pe, maps);

	rs_bits_seek_byte(&bits, index / MAPS_PER_INDEX_ENTRY * sizeof(uint32_t));
	rs_bits_seek_byte(&bits, rs_bits_read(&bits, 32));
	for (uint32_t left = index % MAPS_PER_INDEX_ENTRY; left > 0; left--)
		for (unsigned size = 1; rs_bits_read(&bits, 8) & MORE; size++)
			rs_bits_require(&bits, size < MOST_MAP_BYTES);
	rs_bits_require(&bits, rs_bits_byte(&bits) < bits.size);
	*address = bits.address + rs_bits_byte(&bits);
	return bits.result;
}

enum rs_decoded rs_gcrefmap_find(const struct rs_r2r *r2r, uint32_t cell, uint64_t *address)
{
	for (uint32_t i = 0; i < r2r->import_section_count; i++) {
		struct rs_r2r_imports imports;
		enum rs_decoded result = rs_r2r_imports(r2r, i, &imports);

		if (result != RS_DECODED)
			return result;
		if (imports.gcrefmaps == 0 || cell < imports.cells.rva ||
		    cell - imports.cells.rva >= imports.cells.size)
			continue;
		if (imports.cell_size != WORD)
			return RS_DECODE_MALFORMED;
		if ((cell - imports.cells.rva) % WORD == 0)
			return find_in(r2r, imports.gcrefmaps, (cell - imports.cells.rva) / WORD,
				       address);
	}
	return RS_DECODE_ABSENT;
}

/* Seven bits to a byte. The zeroes at the end are not stored. */
struct map {
	struct rs_bits bytes;
	uint32_t pending, pending_count;
	bool more;
};

static uint32_t take(struct map *map, unsigned count)
{
	uint32_t value;

	if (map->pending_count < count) {
		uint32_t byte = map->more ? rs_bits_read(&map->bytes, 8) : 0;

		map->more = byte & MORE;
		map->pending |= byte % MORE << map->pending_count;
		map->pending_count += 7;
	}
	value = map->pending & ((1U << count) - 1);
	map->pending >>= count;
	map->pending_count -= count;
	return value;
}

static uint32_t take_number(struct map *map)
{
	uint32_t value = 0;
	unsigned width = 0;

	do {
		value |= take(map, 3) << width;
		width += 3;
	} while (take(map, 1) && rs_bits_require(&map->bytes, width < 21));
	return value;
}

static enum rs_decoded add(struct rs_arguments *arguments, uint32_t position, uint32_t code,
			   uint32_t gap_end)
{
	static const enum rs_argument_kind kinds[] = {
		[OBJECT] = RS_ARGUMENT_OBJECT,
		[INTERIOR] = RS_ARGUMENT_INTERIOR,
		[METHOD_CONTEXT] = RS_ARGUMENT_METHOD_CONTEXT,
		[TYPE_CONTEXT] = RS_ARGUMENT_TYPE_CONTEXT,
	};
	bool is_argument = position < RS_TRANSITION_REGISTERS ||
			   (position >= gap_end && position < MOST_POSITIONS);

	if (code > VARIABLE_ARGUMENTS || !is_argument)
		return RS_DECODE_MALFORMED;
	if (code == VARIABLE_ARGUMENTS || arguments->count == RS_ARGUMENTS_MOST)
		return RS_DECODE_CANNOT_TELL;
	arguments->at[arguments->count++] = (struct rs_argument){ position * WORD, kinds[code] };
	return RS_DECODED;
}

/* The words from the last register's up to `gap_end` are no arguments. */
static enum rs_decoded decode(struct rs_input input, uint64_t address, uint32_t gap_end,
			      struct rs_arguments *arguments)
{
	struct map map = { .bytes = rs_bits_over(input, address, MOST_MAP_BYTES), .more = true };

	arguments->count = 0;
	for (uint32_t position = 0; (map.more || map.pending) && rs_bits_good(&map.bytes);
	     position++) {
		uint32_t code = take(&map, 2);

		if (code == EXTENDED) {
			uint32_t number = take_number(&map);

			code = number % 2 ? EXTENDED + number / 2 : NOTHING;
			position += number % 2 ? 0 : number / 2 + 3;
		}
		if (code != NOTHING)
			rs_bits_fail(&map.bytes, add(arguments, position, code, gap_end));
	}
	if (!rs_bits_good(&map.bytes))
		arguments->count = 0;
	return map.bytes.result;
}

enum rs_decoded rs_gcrefmap_decode(struct rs_input input, uint64_t address,
				   struct rs_arguments *arguments)
{
	return decode(input, address, RS_TRANSITION_STACK / WORD, arguments);
}

enum rs_decoded rs_gcrefmap_decode_buffer(struct rs_input input, uint64_t address,
					  struct rs_arguments *arguments)
{
	return decode(input, address, RS_TRANSITION_REGISTERS, arguments);
}
