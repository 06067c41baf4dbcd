#include "libheap/allocators/entries/search.h"

#include "libheap/allocators/entries/arguments.h"
#include "libheap/allocators/entries/extent.h"

enum {
	MOST_CANDIDATES = 512,
	MOST_TAIL_CALLS = 2,
	MOST_CALLS_READ = 16,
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

		for (size_t i = 0; search->standings[user] != RS_CORE && i < function->reference_count; i++) {
			const struct rs_reference *reference = &functions->references.at[function->first_reference + i];
			const struct rs_function *used = rs_function_at(functions, rs_reference_target(functions, reference));

			if (!used || used == function)
				continue;
			size_t index = (size_t)(used - functions->at);

			search->entered[index] = true;
			if (reference->action == RS_DO_JUMP)
				search->gives_result[index] |= search->gives_result[user] && function->reference_count == 1;
			else if (reference->action == RS_DO_CALL && !search->gives_result[index])
				search->gives_result[index] = rs_result_is_read(
					search->subject->modules, functions->module->range.start + reference->after);
		}
	}
}

/* Whatever may free its first argument is taken to, since a probe too many costs only samples. */
static uint64_t role_of(const struct rs_code_marks *marks, struct rs_uses uses, bool gives_result)
{
	unsigned first = uses.of[0];
	unsigned second = uses.of[1];

	if (!(first & RS_USE_AS_ADDRESS)) {
		if (first & second & RS_USE_AS_FACTOR)
			return RS_PROBE_CALLOC;
		if ((first & RS_USE_AS_ALIGNMENT) || ((first & RS_USE_AS_SIZE) && (first & second & RS_USE_AS_TERM) && !(second & RS_USE_AS_ALIGNMENT) && gives_result && marks->section))
			return RS_PROBE_MEMALIGN;
		if (first & RS_USE_AS_SIZE)
			return RS_PROBE_MALLOC;
	} else if ((second & RS_USE_AS_ALIGNMENT) && gives_result && !(first & RS_USE_OF_HEADER)) {
		return RS_PROBE_POSIX_MEMALIGN;
	}
	if (!(first & (marks->has_headers ? RS_USE_OF_HEADER : RS_USE_ANY)))
		return NO_ROLE;
	if (!gives_result)
		return RS_PROBE_FREE;
	return second & RS_USE_ANY ? RS_PROBE_REALLOC : NO_ROLE; /* or it tells a block's size */
}

/* False if memory ran out. `*whole` tells whether there are points both to allocate and to free. */
static bool give_roles(struct search *search, bool *whole)
{
	size_t candidates = 0;
	unsigned roles = 0;

	for (size_t i = 0; i < search->functions.count; i++) {
		uint64_t start = search->functions.at[i].range.start;
		struct rs_uses uses;

		if (search->standings[i] == RS_OUTSIDE || !search->entered[i])
			continue;
		if (++candidates > MOST_CANDIDATES)
			return true;
		if (!rs_arguments_follow(search->subject->modules, start, &uses))
			return false;
		uint64_t role = role_of(search->marks, uses, search->gives_result[i]);

		if (role != NO_ROLE && !rs_array_push(&search->found, (struct rs_probe_point){ start, role }))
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
