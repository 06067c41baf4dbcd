#include "libclr/stack.h"

#include "libclr/formats/gcinfo.h"
#include "libclr/transitions.h"

enum {
	MOST_STEPS = 1 << 21,
	/* More native frames than this, without a Frame, may be those that resume after a catch
	 * clause. They lead to the throw, and not to where the thread will go on. */
	DEEPEST_HELPER = 2048,
};

#define END_OF_FRAMES UINT64_MAX

struct walk {
	struct rs_clr *clr;
	struct rs_clr_stack *stack;
	uint64_t frame;          /* the next of the chain */
	struct rs_clr_step next; /* a method, if `in_method` */
	bool in_method;
	uint64_t reached; /* nothing older lies below this */
	struct rs_error *err;
};

static void lose(struct walk *walk, enum rs_clr_doubt doubt)
{
	rs_clr_doubt_stack(walk->stack, walk->stack->in_runtime ? RS_CLR_IN_RUNTIME : doubt);
}

/* Goes on at `next.activation`, if a method is there. Native code ends this run of methods. */
static void arrive(struct walk *walk)
{
	struct rs_clr_step *next = &walk->next;
	const struct rs_activation *at = &next->activation;

	walk->in_method = rs_clr_find_code(walk->clr, at->pc, &next->code);
	if (at->sp < walk->reached || !rs_clr_on_stack(walk->stack, at->sp) ||
	    (!walk->in_method && next->code.kind != RS_CLR_NATIVE))
		lose(walk, RS_CLR_UNREADABLE);
	/* To stop a thread, the runtime replaces a return address. That would hide methods. */
	else if (!walk->in_method && !at->interrupted && !rs_clr_follows_call(walk->clr, at->pc))
		lose(walk, RS_CLR_COLLECTING);
	walk->reached = at->sp;
}

static int add(struct walk *walk, struct rs_clr_step step)
{
	step.funclet = RS_CLR_NO_STEP;
	if (walk->stack->count == MOST_STEPS)
		lose(walk, RS_CLR_UNREADABLE);
	return rs_array_push(walk->stack, step) ? RS_OK : rs_fail_memory(walk->err);
}

static uint64_t take_frame(struct walk *walk)
{
	uint64_t frame = walk->frame;

	walk->frame = rs_clr_get(walk->clr, frame, RS_CLR_FRAME_NEXT);
	if (!rs_clr_on_stack(walk->stack, frame) || walk->frame <= frame)
		lose(walk, RS_CLR_UNREADABLE);
	return frame;
}

static int leave_method(struct walk *walk)
{
	struct rs_clr *clr = walk->clr;
	struct rs_clr_step step = walk->next;

	walk->next = (struct rs_clr_step){ .activation = step.activation };
	if (!rs_clr_unwind(clr, &step.code, &walk->next.activation) ||
	    (step.activation.interrupted && !rs_clr_follows_call(clr, walk->next.activation.pc))) {
		lose(walk, RS_CLR_UNREADABLE);
		return RS_OK;
	}
	step.caller_sp = walk->next.activation.sp;
	/* A method that calls native code keeps the Frame for that among its variables. */
	while (walk->frame < step.caller_sp && walk->stack->doubt == RS_CLR_SURE)
		if (rs_clr_word(clr, take_frame(walk)) !=
		    rs_clr_global(clr, RS_CLR_INLINED_CALL_FRAME))
			lose(walk, RS_CLR_UNKNOWN_FRAME);
	arrive(walk);
	step.called_by_method = walk->in_method;
	if (!walk->in_method && walk->stack->in_runtime &&
	    !rs_array_push(&walk->stack->native_callers, walk->next.activation))
		return rs_fail_memory(walk->err);
	return add(walk, step);
}

static int pass_frame(struct walk *walk)
{
	uint64_t frame = take_frame(walk);
	enum rs_clr_link link = rs_clr_follow_frame(walk->clr, walk->stack, frame, &walk->next);

	if (link == RS_CLR_LINK_UNKNOWN)
		lose(walk, RS_CLR_UNKNOWN_FRAME);
	else if (link == RS_CLR_LINK_CALLER)
		arrive(walk);
	return add(walk,
		   (struct rs_clr_step){ .frame = frame, .activation = walk->next.activation });
}

