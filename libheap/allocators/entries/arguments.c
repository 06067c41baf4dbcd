#include "libheap/allocators/entries/arguments.h"

#include "base/map.h"
#include "base/tile_map.h"

enum {
	MOST_STEPS = 60000,
	MOST_DEPTH = 2, /* of calls */
	SPILLS = 6,
	LEAST_LIMIT = 128,
	LONGEST_HEADER = 16,
	LEAST_UNIT = 1 << 20,
	LEAST_SHIFT = 12, /* to the number of a page */
	STEPS_TO_RESULT = 8,
	ALTERED = 1 << 30 /* as an addend: it was negated, shifted or the like */
};

/* An argument plus a constant, perhaps rounded; or with `argument` 0, anything else. */
struct value {
	uint8_t argument; /* from 1 */
	int32_t addend;
};

struct spill {
	int base;
	uint64_t offset;
	struct value value;
};

struct path {
	uint64_t address;
	unsigned depth;
	struct value registers[RS_INTEGERS];
	struct spill spills[SPILLS];
};

struct walk {
	RS_ARRAY_OF(struct path); /* that are still to be followed */
	struct rs_map seen; /* for each instruction, where paths have had the arguments there */
	struct rs_modules *modules;
	const struct rs_functions *functions;
	struct rs_uses *uses;
	size_t steps;
};

static void free_walk(struct walk *walk)
{
	rs_array_free(walk);
	rs_map_free(&walk->seen);
}

static void note(const struct walk *walk, struct value value, unsigned uses)
{
	if (value.argument && value.addend < ALTERED / 2)
		walk->uses->of[value.argument - 1] |= uses | RS_USE_ANY;
}

static struct value in_register(const struct path *path, int number)
{
	return number == RS_NO_REGISTER ? (struct value){ 0 } : path->registers[number];
}

static struct value plus(struct value value, uint64_t addend)
{
	return (struct value){ value.argument,
			       (int32_t)((uint32_t)value.addend + (uint32_t)addend) };
}

/* With `vacant`, one that may take that place if none has it. */
static struct spill *spill_at(struct path *path, struct rs_place place, bool vacant)
{
	struct spill *found = NULL;

	if (place.kind != RS_IN_MEMORY || place.index != RS_NO_REGISTER ||
	    (place.base != RS_STACK_REGISTER && place.base != RS_FRAME_REGISTER))
		return NULL;
	for (struct spill *spill = path->spills; spill < path->spills + SPILLS; spill++) {
		if (spill->value.argument && spill->base == place.base &&
		    spill->offset == place.number)
			return spill;
		if (vacant && !spill->value.argument)
			found = spill;
	}
	return found;
}

static struct value value_of(struct path *path, struct rs_place place)
{
	const struct spill *spill = spill_at(path, place, false);

	return spill ? spill->value
		     : in_register(path,
				   place.kind == RS_IN_REGISTER ? place.base : RS_NO_REGISTER);
}

static void store(struct path *path, struct rs_place place, struct value value)
{
	struct spill *spill = spill_at(path, place, true);

	if (spill)
		*spill = (struct spill){ place.base, place.number, value };
	else if (place.kind == RS_IN_REGISTER)
		path->registers[place.base] = value;
}

static void note_access(const struct walk *walk, const struct path *path, struct rs_place place)
{
	if (place.kind != RS_IN_MEMORY || place.index != RS_NO_REGISTER)
		return;
	struct value address = plus(in_register(path, place.base), place.number);

	if (address.addend >= -LONGEST_HEADER && address.addend <= LONGEST_HEADER)
		note(walk, address,
		     RS_USE_AS_ADDRESS | (address.addend < 0 ? RS_USE_OF_HEADER : 0));
}

static void note_pair(const struct walk *walk, struct value a, struct value b, unsigned use)
{
	bool two = a.argument && b.argument && a.argument != b.argument;

	note(walk, a, two ? use : 0);
	note(walk, b, two ? use : 0);
}

static struct value address_of(const struct walk *walk, const struct path *path,
			       struct rs_place place)
{
	struct value base = in_register(path, place.base);

	note_pair(walk, base, in_register(path, place.index), RS_USE_AS_TERM);
	return place.index == RS_NO_REGISTER ? plus(base, place.number) : (struct value){ 0 };
}

/* By n & (n - 1), or by -n & n. */
static bool tests_power_of_two(enum rs_action action, struct value to, struct value from)
{
	return to.argument == from.argument && (action == RS_DO_COMPARE || action == RS_DO_MASK) &&
	       ((to.addend ^ from.addend) == -1 || (to.addend == ALTERED && action == RS_DO_MASK));
}

/* Gives what the instruction leaves in its `to`. */
static struct value compute(const struct walk *walk, struct path *path,
			    const struct rs_instruction *it)
{
	struct value to = value_of(path, it->to);
	struct value from = value_of(path, it->from);
	bool constant = it->from.kind == RS_IN_CODE;

	if (it->action != RS_DO_PUSH) /* which may only align the stack */
		note(walk, from, 0);
	if (tests_power_of_two(it->action, to, from))
		note(walk, from, RS_USE_AS_ALIGNMENT);
	switch (it->action) {
	case RS_DO_MOVE:
		return from;
	case RS_DO_ADDRESS:
		return address_of(walk, path, it->from);
	case RS_DO_ADD:
	case RS_DO_SUBTRACT:
		note_pair(walk, to, from, RS_USE_AS_TERM);
		return constant ? plus(to,
				       it->action == RS_DO_ADD ? it->from.number : -it->from.number)
				: (struct value){ 0 };
	case RS_DO_MULTIPLY:
		note_pair(walk, to, from, RS_USE_AS_FACTOR);
		return (struct value){ 0 };
	case RS_DO_MASK:
		note(walk, to,
		     constant && (int64_t)it->from.number <= -LEAST_UNIT ? RS_USE_AS_KEY : 0);
		return constant && -it->from.number <= LONGEST_HEADER ? to : (struct value){ 0 };
	case RS_DO_COMPARE:
		note(walk, to,
		     constant && (int64_t)it->from.number >= LEAST_LIMIT ? RS_USE_AS_SIZE : 0);
		return to;
	case RS_DO_OTHER:
		if (constant && it->from.number >= LEAST_SHIFT && it->from.number < RS_ADDRESS_BITS)
			note(walk, to, RS_USE_AS_KEY);
		return (struct value){ it->from.kind == RS_IN_NOTHING ? to.argument : 0, ALTERED };
	default:
		return (struct value){ 0 };
	}
}

