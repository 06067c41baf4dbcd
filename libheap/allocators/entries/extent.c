#include "libheap/allocators/entries/extent.h"

#include <elf.h>

#include "base/map.h"
#include "libimage/elf/module_files.h"

#define WIDEST_GAP (512 * RS_KIB) /* between two functions of an allocator that have messages */

enum {
	MOST_ROUNDS = 8,
	OWN_SHARE = 4, /* a variable is the allocator's if that has one in so many of its users */
	LONGEST_MARKED = 4096 /* bytes of a function that are searched for a constant */
};

struct extent {
	struct rs_subject *subject;
	const struct rs_functions *functions;
	const struct rs_code_marks *marks;
	enum rs_standing *standings;
};

struct variable_users {
	size_t all, ours;
	size_t last; /* the function that was counted last */
};

static uint64_t target_of(const struct extent *extent, size_t function, size_t reference)
{
	const struct rs_functions *functions = extent->functions;

	return rs_reference_target(
		functions,
		&functions->references.at[functions->at[function].first_reference + reference]);
}

static bool has_message(const struct extent *extent, size_t function, struct rs_range constants)
{
	for (size_t i = 0; i < extent->functions->at[function].reference_count; i++) {
		uint64_t target = target_of(extent, function, i);
		char text[64] = "";

		if (rs_range_holds(constants, target))
			rs_modules_read(extent->subject->modules, target, text, sizeof text - 1);
		if (rs_begins(text, extent->marks->messages))
			return true;
	}
	return false;
}

/* .assume.linked-together: an allocator's files are neighbours. The linker gathers the cold parts
 * of all files elsewhere, before the program's entry. */
static struct rs_range span_of_messages(const struct extent *extent)
{
	const struct rs_functions *functions = extent->functions;
	struct rs_range constants =
		rs_module_section(extent->subject->modules, functions->module, ".rodata");
	uint64_t entry = rs_image_auxv(extent->subject->image, AT_ENTRY);
	struct rs_range best = { 0 }, run = { 0 };
	size_t best_count = 0, count = 0;

	for (size_t i = 0; extent->marks->messages && i < functions->count; i++) {
		struct rs_range range = functions->at[i].range;

		if (!has_message(extent, i, constants))
			continue;
		if (count == 0 || range.start - run.end > WIDEST_GAP ||
		    rs_range_holds((struct rs_range){ run.end, range.start }, entry)) {
			run.start = range.start;
			count = 0;
		}
		run.end = range.end;
		if (++count > best_count) {
			best = run;
			best_count = count;
		}
	}
	return best;
}

static bool has_constant(const struct extent *extent, struct rs_range range)
{
	uint8_t code[LONGEST_MARKED];
	size_t size = rs_modules_read(extent->subject->modules, range.start, code,
				      rs_min(sizeof code, rs_range_size(range)));
	struct rs_instruction it;

	for (size_t at = 0; at < size; at += rs_max(it.length, 1))
		if (rs_instruction_decode(code + at, size - at, range.start + at, &it) &&
		    it.from.kind == RS_IN_CODE && it.action == extent->marks->constant_use &&
		    (it.from.number == extent->marks->constants[0] ||
		     it.from.number == extent->marks->constants[1]))
			return true;
	return false;
}

/* Those that only the allocator uses get the least standing of their users. */
static bool absorb_helpers(const struct extent *extent, enum rs_standing least)
{
	const struct rs_functions *functions = extent->functions;
	RS_AUTO_FREE size_t *ours = malloc((functions->count + 1) * sizeof *ours);
	bool grown = ours != NULL;

	for (int round = 0; grown && round < MOST_ROUNDS; round++) {
		memset(ours, 0, functions->count * sizeof *ours);
		for (size_t user = 0; user < functions->count; user++)
			for (size_t i = 0; extent->standings[user] >= least &&
					   i < functions->at[user].reference_count;
			     i++) {
				const struct rs_function *used =
					rs_function_at(functions, target_of(extent, user, i));

				if (used && used != &functions->at[user])
					ours[used - functions->at]++;
			}
		grown = false;
		for (size_t i = 0; i < functions->count; i++)
			if (extent->standings[i] < least && ours[i] > 0 &&
			    ours[i] == functions->at[i].users) {
				extent->standings[i] = least;
				grown = true;
			}
	}
	return ours != NULL;
}

static bool count_variable_users(const struct extent *extent, struct rs_map *variables)
{
	const struct rs_functions *functions = extent->functions;

	for (size_t user = 0; user < functions->count; user++)
		for (size_t i = 0; i < functions->at[user].reference_count; i++) {
			uint64_t target = target_of(extent, user, i);

			if (!rs_range_holds(functions->module->data, target))
				continue;
			struct variable_users *users =
				rs_map_find(variables, &target, sizeof target);

			if (!users &&
			    !(users = rs_map_add(variables, &target, sizeof target,
						 &(struct variable_users){ .last = SIZE_MAX },
						 sizeof *users)))
				return false;
			users->all += users->last != user;
			users->ours += users->last != user && extent->standings[user] != RS_OUTSIDE;
			users->last = user;
		}
	return true;
}

/* A fast path may lie in another file, as those of `new` and `delete` do. */
static bool add_variable_users(const struct extent *extent)
{
	const struct rs_functions *functions = extent->functions;
	RS_CLEANUP(rs_map_free) struct rs_map variables = { 0 };

	if (!count_variable_users(extent, &variables))
		return false;
	for (size_t user = 0; user < functions->count; user++)
		for (size_t i = 0; extent->standings[user] == RS_OUTSIDE &&
				   i < functions->at[user].reference_count;
		     i++) {
			uint64_t target = target_of(extent, user, i);
			const struct variable_users *users =
				rs_map_find(&variables, &target, sizeof target);

			if (users && users->ours * OWN_SHARE >= users->all)
				extent->standings[user] = RS_FRINGE;
		}
	return true;
}

bool rs_extent_find(struct rs_subject *subject, const struct rs_functions *functions,
		    const struct rs_code_marks *marks, enum rs_standing *standings)
{
	const struct extent extent = { subject, functions, marks, standings };
	struct rs_range section =
		marks->section
			? rs_module_section(subject->modules, functions->module, marks->section)
			: (struct rs_range){ 0 };
	struct rs_range core = section.end ? section : span_of_messages(&extent);

	for (size_t i = 0; i < functions->count; i++)
		if (rs_range_holds(core, functions->at[i].range.start))
			standings[i] = RS_CORE;
		else if (marks->constants[0] && has_constant(&extent, functions->at[i].range))
			standings[i] = RS_FRINGE;
	return section.end || (absorb_helpers(&extent, marks->messages ? RS_CORE : RS_FRINGE) &&
			       add_variable_users(&extent));
}
