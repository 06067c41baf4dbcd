#include "libheap/allocators/entries/search.h"

#include "libheap/allocators/entries/arguments.h"
#include "libheap/allocators/entries/extent.h"

enum {
	MOST_CANDIDATES = 1024,
	MOST_TAIL_CALLS = 2,
	NO_ROLE = RS_PROBE_ROLES
};

struct search {
	struct rs_subject *subject;
	const struct rs_code_marks *marks;
	struct rs_functions functions;
	enum rs_standing *standings; /* one for each function, as are these: */
	bool *entered;               /* from outside the allocator's core */
	bool *gives_result;
	struct rs_probe_points found;
};

static void free_search(struct search *search)
{
	rs_functions_free(&search->functions);
	free(search->standings);
	free(search->entered);
	free(search->gives_result);
	rs_array_free(&search->found);
}

/* Marks the allocator's functions that others use, and all that are seen to give a result. That
 * goes for one that they end by jumping to as well, after another pass. */
static void mark_entered(struct search *search)
{
	const struct rs_functions *functions = &search->functions;

	for (size_t user = 0; user < functions->count; user++) {
		const struct rs_function *function = &functions->at[user];

		for (size_t i = 0;
		     search->standings[user] != RS_CORE && i < function->reference_count; i++) {
			const struct rs_reference *reference =
				&functions->references.at[function->first_reference + i];
			const struct rs_function *used = rs_function_at(
				functions, rs_reference_target(functions, reference));

			if (!used || used == function)
				continue;
			size_t index = (size_t)(used - functions->at);

			search->entered[index] = true;
			if (reference->action == RS_DO_JUMP)
				search->gives_result[index] |= search->gives_result[user];
			else if (reference->action == RS_DO_CALL && !search->gives_result[index])
				search->gives_result[index] = rs_result_is_read(
					search->subject->modules,
					functions->module->range.start + reference->after);
		}
	}
}

static uint64_t role_of_giver(struct rs_uses uses)
{
	unsigned first = uses.of[0];
	unsigned second = uses.of[1];

	if ((first & RS_USE_OF_HEADER) ||
	    ((first & RS_USE_AS_KEY) &&
	     !(first & (RS_USE_AS_SIZE | RS_USE_AS_FACTOR | RS_USE_AS_ALIGNMENT))))
		return NO_ROLE;
	if (first & RS_USE_AS_ADDRESS)
		return (second & RS_USE_AS_ALIGNMENT) || (second & uses.of[2] & RS_USE_AS_TERM)
			       ? RS_PROBE_POSIX_MEMALIGN
			       : NO_ROLE;
	if (first & second & RS_USE_AS_FACTOR)
		return RS_PROBE_CALLOC;
	if (first & RS_USE_AS_ALIGNMENT)
		return RS_PROBE_MEMALIGN;
	if (!(first & RS_USE_AS_SIZE))
		return NO_ROLE;
	/* Where the two are added before the size is tested, that is the alignment's test. */
	return (first & second & RS_USE_AS_TERM) &&
			       !(second & (RS_USE_AS_SIZE | RS_USE_AS_ALIGNMENT))
		       ? RS_PROBE_MEMALIGN
		       : RS_PROBE_MALLOC;
}

/* Whatever may free its first argument is taken to, since a probe too many costs only samples. */
static uint64_t role_of(const struct rs_code_marks *marks, struct rs_uses uses, bool gives_result)
{
	uint64_t role = gives_result ? role_of_giver(uses) : NO_ROLE;

	if (role != NO_ROLE || !(uses.of[0] & marks->use_of_block))
		return role;
	if (!gives_result || (uses.of[1] & RS_USE_AS_FACTOR))
		return RS_PROBE_FREE;
	return uses.of[1] & RS_USE_AS_SIZE ? RS_PROBE_REALLOC
					   : NO_ROLE; /* it tells a block's size */
}

/* One that only jumps to another is left to that. */
static bool is_candidate(const struct search *search, size_t index)
{
	struct rs_instruction first;
	const struct rs_function *next = NULL;

	if (search->standings[index] == RS_OUTSIDE || !search->entered[index])
		return false;
	if (rs_instruction_at(search->subject->modules, search->functions.at[index].range.start,
			      &first) &&
	    first.action == RS_DO_JUMP)
		next = rs_function_at(&search->functions, first.from.number);
	return !next || search->standings[next - search->functions.at] == RS_OUTSIDE ||
	       !search->entered[next - search->functions.at];
}

/* False if memory ran out. `*whole` tells whether there are points both to allocate and to free. */
static bool give_roles(struct search *search, bool *whole)
{
	size_t candidates = 0;
	unsigned roles = 0;

	for (size_t i = 0; i < search->functions.count; i++) {
		uint64_t start = search->functions.at[i].range.start;
		struct rs_uses uses;

		if (!is_candidate(search, i))
			continue;
		if (++candidates > MOST_CANDIDATES)
			return true;
		if (!rs_arguments_follow(search->subject->modules, &search->functions, start,
					 &uses))
			return false;
		uint64_t role = role_of(search->marks, uses, search->gives_result[i]);

		if (role != NO_ROLE &&
		    !rs_array_push(&search->found, (struct rs_probe_point){ start, role }))
			return false;
		roles |= 1U << role;
	}
	*whole = (roles >> RS_PROBE_MALLOC & 1) && (roles >> RS_PROBE_FREE & 1);
	return true;
}

int rs_entries_search(struct rs_subject *subject, const struct rs_module *module,
		      const struct rs_code_marks *marks, struct rs_probe_points *points,
		      struct rs_error *err)
{
	RS_CLEANUP(free_search) struct search search = { .subject = subject, .marks = marks };
	bool whole = false;

	if (!rs_functions_list(&search.functions, subject, module))
		return rs_fail_memory(err);
	search.standings = calloc(search.functions.count + 1, sizeof *search.standings);
	search.entered = calloc(search.functions.count + 1, sizeof *search.entered);
	search.gives_result = calloc(search.functions.count + 1, sizeof *search.gives_result);
	if (!search.standings || !search.entered || !search.gives_result ||
	    !rs_extent_find(subject, &search.functions, marks, search.standings))
		return rs_fail_memory(err);
	for (int pass = 0; pass <= MOST_TAIL_CALLS; pass++)
		mark_entered(&search);
	if (!give_roles(&search, &whole))
		return rs_fail_memory(err);
	for (size_t i = 0; whole && i < search.found.count; i++)
		if (!rs_array_push(points, search.found.at[i]))
			return rs_fail_memory(err);
	return whole;
}
