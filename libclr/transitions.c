#include "libclr/transitions.h"

#include "arch/arch.h"
#include "libclr/formats/gcinfo.h"

enum {
	/* In a SoftwareExceptionFrame, before its CONTEXT: where each register was saved. */
	REGISTER_POINTERS_AT = 152,
};

static bool is_kind(const struct rs_clr *clr, uint64_t kind, enum rs_clr_global first,
		    enum rs_clr_global last)
{
	for (enum rs_clr_global global = first; global <= last; global++)
		if (kind == rs_clr_global(clr, global))
			return true;
	return false;
}

uint64_t rs_clr_transition_block(struct rs_clr *clr, uint64_t frame)
{
	return is_kind(clr, rs_clr_word(clr, frame), RS_CLR_CALLI_FRAME, RS_CLR_HELPER_FRAME)
		       ? rs_clr_get(clr, frame, RS_CLR_TRANSITION_BLOCK)
		       : 0;
}

/* The method itself has saved all other registers, and keeps no reference in them. */
static enum rs_clr_link follow_native_call(struct rs_clr *clr, uint64_t frame,
					   struct rs_activation *caller)
{
	caller->pc = rs_clr_get(clr, frame, RS_CLR_CALL_PC);
	if (caller->pc == 0) /* no call is under way */
		return RS_CLR_LINK_NONE;
	caller->sp = rs_clr_get(clr, frame, RS_CLR_CALL_SP);
	caller->registers[rs_saved_index(RS_FRAME_REGISTER)] =
		rs_clr_load(clr, frame + rs_clr_offset(clr, RS_CLR_CALL_FP));
	return RS_CLR_LINK_CALLER;
}

static void load_saved(struct rs_clr *clr, uint64_t saved, struct rs_activation *caller)
{
	for (unsigned i = 0; i < RS_CALLEE_SAVED; i++)
		caller->registers[i] =
			rs_clr_load(clr, saved + rs_clr_offset(clr, RS_CLR_FIRST_SAVED + i));
}

static void follow_call(struct rs_clr *clr, uint64_t block, struct rs_activation *caller)
{
	caller->pc = rs_clr_get(clr, block, RS_CLR_TRANSITION_PC);
	caller->sp = block + rs_clr_offset(clr, RS_CLR_TRANSITION_SIZE);
	load_saved(clr, block + rs_clr_offset(clr, RS_CLR_TRANSITION_SAVED), caller);
}

static void follow_context(struct rs_clr *clr, uint64_t context, struct rs_clr_step *caller)
{
	caller->context = context;
	caller->activation.pc = rs_clr_word(clr, rs_clr_context_slot(context, RS_INTEGERS));
	caller->activation.sp = rs_clr_word(clr, rs_clr_context_slot(context, RS_STACK_REGISTER));
	for (size_t i = 0; i < RS_CALLEE_SAVED; i++)
		caller->activation.registers[i] =
			rs_clr_load(clr, rs_clr_context_slot(context, rs_callee_saved[i]));
}

/* The collector updates registers where they were saved, and not their copies in the CONTEXT. */
static enum rs_clr_link follow_throw(struct rs_clr *clr, const struct rs_clr_stack *stack,
				     uint64_t frame, struct rs_clr_step *caller)
{
	follow_context(clr, frame + rs_clr_offset(clr, RS_CLR_THROW_CONTEXT), caller);
	for (size_t i = 0; i < RS_CALLEE_SAVED; i++) {
		uint64_t slot = rs_clr_word(clr, frame + REGISTER_POINTERS_AT +
							 rs_callee_saved[i] * RS_WORD);

		if (!rs_clr_on_stack(stack, slot) || slot >= caller->activation.sp)
			return RS_CLR_LINK_UNKNOWN;
		caller->activation.registers[i] = rs_clr_load(clr, slot);
	}
	return RS_CLR_LINK_CALLER;
}

/* The contract does not say where the value that is being returned lies. */
static void follow_hijack(struct rs_clr *clr, uint64_t frame, struct rs_clr_step *caller)
{
	uint64_t arguments = rs_clr_get(clr, frame, RS_CLR_HIJACK_ARGUMENTS);

	caller->activation.pc = rs_clr_get(clr, frame, RS_CLR_HIJACK_PC);
	caller->activation.sp = arguments + rs_clr_offset(clr, RS_CLR_HIJACK_SIZE);
	load_saved(clr, arguments + rs_clr_offset(clr, RS_CLR_HIJACK_SAVED), &caller->activation);
	caller->spilled = (struct rs_range){ arguments, caller->activation.sp };
	caller->doubt = RS_CLR_COLLECTING;
}

enum rs_clr_link rs_clr_follow_frame(struct rs_clr *clr, const struct rs_clr_stack *stack,
				     uint64_t frame, struct rs_clr_step *caller)
{
	uint64_t kind = rs_clr_word(clr, frame);
	uint64_t block = rs_clr_transition_block(clr, frame);

	*caller = (struct rs_clr_step){ 0 };
	if (kind == rs_clr_global(clr, RS_CLR_INLINED_CALL_FRAME))
		return follow_native_call(clr, frame, &caller->activation);
	if (kind == rs_clr_global(clr, RS_CLR_THROW_FRAME))
		return follow_throw(clr, stack, frame, caller);
	if (block != 0) {
		follow_call(clr, block, &caller->activation);
	} else if (kind == rs_clr_global(clr, RS_CLR_HIJACK_FRAME)) {
		follow_hijack(clr, frame, caller);
	} else if (kind == rs_clr_global(clr, RS_CLR_FAULT_FRAME)) {
		follow_context(clr, frame + rs_clr_offset(clr, RS_CLR_FAULT_CONTEXT), caller);
		caller->activation.interrupted = true;
		caller->options = RS_GC_ABORTED;
	} else if (is_kind(clr, kind, RS_CLR_RESUMABLE_FRAME, RS_CLR_REDIRECTED_FRAME)) {
		follow_context(clr, rs_clr_get(clr, frame, RS_CLR_RESUMABLE_CONTEXT), caller);
		caller->activation.interrupted = true;
		caller->options = RS_GC_ACTIVE;
	} else {
		return is_kind(clr, kind, RS_CLR_CLASS_INIT_FRAME, RS_CLR_FILTER_FRAME)
			       ? RS_CLR_LINK_NONE
			       : RS_CLR_LINK_UNKNOWN;
	}
	return RS_CLR_LINK_CALLER;
}
