#include "libheap/sites/blame.h"

#include "libheap/runtimes/runtimes.h"
#include "libheap/sites/parts.h"

enum {
	MANY_CALLS = 3,   /* in a module's code */
	MOST_HELPERS = 6, /* between a wrapper and the allocator */
	PIECE = 16384,
	CALL_BYTES = 6
};

struct callees {
	RS_ARRAY_OF(uint32_t); /* offsets in the module */
};

/* One line of a chain. */
struct position {
	size_t caller;
	size_t line;
	uint32_t index;
};

static int compare_offsets(const void *left, const void *right)
{
	return rs_compare(*(const uint32_t *)left, *(const uint32_t *)right);
}

static bool offset_precedes(const void *offset, uint64_t key)
{
	return *(const uint32_t *)offset < key;
}

static void list_callees(struct rs_types *types, const struct rs_module *module,
			 struct rs_range code, struct callees *callees)
{
	uint8_t bytes[PIECE + CALL_BYTES] = { 0 };

	for (uint64_t at = code.start; at < code.end; at += PIECE) {
		size_t size = rs_modules_read(types->heap->subject->modules, at, bytes,
					      rs_min(sizeof bytes, code.end - at));

		if (size == 0)
			return;
		for (size_t i = 0; i < rs_min(size, PIECE); i++) {
			uint64_t callee = rs_callee_at(bytes + i, at + i);

			if (rs_range_holds(module->range, callee))
				types->failed |= !rs_array_push(
					callees, (uint32_t)(callee - module->range.start));
		}
	}
}

static bool has_many_calls(struct rs_blame *blame, const struct rs_caller *caller)
{
	const struct rs_module *module = caller->module;
	const struct rs_mapping *mapping =
		rs_mappings_find(&blame->types->heap->subject->image->mappings, caller->pc);

	if (!caller->callee || !mapping)
		return false;
	struct callees *callees = rs_map_find(&blame->callees, &mapping->range.start, RS_WORD);

	if (!callees) {
		callees = rs_map_add(&blame->callees, &mapping->range.start, RS_WORD,
				     &(struct callees){ 0 }, sizeof *callees);
		blame->types->failed |= !callees;
		if (!callees)
			return false;
		list_callees(blame->types, module, mapping->range, callees);
		rs_array_sort(callees, compare_offsets);
	}
	uint64_t offset = caller->callee - module->range.start;
	size_t last = rs_array_bisect(callees, offset_precedes, offset) + MANY_CALLS - 1;

	return last < callees->count && callees->at[last] == offset;
}

/* The value is the one caller that was seen to lead to the key, or NULL if there were more. */
void rs_blame_notice(struct rs_blame *blame, struct rs_chain chain)
{
	for (size_t i = 1; i < chain.count; i++) {
		const struct rs_caller **known = rs_map_find(
			&blame->first_callers, &chain.callers[i - 1], sizeof(uintptr_t));

		if (!known)
			blame->types->failed |= !rs_map_add(
				&blame->first_callers, &chain.callers[i - 1], sizeof(uintptr_t),
				&chain.callers[i], sizeof(uintptr_t));
		else if (*known != chain.callers[i])
			*known = NULL;
	}
}

static struct rs_result_use fate_in(const struct rs_blame *blame, struct rs_caller *caller)
{
	const struct rs_code code = rs_modules_code(blame->types->heap->subject->modules);

	if (!caller->followed && caller->module && !caller->interrupted)
		caller->fate = rs_follow_result(&code, caller->pc);
	caller->followed = true;
	return caller->fate;
}

/* A function without a result may leave the block in the result's register too, so it must also be
 * taken from there. */
static bool passes_on(const struct rs_blame *blame, struct rs_chain chain, size_t i)
{
	while (i + 1 < chain.count && fate_in(blame, chain.callers[i]).returned)
		if (fate_in(blame, chain.callers[++i]).used)
			return true;
	return false;
}

