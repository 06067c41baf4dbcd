#include "libheap/allocators/entries/forwarders.h"

#include "libheap/allocators/entries/functions.h"

enum {
	LONGEST_FORWARDER = 96, /* bytes */
	MOST_HOPS = 3
};

static const struct rs_probe_point *point_at(const struct rs_probe_points *points, uint64_t address)
{
	return bsearch(&address, points->at, points->count, sizeof *points->at, rs_compare_words);
}

static bool stores(const struct rs_instruction *instruction)
{
	if (instruction->action == RS_DO_COMPARE)
		return false;
	return instruction->to.kind == RS_IN_MEMORY
		       ? instruction->to.base != RS_STACK_REGISTER
		       : instruction->to.kind == RS_IN_NOTHING && instruction->action == RS_DO_MOVE;
}

/* It stores nothing, and leads only to points that stay, or that do so in turn. */
static bool forwards(struct rs_modules *modules, const struct rs_probe_points *points,
		     uint64_t start, const bool *stays)
{
	uint8_t code[LONGEST_FORWARDER];
	struct rs_instruction instruction;
	struct rs_symbol symbol;
	bool leaves = false;

	if (!rs_modules_symbol(modules, start, &symbol) || symbol.start != start ||
	    symbol.size > sizeof code ||
	    rs_modules_read(modules, start, code, symbol.size) < symbol.size)
		return false;
	for (size_t at = 0; at < symbol.size; at += instruction.length) {
		if (!rs_instruction_decode(code + at, symbol.size - at, start + at, &instruction) ||
		    stores(&instruction))
			return false;
		if (!rs_goes_elsewhere(instruction.action))
			continue;
		uint64_t destination = rs_destination_of(modules, &instruction);
		const struct rs_probe_point *next = point_at(points, destination);

		if (destination - start < symbol.size)
			continue;
		if (!next || (stays && !stays[next - points->at]))
			return false;
		leaves = true;
	}
	return leaves;
}

bool rs_entries_drop_forwarders(struct rs_modules *modules, struct rs_probe_points *points)
{
	RS_AUTO_FREE bool *covered = calloc(points->count + 1, sizeof *covered);
	RS_AUTO_FREE bool *dropped = calloc(points->count + 1, sizeof *dropped);
	size_t kept = 0;

	if (!covered || !dropped)
		return false;
	for (size_t i = 0; i < points->count; i++)
		covered[i] = !forwards(modules, points, points->at[i].address, NULL);
	for (int hop = 0; hop < MOST_HOPS; hop++)
		for (size_t i = 0; i < points->count; i++)
			if (!covered[i] &&
			    forwards(modules, points, points->at[i].address, covered))
				covered[i] = dropped[i] = true;
	for (size_t i = 0; i < points->count; i++)
		if (!dropped[i])
			points->at[kept++] = points->at[i];
	points->count = kept;
	return true;
}
