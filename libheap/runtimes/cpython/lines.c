#include "libheap/runtimes/cpython/lines.h"

enum {
	PAIR_WITHOUT_LINE = -128,

	/* An entry's first byte has this bit, then four for its form and three for its length. */
	BEGINS_ENTRY = 0x80,
	/* Those before this stay on the line. It and the next two go 0, 1 and 2 lines on. */
	FORM_ONE_LINE = 10,
	FORM_NO_COLUMNS = 13, /* this and the next begin with the change of the line */
	FORM_NO_LINE = 15,

	DIGIT_BITS = 6,
	MORE_DIGITS = 1 << DIGIT_BITS
};

static uint32_t valid(uint32_t line)
{
	return line <= INT32_MAX ? line : 0;
}

uint32_t rs_py_line_in_pairs(struct rs_cursor table, uint32_t first_line, uint64_t index)
{
	uint32_t line = first_line;
	uint64_t end = 0;

	for (int8_t pair[2]; rs_cursor_copy(&table, pair, sizeof pair);) {
		bool has_line = pair[1] != PAIR_WITHOUT_LINE;

		end += (uint8_t)pair[0];
		if (has_line)
			line = (uint32_t)((int64_t)line + pair[1]);
		if (index < end / 2)
			return has_line ? valid(line) : 0;
	}
	return 0;
}

/* The lowest digit comes first, and its lowest bit is the sign. */
static uint32_t read_change(struct rs_cursor *table)
{
	uint32_t number = 0;
	uint8_t digit = MORE_DIGITS;

	for (unsigned shift = 0;
	     shift < 32 && (digit & MORE_DIGITS) && rs_cursor_copy(table, &digit, 1);
	     shift += DIGIT_BITS)
		number |= (uint32_t)(digit % MORE_DIGITS) << shift;
	return number & 1 ? 0 - (number >> 1) : number >> 1;
}

uint32_t rs_py_line_in_locations(struct rs_cursor table, uint32_t first_line, uint64_t index)
{
	uint32_t line = first_line;
	uint64_t end = 0;

	for (uint8_t head; rs_cursor_copy(&table, &head, 1);) {
		unsigned form = head >> 3 & 15;

		if (!(head & BEGINS_ENTRY))
			continue;
		if (form >= FORM_ONE_LINE && form != FORM_NO_LINE)
			line += form < FORM_NO_COLUMNS ? form - FORM_ONE_LINE : read_change(&table);
		end += (head & 7) + 1U;
		if (index < end)
			return form == FORM_NO_LINE ? 0 : valid(line);
	}
	return 0;
}