static void clobber(struct path *path, uint32_t registers)
{
	for (int i = 0; i < RS_INTEGERS; i++)
		if (registers >> i & 1)
			path->registers[i].argument = 0;
}

static bool branch_off(struct walk *walk, const struct path *path, const struct rs_instruction *it)
{
	struct path other = *path;
	bool carries = false;

	other.address = it->from.number;
	if (it->action == RS_DO_CALL) {
		other.depth++;
		clobber(&other, ~RS_ARGUMENT_REGISTERS);
		memset(other.spills, 0, sizeof other.spills);
	}
	for (int i = 0; i < RS_INTEGERS; i++)
		carries |= other.registers[i].argument != 0;
	for (int i = 0; i < SPILLS; i++)
		carries |= other.spills[i].value.argument != 0;
	if (it->from.kind == RS_IN_CODE && other.depth <= MOST_DEPTH)
		return !carries || rs_array_push(walk, other);
	if (path->depth == 0) /* who knows what becomes of it */
		note(walk, path->registers[rs_argument_register(0)], 0);
	return true;
}

/* What lies behind a call that never returns is another path's, with other values. */
static bool is_last(const struct walk *walk, uint64_t address, const struct rs_instruction *it)
{
	const struct rs_function *callee =
		it->action == RS_DO_CALL && it->from.kind == RS_IN_CODE
			? rs_function_at(walk->functions, it->from.number)
			: NULL;

	return it->action == RS_DO_JUMP || (callee && callee->never_returns) ||
	       rs_function_at(walk->functions, address + it->length);
}

/* A bit for each pair of a register and the argument that it holds, and one that is always set. */
static uint64_t placement_of(const struct path *path)
{
	uint64_t bits = UINT64_C(1) << 63;

	for (unsigned i = 0; i < RS_INTEGERS; i++)
		if (path->registers[i].argument && path->registers[i].addend < ALTERED / 2)
			bits |= UINT64_C(1)
				<< (RS_INTEGERS * (path->registers[i].argument - 1U) + i);
	return bits;
}

/* As far as it brings anything new. */
static bool follow(struct walk *walk, struct path path)
{
	struct rs_instruction it;

	while (walk->steps++ < MOST_STEPS && rs_instruction_at(walk->modules, path.address, &it) &&
	       it.action != RS_DO_RETURN) {
		uint64_t *seen = rs_map_find(&walk->seen, &path.address, sizeof path.address);

		if (!seen && !(seen = rs_map_add(&walk->seen, &path.address, sizeof path.address,
						 &(uint64_t){ 0 }, sizeof *seen)))
			return false;
		if (!(placement_of(&path) & ~*seen))
			break;
		*seen |= placement_of(&path);
		if (rs_goes_elsewhere(it.action) && !branch_off(walk, &path, &it))
			return false;
		if (is_last(walk, path.address, &it))
			break;
		if (it.action != RS_DO_ADDRESS) {
			note_access(walk, &path, it.from);
			note_access(walk, &path, it.to);
		}
		struct value result = compute(walk, &path, &it);

		clobber(&path, it.action == RS_DO_CALL ? RS_CALLER_SAVED : it.clobbered);
		store(&path, it.to, result);
		path.address += it.length;
	}
	return true;
}

bool rs_arguments_follow(struct rs_modules *modules, const struct rs_functions *functions,
			 uint64_t start, struct rs_uses *uses)
{
	RS_CLEANUP(free_walk)
	struct walk walk = { .modules = modules, .functions = functions, .uses = uses };
	struct path first = { .address = start };

	*uses = (struct rs_uses){ 0 };
	for (unsigned i = 0; i < RS_FOLLOWED_ARGUMENTS; i++)
		first.registers[rs_argument_register(i)].argument = (uint8_t)(i + 1);
	bool done = rs_array_push(&walk, first);

	/* In order, so that the steps go to the nearest code first. */
	for (size_t i = 0; done && i < walk.count; i++)
		done = follow(&walk, walk.at[i]);
	return done;
}

static bool is_result(struct rs_place place)
{
	return place.kind != RS_IN_NOTHING && place.kind != RS_IN_CODE &&
	       place.base == RS_RESULT_REGISTER;
}

bool rs_result_is_read(struct rs_modules *modules, uint64_t return_address)
{
	struct rs_instruction it;

	for (int step = 0;
	     step < STEPS_TO_RESULT && rs_instruction_at(modules, return_address, &it) &&
	     it.action < RS_DO_CALL && !(it.clobbered >> RS_RESULT_REGISTER & 1);
	     step++, return_address += it.length) {
		bool copies = it.action == RS_DO_MOVE || it.action == RS_DO_COMPARE;

		if (copies && is_result(it.from))
			return true;
		if (is_result(it.to))
			return it.action == RS_DO_COMPARE;
	}
	return false;
}
