#include "libheap/runtimes/calls.h"

#include "libheap/runtimes/runtimes.h"

const struct rs_interpreter *rs_interpreter_find(struct rs_probe *probe,
						 struct rs_interpreter_site *site)
{
	struct rs_error ignored;

	*site = (struct rs_interpreter_site){ 0 };
	probe->failed |= rs_subject_open_modules(probe->subject, &ignored) < 0;
	const struct rs_module *module =
		probe->failed ? NULL : rs_find_interpreter(probe->subject->modules, &site->runtime);
	const struct rs_interpreter *interpreter = rs_interpreter_at(site->runtime);

	if (!module)
		return NULL;
	interpreter->find(probe, module, site);
	return interpreter;
}

/* A thread that has entered several interpreters has a chain of calls in each. */
static int compare_calls(const void *left, const void *right)
{
	const struct rs_call *a = left;
	const struct rs_call *b = right;

	if (a->tid != b->tid)
		return rs_compare((uint64_t)a->tid, (uint64_t)b->tid);
	return a->anchor != b->anchor ? rs_compare(a->anchor, b->anchor)
				      : rs_compare(a->serial, b->serial);
}

void rs_calls_list(struct rs_probe *probe, const struct rs_interpreter_site *site,
		   struct rs_calls *calls)
{
	const struct rs_interpreter *interpreter = rs_interpreter_at(site->runtime);

	if (!interpreter || site->version == 0)
		return;
	interpreter->list_calls(probe, site, calls);
	for (size_t i = 0; i < calls->count; i++)
		calls->at[i].serial = i;
	rs_array_sort(calls, compare_calls);
}

void rs_calls_free(struct rs_calls *calls)
{
	rs_array_free(calls);
	rs_map_free(&calls->texts);
}