/* A wrapper's own helper has only that one caller. */
static bool is_seen_to_wrap(struct rs_blame *blame, struct rs_chain chain, size_t i)
{
	for (size_t last = i + MOST_HELPERS; i < last && passes_on(blame, chain, i); i++) {
		const struct rs_caller *const *only =
			rs_map_find(&blame->first_callers, &chain.callers[i], sizeof(uintptr_t));

		if ((only && !*only) || has_many_calls(blame, chain.callers[i + 1]))
			return true;
	}
	return false;
}

static bool is_within(struct rs_chain chain, struct position at)
{
	return at.caller < chain.count;
}

static struct position next(struct rs_chain chain, struct position at)
{
	return at.line + 1 < chain.callers[at.caller]->line_count
		       ? (struct position){ at.caller, at.line + 1, at.index + 1 }
		       : (struct position){ at.caller + 1, 0, at.index + 1 };
}

static struct rs_source_line *line_at(struct rs_chain chain, struct position at)
{
	return &chain.callers[at.caller]->lines[at.line];
}

static enum rs_part part_at(struct rs_chain chain, struct position at)
{
	return rs_part_of(chain.callers[at.caller]->module, line_at(chain, at));
}

/* A static C library has no module of its own to be known by, and mostly no lines. */
static struct position past_gates(struct rs_chain chain)
{
	struct position past = { 0 };

	for (struct position at = past; is_within(chain, at); at = next(chain, at)) {
		if (at.caller > 0 && chain.callers[at.caller]->interrupted)
			break; /* a signal's handler is no part of what it interrupted */
		if (part_at(chain, at) == RS_PART_GATE ||
		    (at.caller == 0 && chain.callers[0]->interrupted))
			past = next(chain, at);
		else if (part_at(chain, at) == RS_PART_OWN && line_at(chain, at)->line != 0)
			break;
	}
	return past;
}

static bool serves_wrapper(struct rs_chain chain, struct position at)
{
	for (int i = 0; i < MOST_HELPERS && is_within(chain, at); i++, at = next(chain, at))
		if (part_at(chain, at) != RS_PART_HELPER)
			return part_at(chain, at) == RS_PART_WRAPPER;
	return false;
}

static struct position past_wrappers(struct rs_blame *blame, struct rs_chain chain,
				     struct position at)
{
	while (is_within(chain, at) &&
	       (part_at(chain, at) >= RS_PART_WRAPPER || serves_wrapper(chain, at) ||
		is_seen_to_wrap(blame, chain, at.caller)))
		at = next(chain, at);
	return at;
}

/* An interpreter is the standard library of its programs and their extensions. Those who call
 * its loop know nothing of the block. */
static struct position past_interpreter(struct rs_blame *blame, struct rs_chain chain,
					struct position first)
{
	uint32_t row;
	const struct rs_module *module =
		rs_find_interpreter(blame->types->heap->subject->modules, &row);
	struct position at = first;

	if (!module)
		return first;
	for (; is_within(chain, at) && chain.callers[at.caller]->module == module;
	     at = past_wrappers(blame, chain, next(chain, at)))
		if (strcmp(line_at(chain, at)->function, rs_interpreter_at(row)->loop) == 0)
			return first;
	return is_within(chain, at) ? at : first;
}

bool rs_blame_find(struct rs_blame *blame, struct rs_chain chain, uint32_t *index)
{
	struct position first = past_gates(chain);
	struct position at = past_interpreter(blame, chain, past_wrappers(blame, chain, first));

	if (is_within(chain, at)) {
		*index = at.index;
		return true;
	}
	*index = at.index == 0 ? 0
		 : chain.cut   ? at.index - 1
			       : (uint32_t)rs_min(first.index, at.index - 1);
	return false;
}

void rs_blame_free(struct rs_blame *blame)
{
	for (struct rs_map_entry *entry = blame->callees.entries; entry; entry = entry->hh.next)
		rs_array_free((struct callees *)entry->value);
	rs_map_free(&blame->callees);
	rs_map_free(&blame->first_callers);
}
