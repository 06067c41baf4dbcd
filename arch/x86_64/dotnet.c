#include "arch/x86_64/dotnet.h"

#include "arch/x86_64/abi.h"

enum {
	LONGEST_EPILOG = 48,
	UNWIND_CHAINED = 0x20,
};

enum operation {
	PUSH = 0,
	ALLOCATE_LARGE = 1,
	ALLOCATE_SMALL = 2,
	SET_FRAME = 3,
	SAVE = 4,
	SAVE_FAR = 5,
	SAVE_VECTOR = 8,
	SAVE_VECTOR_FAR = 9,
	SET_FRAME_LARGE = 11, /* CoreCLR's own */
};

/* The prolog's instructions, the last first. An operand takes the next one or two slots. */
struct unwind_info {
	uint8_t version_and_flags;
	uint8_t prolog_size;
	uint8_t count;
	uint8_t frame; /* the register, and above that its offset from SP in units of 16 */
	uint16_t slots[UINT8_MAX + 2];
};

static void restore(const struct rs_clr_function *code, struct rs_activation *frame,
		    unsigned number, uint64_t address)
{
	int index = rs_saved_index(number);
	uint64_t value = 0;

	if (index >= 0) {
		bool known = code->copy(code->source, address, &value, sizeof value);

		frame->registers[index] = (struct rs_saved){ known, value, address };
	}
}

static void pop(const struct rs_clr_function *code, struct rs_activation *frame, unsigned number)
{
	restore(code, frame, number, frame->sp);
	frame->sp += RS_WORD;
}

static bool set_sp(struct rs_activation *frame, unsigned base, uint64_t below)
{
	int index = rs_saved_index(base);

	if (index < 0 || !frame->registers[index].known)
		return false;
	frame->sp = frame->registers[index].value - below;
	return true;
}

static unsigned operand_slots(unsigned operation, unsigned detail)
{
	switch (operation) {
	case ALLOCATE_LARGE:
		return detail == 0 ? 1 : 2;
	case SAVE:
	case SAVE_VECTOR:
		return 1;
	case SAVE_FAR:
	case SAVE_VECTOR_FAR:
	case SET_FRAME_LARGE:
		return 2;
	default:
		return 0;
	}
}

static bool undo(const struct rs_clr_function *code, const struct unwind_info *info,
		 const uint16_t *slot, struct rs_activation *frame)
{
	unsigned operation = (slot[0] >> 8) % 16U;
	unsigned detail = slot[0] >> 12;
	uint64_t far = slot[1] | (uint64_t)slot[2] << 16;

	switch (operation) {
	case PUSH:
		pop(code, frame, detail);
		return true;
	case ALLOCATE_LARGE:
		frame->sp += detail == 0 ? slot[1] * RS_WORD : far;
		return true;
	case ALLOCATE_SMALL:
		frame->sp += (detail + 1) * RS_WORD;
		return true;
	case SET_FRAME:
		return set_sp(frame, info->frame % 16U, info->frame / 16U * UINT64_C(16));
	case SET_FRAME_LARGE:
		return set_sp(frame, info->frame % 16U, far * 16);
	case SAVE:
	case SAVE_FAR:
		/* These count from the SP after the prolog. None precedes an allocation. */
		restore(code, frame, detail,
			frame->sp + (operation == SAVE ? slot[1] * RS_WORD : far));
		return true;
	default:
		return operation == SAVE_VECTOR || operation == SAVE_VECTOR_FAR;
	}
}

/* As far as it has run. */
static bool undo_prolog(const struct rs_clr_function *code, struct rs_activation *frame)
{
	const size_t head = offsetof(struct unwind_info, slots);
	uint64_t offset = frame->pc - code->range.start;
	struct unwind_info info = { 0 };

	if (!code->copy(code->source, code->unwind_info, &info, head) ||
	    info.version_and_flags % 8 != 1 || (info.version_and_flags & UNWIND_CHAINED) ||
	    !code->copy(code->source, code->unwind_info + head, info.slots,
			info.count * sizeof *info.slots))
		return false;
	for (unsigned i = 0; i < info.count;
	     i += 1 + operand_slots((info.slots[i] >> 8) % 16U, info.slots[i] >> 12))
		if (info.slots[i] % 256U <= offset && !undo(code, &info, &info.slots[i], frame))
			return false;
	return true;
}

