/* The references that a thread's methods and Frames declare. */
#include <stdio.h>

#include "arch/arch.h"
#include "libclr/formats/gcinfo.h"
#include "libclr/keepers.h"
#include "libclr/names.h"
#include "libclr/transitions.h"

/* A GCFrame lists variables of the runtime's own code. The contract does not give it, so each
 * must lie on the thread's stack and name the thread, and the chain must end properly. */
enum {
	PROTECTED_AFTER_STATICS = 120, /* the head of the chain, in a Thread */
	PROTECTED_THREAD_AT = 8,
	PROTECTED_SLOTS_AT = 16,
	PROTECTED_COUNT_AT = 24,
	PROTECTED_FLAGS_AT = 28,
	PROTECTED_INTERIOR = 1,
	PROTECTED_PINNED = 2,
	MOST_PROTECTED = 1 << 18,
};

struct job {
	struct rs_clr_scan *scan;
	struct rs_clr *clr;
	struct rs_clr_stack *stack;
	struct rs_gcinfo gcinfo; /* of the last method */
	struct rs_gc_slots live;
};

static void add(struct job *job, struct rs_clr_root root)
{
	root.thread = job->stack->captured;
	root.source = root.slot ? RS_CLR_ON_STACK : RS_CLR_IN_REGISTER;
	rs_clr_add_root(job->scan, root);
}

static void doubt_range(struct job *job, uint64_t start, uint64_t end)
{
	if (start < end && !rs_ranges_add(&job->scan->doubted, (struct rs_range){ start, end }))
		job->clr->out_of_memory = true;
}

static void doubt_registers(struct job *job, const struct rs_activation *activation)
{
	for (const struct rs_saved *saved = activation->registers;
	     saved < activation->registers + RS_CALLEE_SAVED; saved++) {
		if (saved->saved_at != 0)
			doubt_range(job, saved->saved_at, saved->saved_at + RS_WORD);
		else if (saved->known)
			job->scan->doubts_registers = true;
	}
}

static bool open_gcinfo(struct job *job, const struct rs_clr_step *step)
{
	if (job->gcinfo.address == step->code.gcinfo && step->code.gcinfo != 0)
		return true;
	if (rs_gcinfo_open(&job->gcinfo, rs_clr_input(job->clr), step->code.gcinfo) == RS_DECODED)
		return true;
	job->gcinfo.address = 0;
	return false;
}

/* Arguments on the stack are the callee's to declare, but lie in the caller's frame. Its GC info
 * does not always say how far they reach. */
static void doubt_stack_arguments(struct job *job, const struct rs_clr_step *callee, uint64_t sp)
{
	const struct rs_clr_step *next = callee + 1;

	if (next == rs_array_end(job->stack))
		doubt_range(job, sp, UINT64_MAX);
	else
		doubt_range(job, sp, next->frame ? next->frame : next->caller_sp);
}

static void doubt_method(struct job *job, struct rs_clr_step *step, enum rs_clr_doubt doubt)
{
	const struct rs_activation *activation = &step->activation;

	step->doubt = doubt;
	rs_clr_note_doubt(job->scan, doubt);
	doubt_range(job, activation->interrupted ? rs_hot_end(activation->sp) : activation->sp,
		    step->caller_sp);
	doubt_range(job, step->spilled.start, step->spilled.end);
	doubt_registers(job, activation);
	doubt_stack_arguments(job, step, step->caller_sp);
	if (step->context != 0)
		doubt_range(job, rs_clr_context_slot(step->context, 0),
			    rs_clr_context_slot(step->context, RS_INTEGERS));
	else if (activation->interrupted)
		job->scan->doubts_registers = true;
}

static struct rs_saved register_of(struct job *job, const struct rs_clr_step *step, unsigned number)
{
	int index = rs_saved_index(number);

	if (index >= 0)
		return step->activation.registers[index];
	if (number == RS_STACK_REGISTER)
		return (struct rs_saved){ .known = true, .value = step->activation.sp };
	if (number >= RS_INTEGERS || !(step->options & RS_GC_ACTIVE))
		return (struct rs_saved){ 0 };
	return step->context
		       ? rs_clr_load(job->clr, rs_clr_context_slot(step->context, number))
		       : (struct rs_saved){
				 true, rs_integer_value(&job->stack->captured->context, number), 0
			 };
}

