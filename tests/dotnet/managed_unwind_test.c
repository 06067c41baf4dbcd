/* Wherever a method is interrupted, unwinding gives the same caller. */
#include <string.h>

#include "arch/arch.h"
#include "libclr/unwind.h"
#include "tests/support/test.h"

enum {
	CODE = 0x10000,
	INFO = CODE + 0x100,
	RETURN_AT = CODE + 0xf08,
	RBX = 0,
	RBP = 1,
	R12 = 2
};

/* An instruction, and the state before it: how far SP lies below the return address, how many of
 * rbp, r12 and rbx are on the stack, and whether rbp is the frame's. */
struct instruction {
	const char *bytes;
	size_t length;
	uint64_t depth;
	size_t pushed;
	bool framed;
};

#define BYTES(text) (text), sizeof(text) - 1

static const struct instruction instructions[] = {
	{ BYTES("\x55"), 0, 0, false },                               /* push rbp */
	{ BYTES("\x41\x54"), 8, 1, false },                           /* push r12 */
	{ BYTES("\x53"), 16, 2, false },                              /* push rbx */
	{ BYTES("\x48\x81\xec\x00\x01\x00\x00"), 24, 3, false },      /* sub rsp, 256 */
	{ BYTES("\x48\x8d\xac\x24\x10\x01\x00\x00"), 280, 3, false }, /* lea rbp, [rsp + 272] */
	{ BYTES("\x48\x29\xc4"), 280, 3, true },                      /* sub rsp, rax */
	{ BYTES("\xff\xe0"), 400, 3, true },                          /* a switch */
	{ BYTES("\xeb\xfc"), 400, 3, true },                          /* a loop */
	{ BYTES("\x48\x83\xc4\x20"), 400, 3, true },                  /* add rsp, 32: no epilog */
	{ BYTES("\x90"), 368, 3, true },
	{ BYTES("\x48\x8d\x65\xf0"), 368, 3, true }, /* lea rsp, [rbp - 16] */
	{ BYTES("\x5b"), 24, 3, true },
	{ BYTES("\x41\x5c"), 16, 2, true },
	{ BYTES("\x5d"), 8, 1, true },
	{ BYTES("\xc3"), 0, 0, false },
	{ BYTES("\x48\x81\xc4\x00\x01\x00\x00"), 280, 3, true }, /* add rsp, 256 */
	{ BYTES("\x5b"), 24, 3, true },
	{ BYTES("\x41\x5c"), 16, 2, true },
	{ BYTES("\x5d"), 8, 1, true },
	{ BYTES("\x48\xff\xe0"), 0, 0, false }, /* tail calls */
	{ BYTES("\xe9\x00\x10\x00\x00"), 0, 0, false },
	{ BYTES("\xff\x25\x00\x10\x00\x00"), 0, 0, false },
};

static const uint8_t unwind_info[] = {
	1,  19,   8,  0xf5,       /* rbp is the frame register */
	19, 0x0b, 17, 0,    0, 0, /* at SP plus 17 times 16 */
	11, 0x01, 32, 0,          /* 32 words are allocated */
	4,  0x30, 3,  0xc0, 1, 0x50,
};

static void check(struct rs_clr *clr, const struct rs_clr_code *code, uint64_t pc,
		  const struct instruction *at)
{
	static const size_t order[] = { RBP, R12, RBX };
	struct rs_activation frame = { .pc = pc, .sp = RETURN_AT - at->depth, .interrupted = true };

	for (size_t i = 0; i < RS_COUNT(order); i++)
		frame.registers[order[i]] =
			(struct rs_saved){ .known = true, .value = i < at->pushed ? 0 : i + 1 };
	if (at->framed)
		frame.registers[RBP].value = RETURN_AT - RS_WORD;
	assert_true(rs_clr_unwind(clr, code, &frame));
	assert_int_equal(frame.pc, 0x1234);
	assert_int_equal(frame.sp, RETURN_AT + RS_WORD);
	for (size_t i = 0; i < RS_COUNT(order); i++) {
		assert_int_equal(frame.registers[order[i]].value, i + 1);
		assert_int_equal(frame.registers[order[i]].saved_at,
				 i < at->pushed ? RETURN_AT - (i + 1) * RS_WORD : 0);
	}
}

static void free_runtime(void *object)
{
	struct rs_clr *clr = object;

	rs_ranges_free(&clr->consulted);
	rs_image_free(clr->subject->image);
}

static struct rs_clr *runtime_over(const uint8_t *page)
{
	struct rs_clr *clr = allocate(sizeof *clr);

	clr->subject = allocate(sizeof *clr->subject);
	clr->subject->image = allocate(sizeof *clr->subject->image);
	assert_true(
		rs_memory_add(&clr->subject->image->memory,
			      (struct rs_extent){ { CODE, CODE + RS_PAGE }, RS_PRESENT, page }));
	return defer(free_runtime, clr);
}

static void every_instruction_leads_to_the_caller(void **state)
{
	static const uint64_t stack[] = { 3, 2, 1, 0x1234 };
	uint8_t *page = allocate(RS_PAGE);
	struct rs_clr *clr = runtime_over(page);
	struct rs_clr_code code = { .start = CODE,
				    .function = { CODE, CODE },
				    .unwind_info = INFO };
	uint64_t pc = CODE;

	(void)state;
	memcpy(page + (INFO - CODE), unwind_info, sizeof unwind_info);
	memcpy(page + (RETURN_AT - CODE) - 3 * RS_WORD, stack, sizeof stack);
	for (size_t i = 0; i < RS_COUNT(instructions);
	     code.function.end += instructions[i++].length)
		memcpy(page + (code.function.end - CODE), instructions[i].bytes,
		       instructions[i].length);
	for (size_t i = 0; i < RS_COUNT(instructions); pc += instructions[i++].length)
		check(clr, &code, pc, &instructions[i]);
}

static void calls_are_told_from_other_instructions(void **state)
{
	static const struct {
		const char *bytes;
		size_t length;
		bool call;
	} cases[] = {
		{ BYTES("\xe8\x01\x02\x03\x04"), true },
		{ BYTES("\xff\xd0"), true },
		{ BYTES("\x41\xff\x13"), true },
		{ BYTES("\xff\x50\x18"), true },
		{ BYTES("\x41\xff\x54\x24\x18"), true },
		{ BYTES("\xff\x15\x01\x02\x03\x04"), true },
		{ BYTES("\xff\x90\x01\x02\x03\x04"), true },
		{ BYTES("\xff\x94\x24\x01\x02\x03\x04"), true },
		{ BYTES("\xff\xe0"), false },
		{ BYTES("\xff\xd0\xc3"), false },
		{ BYTES("\xe9\x01\x02\x03\x04"), false },
		{ BYTES("\xcc"), false },
	};
	uint8_t *page = allocate(RS_PAGE);
	struct rs_clr *clr = runtime_over(page);

	(void)state;
	for (size_t i = 0; i < RS_COUNT(cases); i++) {
		size_t end = 16 * (i + 1);

		memcpy(page + end - cases[i].length, cases[i].bytes, cases[i].length);
		assert_int_equal(rs_clr_follows_call(clr, CODE + end), cases[i].call);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(every_instruction_leads_to_the_caller),
		live_test(calls_are_told_from_other_instructions),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