static bool take(struct rs_cursor *text, const char *bytes)
{
	size_t length = strlen(bytes);

	return text->left >= length && memcmp(text->at, bytes, length) == 0 &&
	       rs_cursor_skip(text, length);
}

/* An instruction with a short and a long form of its signed operand. */
static bool take_either(struct rs_cursor *text, const char *with_8, const char *with_32,
			uint64_t *operand)
{
	int8_t small;
	int32_t large;

	if (take(text, with_8) && rs_cursor_copy(text, &small, sizeof small))
		*operand = (uint64_t)(int64_t)small;
	else if (take(text, with_32) && rs_cursor_copy(text, &large, sizeof large))
		*operand = (uint64_t)(int64_t)large;
	else
		return false;
	return true;
}

static bool take_pop(struct rs_cursor *text, unsigned *number)
{
	size_t prefix = text->left > 0 && text->at[0] == 0x41;

	if (text->left <= prefix || text->at[prefix] >> 3 != 0x58 >> 3)
		return false;
	*number = text->at[prefix] % 8U + 8 * (unsigned)prefix;
	return rs_cursor_skip(text, prefix + 1);
}

/* A return or a tail call. An indirect one has a REX.W prefix, which that of a switch lacks. */
static bool leaves(struct rs_cursor text, uint64_t end, const struct rs_clr_function *code)
{
	uint64_t distance;

	if (take(&text, "\xc3") || take(&text, "\xf3\xc3") || take(&text, "\xff\x25"))
		return true;
	if (text.left >= 3 && text.at[0] >> 3 == 0x48 >> 3)
		return text.at[1] == 0xff && (text.at[2] >> 3) % 8 == 4;
	if (!take_either(&text, "\xeb", "\xe9", &distance))
		return false;
	uint64_t target = end - text.left + distance;

	return !rs_range_holds(code->range, target) || target == code->method_start;
}

/* No code describes an epilog. But it has one form, so we run what is left of it. */
static bool finish_epilog(const struct rs_clr_function *code, struct rs_activation *frame)
{
	uint8_t bytes[LONGEST_EPILOG];
	uint64_t end = rs_min(frame->pc + sizeof bytes, code->range.end);
	struct rs_cursor text = rs_cursor_over(bytes, end - frame->pc);
	struct rs_activation after = *frame;
	uint64_t operand;
	unsigned number;

	if (!code->copy(code->source, frame->pc, bytes, text.left))
		return false;
	for (;;) {
		if (take_either(&text, "\x48\x83\xc4", "\x48\x81\xc4", &operand)) /* add to rsp */
			after.sp += operand;
		else if (take_either(&text, "\x48\x8d\x65", "\x48\x8d\xa5", &operand)) /* lea */
			*code->faults += !set_sp(&after, RS_FRAME_REGISTER, -operand);
		else if (take_pop(&text, &number))
			pop(code, &after, number);
		else
			break;
	}
	if (!leaves(text, end, code))
		return false;
	*frame = after;
	return true;
}

bool rs_clr_pop_frame(const struct rs_clr_function *code, struct rs_activation *frame)
{
	return (frame->interrupted && finish_epilog(code, frame)) || undo_prolog(code, frame);
}

/* Of an indirect call, from its ModRM byte and the next. */
static size_t call_length(uint8_t modrm, uint8_t sib)
{
	unsigned mode = modrm >> 6;
	bool has_sib = mode != 3 && modrm % 8 == 4;
	bool no_base = mode == 0 && (has_sib ? sib : modrm) % 8 == 5;

	return 2U + has_sib + (mode == 1 ? 1U : mode == 2 || no_base ? 4U : 0U);
}

bool rs_ends_with_call(const uint8_t code[RS_LONGEST_CALL])
{
	uint8_t bytes[RS_LONGEST_CALL + 1] = { 0 };

	memcpy(bytes, code, RS_LONGEST_CALL);
	for (size_t length = 2; length <= RS_LONGEST_CALL; length++) {
		const uint8_t *call = bytes + RS_LONGEST_CALL - length;

		if (call[0] == 0xe8 ? length == 5
				    : call[0] == 0xff && (call[1] >> 3) % 8 == 2 &&
					      call_length(call[1], call[2]) == length)
			return true;
	}
	return false;
}