static enum rs_decoded find_live(struct job *job, const struct rs_clr_step *step)
{
	struct rs_gc_frame frame = { .offset = (uint32_t)(step->activation.pc - step->code.start),
				     .options = step->options,
				     .sp = step->activation.sp,
				     .caller_sp = step->caller_sp };

	if (!open_gcinfo(job, step))
		return RS_DECODE_UNREADABLE;
	if (job->gcinfo.flags & RS_GCINFO_FRAME_REGISTER)
		frame.frame_register = register_of(job, step, job->gcinfo.frame_register).value;
	return rs_gcinfo_live(&job->gcinfo, &frame, &job->live);
}

static bool add_slot(struct job *job, const struct rs_clr_step *step, const struct rs_gc_slot *slot,
		     const char *method)
{
	bool in_register = slot->base == RS_GC_IN_REGISTER;
	struct rs_saved word = { 0 };

	if (in_register)
		word = register_of(job, step, slot->reg);
	else if (rs_clr_on_stack(job->stack, slot->address))
		word = rs_clr_load(job->clr, slot->address);
	if (!word.known)
		return false;
	/* The unwind information of the runtime's assembly code omits some saves. Wherever the
	 * register really is, it is scanned with those frames. */
	if (in_register && word.saved_at < job->stack->helper_end)
		return true;
	struct rs_clr_root root = { .value = word.value,
				    .slot = word.saved_at,
				    .interior = slot->interior,
				    .pinned = slot->pinned,
				    .frame_sp = step->activation.sp,
				    .method = method };

	if (in_register)
		snprintf(root.register_name, sizeof root.register_name, "%s",
			 rs_integers[slot->reg].name);
	add(job, root);
	return true;
}

/* A context that is `this` is among the slots. The prolog has yet to store any other. */
static void keep_context(struct job *job, const struct rs_clr_step *step, const char *method)
{
	const struct rs_gcinfo *gcinfo = &job->gcinfo;
	uint32_t kind = gcinfo->flags & RS_GCINFO_CONTEXT_MASK;

	if (kind != RS_GCINFO_CONTEXT_TYPE && kind != RS_GCINFO_CONTEXT_METHOD)
		return;
	uint64_t slot =
		register_of(job, step,
			    gcinfo->flags & RS_GCINFO_FRAME_REGISTER ? gcinfo->frame_register
								     : RS_STACK_REGISTER)
			.value +
		(uint64_t)(int64_t)gcinfo->generics_context;

	if (step->activation.pc - step->code.start < gcinfo->prolog_size ||
	    !rs_clr_on_stack(job->stack, slot))
		job->scan->keepers_doubted = true;
	else
		rs_clr_keep_context(job->scan,
				    kind == RS_GCINFO_CONTEXT_TYPE ? RS_ARGUMENT_TYPE_CONTEXT
								   : RS_ARGUMENT_METHOD_CONTEXT,
				    rs_clr_word(job->clr, slot), method, step->activation.sp);
}

static void scan_method(struct job *job, struct rs_clr_step *step)
{
	const char *method = rs_clr_method_name(job->clr, step->code.method);
	enum rs_clr_doubt doubt =
		step->funclet == RS_CLR_NO_STEP ? step->doubt : job->stack->at[step->funclet].doubt;

	rs_clr_keep_method(job->scan, step);
	if (step->dead && step->funclet == RS_CLR_NO_STEP)
		return;
	if (doubt != RS_CLR_SURE) {
		doubt_method(job, step, doubt);
		return;
	}
	if (step->dead)
		return;
	enum rs_decoded result = find_live(job, step);
	bool sound = result == RS_DECODED;

	job->clr->out_of_memory |= result == RS_DECODE_NO_MEMORY;
	if (sound)
		keep_context(job, step, method);
	for (size_t i = 0; sound && i < job->live.count; i++)
		sound = add_slot(job, step, &job->live.at[i], method);
	/* A return address that is no safe point means that the walk has gone astray. */
	if (result == RS_DECODE_CANNOT_TELL && step->activation.interrupted)
		doubt_method(job, step, RS_CLR_BETWEEN_SAFE_POINTS);
	else if (!sound)
		rs_clr_doubt_stack(job->stack, RS_CLR_UNREADABLE);
}