static struct rs_activation innermost(const struct rs_context *context)
{
	struct rs_activation frame = { rs_pc(context), rs_sp(context), .interrupted = true };

	for (size_t i = 0; i < RS_CALLEE_SAVED; i++)
		frame.registers[i] =
			(struct rs_saved){ true, rs_integer_value(context, rs_callee_saved[i]), 0 };
	return frame;
}

/* The first method among native frames, unless a Frame or a guess comes before it. */
static bool find_caller(struct walk *walk, const struct rs_frames *frames, struct rs_activation *at)
{
	struct rs_clr_code code;

	for (const struct rs_frame *frame = frames->at; frame < rs_array_end(frames); frame++) {
		if (frame->guessed || frame->sp > walk->frame)
			return false;
		if (!rs_clr_find_code(walk->clr, frame->pc, &code))
			continue;
		if (frame->sp - at->sp > DEEPEST_HELPER)
			return false;
		at->pc = frame->pc;
		at->sp = frame->sp;
		at->interrupted = frame->interrupted;
		for (size_t i = 0; i < RS_CALLEE_SAVED; i++)
			if (frame->saved_at[i] != 0)
				at->registers[i] = rs_clr_load(walk->clr, frame->saved_at[i]);
		return frame->interrupted || (frame->sp % RS_CALL_ALIGNMENT == 0 &&
					      rs_clr_follows_call(walk->clr, frame->pc));
	}
	return false;
}

/* A helper of the runtime's, such as the one that allocates, often has no Frame. Whatever methods
 * we do not find behind it are taken for native code, and so are still scanned. */
static int leave_runtime(struct walk *walk)
{
	struct rs_activation *at = &walk->next.activation;
	RS_AUTO_FREE struct rs_frames frames = { 0 };
	bool found = rs_clr_leave_stub(walk->clr, at);

	walk->stack->in_runtime = true;
	if (!found) {
		if (rs_subject_unwind(walk->clr->subject, walk->stack->captured, &frames,
				      walk->err) < 0)
			return walk->err->code;
		found = find_caller(walk, &frames, at);
		walk->stack->helper_end = found ? at->sp : 0;
	}
	/* Around such a call, references may stay in any register. */
	walk->next.doubt = RS_CLR_IN_RUNTIME;
	if (found)
		arrive(walk);
	return RS_OK;
}

/* In preemptive mode a thread has declared all of its references, and its registers do not count.
 */
static int begin(struct walk *walk)
{
	const struct rs_context *context = &walk->stack->captured->context;

	if (rs_clr_get(walk->clr, walk->stack->thread, RS_CLR_THREAD_COOPERATIVE) == 0)
		return RS_OK;
	if (context->partial) {
		lose(walk, RS_CLR_IN_RUNTIME);
		return RS_OK;
	}
	walk->next.activation = innermost(context);
	if (!rs_clr_find_code(walk->clr, rs_pc(context), &walk->next.code))
		return leave_runtime(walk);
	walk->next.options = RS_GC_ACTIVE;
	walk->in_method = true;
	return RS_OK;
}

int rs_clr_walk(struct rs_clr *clr, struct rs_clr_stack *stack, struct rs_error *err)
{
	uint64_t faults = clr->faults;
	struct walk walk = { .clr = clr,
			     .stack = stack,
			     .frame = rs_clr_get(clr, stack->thread, RS_CLR_THREAD_FRAME),
			     .err = err };

	stack->count = stack->native_callers.count = 0;
	stack->in_runtime = false;
	stack->helper_end = 0;
	stack->doubt = RS_CLR_SURE;
	int status = begin(&walk);

	while (status == RS_OK && stack->doubt == RS_CLR_SURE &&
	       (walk.in_method || walk.frame != END_OF_FRAMES))
		status = walk.in_method ? leave_method(&walk) : pass_frame(&walk);
	if (clr->faults != faults)
		lose(&walk, RS_CLR_UNREADABLE);
	return status;
}

void rs_clr_stack_free(struct rs_clr_stack *stack)
{
	rs_array_free(&stack->native_callers);
	rs_array_free(stack);
}
