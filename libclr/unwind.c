#include "libclr/unwind.h"

struct rs_saved rs_clr_load(struct rs_clr *clr, uint64_t address)
{
	struct rs_saved saved = { .saved_at = address };

	saved.known = rs_clr_copy(clr, address, &saved.value, sizeof saved.value);
	return saved;
}

static bool copy(void *clr, uint64_t address, void *into, size_t length)
{
	return rs_clr_copy(clr, address, into, length);
}

static void take_return_address(struct rs_clr *clr, struct rs_activation *frame)
{
	frame->pc = rs_clr_word(clr, frame->sp);
	frame->sp += RS_WORD;
	frame->interrupted = false;
}

bool rs_clr_unwind(struct rs_clr *clr, const struct rs_clr_code *code, struct rs_activation *frame)
{
	const struct rs_clr_function function = { code->function, code->start, code->unwind_info,
						  copy,           clr,         &clr->faults };
	struct rs_activation caller = *frame;
	uint64_t faults = clr->faults;

	if (!rs_range_holds(code->function, frame->pc) || !rs_clr_pop_frame(&function, &caller))
		return false;
	take_return_address(clr, &caller);
	if (clr->faults != faults || caller.sp <= frame->sp)
		return false;
	*frame = caller;
	return true;
}

bool rs_clr_leave_stub(struct rs_clr *clr, struct rs_activation *frame)
{
	struct rs_activation caller = *frame;
	struct rs_clr_code code;

	if (!frame->interrupted || rs_modules_find(clr->subject->modules, frame->pc))
		return false;
	take_return_address(clr, &caller);
	if (caller.sp % RS_CALL_ALIGNMENT != 0 || !rs_clr_find_code(clr, caller.pc, &code) ||
	    !rs_clr_follows_call(clr, caller.pc))
		return false;
	*frame = caller;
	return true;
}

bool rs_clr_follows_call(struct rs_clr *clr, uint64_t address)
{
	uint8_t code[RS_LONGEST_CALL];

	return rs_clr_copy(clr, address - sizeof code, code, sizeof code) &&
	       rs_ends_with_call(code);
}
