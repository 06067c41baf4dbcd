/* Each catch, finally and filter clause is a funclet: a function of its own, which runs on top of
 * the stack and shares the variables of its parent's frame far below. */
#include "libclr/formats/gcinfo.h"
#include "libclr/stack.h"

/* Members of an ExInfo, which the contract does not give. They count only if they name a funclet
 * and its parent that the walk has found too. */
enum {
	PASS_AT = 185,
	FUNCLET_CALLER_SP_AT = 536,
	PARENT_CALLER_SP_AT = 544,
	SEARCHING = 1, /* the first pass, in which filters run and no frame is left yet */
	UNWINDING = 2,
	MOST_EXCEPTIONS = 256
};

struct exception {
	uint64_t address; /* in the frame that dispatches it */
	uint64_t pass;
	uint64_t funclet, parent; /* the caller's SP of each */
	bool explained;           /* we know which frames it has left */
};

struct exceptions {
	struct exception at[MOST_EXCEPTIONS];
	size_t count;
};

static bool read_exceptions(struct rs_clr *clr, const struct rs_clr_stack *stack,
			    struct exceptions *exceptions)
{
	uint64_t faults = clr->faults;

	exceptions->count = 0;
	for (uint64_t at = rs_clr_get(clr, stack->thread, RS_CLR_THREAD_EXCEPTION); at != 0;
	     at = rs_clr_get(clr, at, RS_CLR_EXCEPTION_PREVIOUS)) {
		uint64_t pass = rs_clr_number(clr, at + PASS_AT, 1);

		if (exceptions->count == MOST_EXCEPTIONS || !rs_clr_on_stack(stack, at) ||
		    (pass != SEARCHING && pass != UNWINDING))
			return false;
		exceptions->at[exceptions->count++] =
			(struct exception){ at, pass, rs_clr_word(clr, at + FUNCLET_CALLER_SP_AT),
					    rs_clr_word(clr, at + PARENT_CALLER_SP_AT),
					    pass == SEARCHING };
	}
	return clr->faults == faults;
}

static struct exception *exception_of(struct exceptions *exceptions, const struct rs_clr_step *step)
{
	for (size_t i = 0; i < exceptions->count; i++)
		if (exceptions->at[i].funclet == step->caller_sp)
			return &exceptions->at[i];
	return NULL;
}

static struct rs_clr_step *find_parent(const struct rs_clr_stack *stack,
				       struct rs_clr_step *funclet,
				       const struct exception *exception)
{
	for (struct rs_clr_step *step = funclet + 1; step < rs_array_end(stack); step++)
		if (!exception || step->caller_sp == exception->parent)
			return step->code.method == funclet->code.method ? step : NULL;
	return NULL;
}

/* Returns the last step that the funclet settles, or NULL. A finally clause that is reached without
 * an exception is simply called by its parent. */
static struct rs_clr_step *settle(struct rs_clr_stack *stack, struct exceptions *exceptions,
				  struct rs_clr_step *funclet)
{
	struct exception *exception =
		funclet->called_by_method ? NULL : exception_of(exceptions, funclet);
	struct rs_clr_step *parent = funclet->called_by_method || exception
					     ? find_parent(stack, funclet, exception)
					     : NULL;

	if (!parent)
		return NULL;
	if (exception && exception->pass == SEARCHING) {
		funclet->options |= RS_GC_NO_UNTRACKED;
		return funclet;
	}
	for (struct rs_clr_step *step = funclet + 1; step <= parent; step++)
		step->dead = true;
	parent->funclet = funclet - stack->at;
	/* That includes any earlier exception whose own funclet has been left. */
	for (size_t i = 0; i < exceptions->count; i++)
		if (exceptions->at[i].address >= funclet->caller_sp &&
		    exceptions->at[i].address < parent->caller_sp)
			exceptions->at[i].explained = true;
	return parent;
}

/* Frames from there on may have been left, and then hold references that are stale. */
static void cut_off(struct rs_clr_stack *stack, uint64_t sp, enum rs_clr_doubt doubt)
{
	while (stack->count > 0 && rs_max(stack->at[stack->count - 1].frame,
					  stack->at[stack->count - 1].activation.sp) > sp)
		stack->count--;
	rs_clr_doubt_stack(stack, doubt);
}

void rs_clr_apply_funclet_rules(struct rs_clr *clr, struct rs_clr_stack *stack)
{
	struct exceptions exceptions;

	if (!read_exceptions(clr, stack, &exceptions)) {
		cut_off(stack, 0, RS_CLR_UNWINDING_EXCEPTION);
		return;
	}
	for (size_t i = 0; i < stack->count;) {
		struct rs_clr_step *step = &stack->at[i];
		struct rs_clr_step *last =
			rs_clr_is_funclet(&step->code) ? settle(stack, &exceptions, step) : step;

		if (!last)
			cut_off(stack, step->activation.sp, RS_CLR_UNWINDING_EXCEPTION);
		/* A parent may be a funclet itself. */
		i = last && last != step ? (size_t)(last - stack->at) : i + 1;
	}
	for (size_t i = 0; i < exceptions.count; i++)
		if (!exceptions.at[i].explained)
			cut_off(stack, exceptions.at[i].address, RS_CLR_UNWINDING_EXCEPTION);
}