static void scan_frame(struct job *job, const struct rs_clr_step *step)
{
	uint64_t block = rs_clr_transition_block(job->clr, step->frame);
	struct rs_arguments arguments;
	uint64_t target;

	if (block == 0)
		return;
	bool known = rs_clr_call_arguments(job->clr, step->frame, &target, &arguments);
	const char *method = rs_clr_method_name(job->clr, target);

	rs_clr_keep_context(job->scan, RS_ARGUMENT_METHOD_CONTEXT, target, method, 0);
	if (step->dead)
		return;
	if (!known) {
		rs_clr_note_doubt(job->scan, RS_CLR_UNKNOWN_ARGUMENTS);
		doubt_range(job, block, block + RS_TRANSITION_REGISTERS * RS_WORD);
		doubt_stack_arguments(job, step, step->activation.sp);
		return;
	}
	for (const struct rs_argument *argument = arguments.at; argument < rs_array_end(&arguments);
	     argument++) {
		uint64_t value = rs_clr_word(job->clr, block + argument->offset);

		if (argument->kind == RS_ARGUMENT_OBJECT || argument->kind == RS_ARGUMENT_INTERIOR)
			add(job, (struct rs_clr_root){ .value = value,
						       .slot = block + argument->offset,
						       .interior = argument->kind ==
								   RS_ARGUMENT_INTERIOR,
						       .method = method });
		else
			rs_clr_keep_context(job->scan, argument->kind, value, method, 0);
	}
}

static bool scan_protected(struct job *job)
{
	struct rs_clr *clr = job->clr;
	uint64_t faults = clr->faults;
	uint64_t left = MOST_PROTECTED;

	for (uint64_t at = rs_clr_word(clr, job->stack->thread + PROTECTED_AFTER_STATICS +
						    rs_clr_offset(clr, RS_CLR_THREAD_STATICS));
	     at != UINT64_MAX; at = rs_clr_word(clr, at)) {
		uint64_t slot = rs_clr_word(clr, at + PROTECTED_SLOTS_AT);
		uint64_t count = rs_clr_number(clr, at + PROTECTED_COUNT_AT, sizeof(uint32_t));
		uint64_t flags = rs_clr_number(clr, at + PROTECTED_FLAGS_AT, sizeof(uint32_t));

		if (!rs_clr_on_stack(job->stack, at) || count >= left ||
		    flags > (PROTECTED_INTERIOR | PROTECTED_PINNED) ||
		    rs_clr_word(clr, at + PROTECTED_THREAD_AT) != job->stack->thread)
			return false;
		for (left -= count + 1; count-- > 0; slot += RS_WORD)
			add(job, (struct rs_clr_root){ .value = rs_clr_word(clr, slot),
						       .slot = slot,
						       .interior = flags & PROTECTED_INTERIOR,
						       .pinned = flags & PROTECTED_PINNED });
	}
	return clr->faults == faults;
}

void rs_clr_scan_protected(struct rs_clr_scan *scan)
{
	struct rs_clr_stack *stack = &scan->stack;
	struct job job = { .scan = scan, .clr = scan->clr, .stack = stack };

	if (!scan_protected(&job))
		rs_clr_doubt_stack(stack,
				   stack->in_runtime ? RS_CLR_IN_RUNTIME : RS_CLR_UNKNOWN_FRAME);
}

static void doubt_native_code(struct job *job)
{
	const struct rs_clr_stack *stack = job->stack;
	uint64_t from = 0;

	rs_clr_note_doubt(job->scan, RS_CLR_IN_RUNTIME);
	job->scan->doubts_registers = true;
	for (const struct rs_clr_step *step = stack->at; step < rs_array_end(stack); step++) {
		if (step->frame != 0)
			continue;
		doubt_range(job, from, step->activation.sp);
		from = step->caller_sp;
	}
	doubt_range(job, from, UINT64_MAX);
	for (size_t i = 0; i < stack->native_callers.count; i++)
		doubt_registers(job, &stack->native_callers.at[i]);
}

void rs_clr_scan_precisely(struct rs_clr_scan *scan)
{
	struct rs_clr_stack *stack = &scan->stack;
	struct job job = { .scan = scan, .clr = scan->clr, .stack = stack };

	if (stack->in_runtime)
		doubt_native_code(&job);
	for (size_t i = 0; i < stack->count; i++) {
		if (stack->at[i].frame != 0)
			scan_frame(&job, &stack->at[i]);
		else
			scan_method(&job, &stack->at[i]);
	}
	rs_array_free(&job.live);
}
