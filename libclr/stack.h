/* The frames of a thread that matter to the collector, youngest first: those of methods, and the
 * Frames by which the runtime's own code leads from one run of methods to the next. */
#pragma once

#include "libclr/unwind.h"
#include "libscan/stacks.h"

/* Why something has to be scanned conservatively. */
enum rs_clr_doubt {
	RS_CLR_SURE,
	/* Another stop may be luckier. */
	RS_CLR_BETWEEN_SAFE_POINTS,
	RS_CLR_IN_RUNTIME,
	RS_CLR_UNWINDING_EXCEPTION,
	RS_CLR_UNKNOWN_ARGUMENTS,
	RS_CLR_COLLECTING,
	/* It will not be. */
	RS_CLR_UNKNOWN_FRAME,
	RS_CLR_UNREADABLE,
	RS_CLR_UNKNOWN_RUNTIME,
};

enum {
	RS_CLR_NO_STEP = -1
};

struct rs_clr_step {
	uint64_t frame; /* the address of a Frame; 0 for a method */
	/* Of a method. For a Frame, those of the caller that it leads to, if any. */
	struct rs_activation activation;

	/* The rest is for methods. */
	struct rs_clr_code code;
	uint64_t caller_sp;
	uint64_t context;        /* a CONTEXT with its scratch registers; else the thread's, or 0 */
	struct rs_range spilled; /* other memory that has some of them */
	uint32_t options;        /* enum rs_gc_option */
	bool called_by_method;   /* which is then the next step */
	bool dead;               /* an exception has left it, or a funclet reports for it */
	ptrdiff_t funclet;       /* the step of that funclet, or RS_CLR_NO_STEP */
	enum rs_clr_doubt doubt; /* about this frame alone */
};

struct rs_clr_stack {
	uint64_t thread; /* its Thread */
	const struct rs_thread *captured;
	struct rs_stacks stacks;
	RS_ARRAY_OF(struct rs_clr_step);

	/* The thread was in the runtime's code, which may hold references that it has not declared.
	 * They may also be in these registers, which methods saved for such code. */
	bool in_runtime;
	uint64_t helper_end; /* of native frames that had to be unwound to find a method, or 0 */
	struct {
		RS_ARRAY_OF(struct rs_activation);
	} native_callers;
	enum rs_clr_doubt doubt; /* about all of the stack */
};

/* Replaces the steps, given the first three members. Fails only for lack of memory. */
int rs_clr_walk(struct rs_clr *clr, struct rs_clr_stack *stack, struct rs_error *err);

/* Decides which steps are dead, as the collector does while exceptions are handled. */
void rs_clr_apply_funclet_rules(struct rs_clr *clr, struct rs_clr_stack *stack);

void rs_clr_stack_free(struct rs_clr_stack *stack);

static inline bool rs_clr_on_stack(const struct rs_clr_stack *stack, uint64_t address)
{
	for (size_t i = 0; i < stack->stacks.count; i++)
		if (rs_range_holds(stack->stacks.at[i].live, address))
			return true;
	return false;
}

static inline void rs_clr_doubt_stack(struct rs_clr_stack *stack, enum rs_clr_doubt doubt)
{
	if (stack->doubt == RS_CLR_SURE)
		stack->doubt = doubt;
}
