/* The fall-back: every word of a doubted place that points into the managed heap. */
#include <stdio.h>
#include <string.h>

#include "arch/arch.h"
#include "libclr/code_map.h"
#include "libclr/keepers.h"
#include "libclr/names.h"
#include "libscan/roots.h"

/* While the runtime has replaced a return address, the Thread has the true one. */
enum {
	STATE_HIJACKED = 0x80,
	RETURN_ADDRESS_AFTER_LINK = 40,
};

struct job {
	struct rs_clr_scan *scan;
	size_t first, end; /* the thread's precise roots */
	size_t step;       /* the first that does not end below the last slot */
};

static bool is_declared_register(const struct job *job, const char *name)
{
	const struct rs_clr_root *roots = job->scan->roots->at;

	for (size_t i = job->first; i < job->end; i++)
		if (roots[i].slot == 0 && strcmp(roots[i].register_name, name) == 0)
			return true;
	return false;
}

static const struct rs_clr_step *method_around(struct job *job, uint64_t address)
{
	const struct rs_clr_stack *stack = &job->scan->stack;

	if (job->step > 0 && stack->at[job->step - 1].caller_sp > address)
		job->step = 0;
	while (job->step < stack->count && stack->at[job->step].caller_sp <= address)
		job->step++;
	return job->step < stack->count && stack->at[job->step].activation.sp <= address
		       ? &stack->at[job->step]
		       : NULL;
}

static int add(void *context, const struct rs_root *found)
{
	struct job *job = context;
	struct rs_clr_scan *scan = job->scan;
	const struct rs_thread *thread = scan->stack.captured;

	if (scan->clr)
		rs_clr_keep_emitted_at(scan, found->value);
	if (!rs_ranges_hold(&scan->objects, found->value))
		return RS_OK;
	const struct rs_clr_step *step =
		method_around(job, found->slot ? found->slot : rs_sp(&thread->context));
	struct rs_clr_root root = {
		.thread = thread,
		.source = found->slot ? RS_CLR_ON_STACK : RS_CLR_IN_REGISTER,
		.value = found->value,
		.slot = found->slot,
		.lane = found->lane,
		.interior = true,
		.conservative = true,
		.frame_sp = step ? step->activation.sp : 0,
		.method = step ? rs_clr_method_name(scan->clr, step->code.method) : "",
	};

	if (found->slot == 0 && is_declared_register(job, found->register_name))
		return RS_OK;
	snprintf(root.register_name, sizeof root.register_name, "%s", found->register_name);
	return rs_array_push(scan->roots, root) ? RS_OK : rs_fail_memory(scan->err);
}

/* What is doubted, lies on the thread's stacks, and has not been declared. */
static bool list_words(const struct job *job, struct rs_ranges *words)
{
	struct rs_clr_scan *scan = job->scan;
	const struct rs_stacks *stacks = &scan->stack.stacks;
	RS_CLEANUP(rs_ranges_free) struct rs_ranges declared = { 0 };

	for (size_t i = job->first; i < job->end; i++) {
		uint64_t slot = scan->roots->at[i].slot;

		if (!rs_ranges_add(&declared, (struct rs_range){ slot, slot + RS_WORD }))
			return false;
	}
	rs_ranges_normalise(&declared);
	for (size_t i = 0; i < scan->doubted.count; i++)
		for (size_t s = 0; s < stacks->count; s++)
			if (!rs_ranges_add_outside(
				    words,
				    rs_range_overlap(scan->doubted.at[i], stacks->at[s].live),
				    &declared))
				return false;
	rs_ranges_normalise(words);
	return true;
}

/* The methods that have no return address on the stack. */
static void keep_innermost(struct rs_clr_scan *scan)
{
	struct rs_clr *clr = scan->clr;
	const struct rs_clr_stack *stack = &scan->stack;

	rs_clr_keep_emitted_at(scan, rs_pc(&stack->captured->context));
	if (stack->thread == 0)
		return;
	uint64_t replaced =
		rs_clr_word(clr, stack->thread + rs_clr_offset(clr, RS_CLR_THREAD_LINK) +
					 RETURN_ADDRESS_AFTER_LINK);

	/* The state is set last, so it cannot say whether to look. */
	rs_clr_keep_emitted_at(scan, replaced);
	if ((rs_clr_get(clr, stack->thread, RS_CLR_THREAD_STATE) & STATE_HIJACKED) &&
	    rs_clr_section_at(clr, replaced) == 0)
		scan->keepers_unread = true;
}

int rs_clr_scan_doubted(struct rs_clr_scan *scan, size_t first)
{
	RS_CLEANUP(rs_ranges_free) struct rs_ranges words = { 0 };
	struct job job = { .scan = scan, .first = first, .end = scan->roots->count };
	const struct rs_thread *thread = scan->stack.captured;
	struct rs_root_scan search = { scan->subject->image, &scan->scanner, add, &job,
				       &scan->roots->notes };

	if (!list_words(&job, &words))
		return rs_fail_memory(scan->err);
	scan->keepers_doubted = true;
	if (scan->clr)
		keep_innermost(scan);
	int status = scan->doubts_registers ? rs_scan_registers(&search, thread) : RS_OK;

	for (size_t i = 0; status >= 0 && i < words.count; i++)
		status = rs_scan_memory(&search, words.at[i], thread->tid);
	return status;
}
