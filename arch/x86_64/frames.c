#include "arch/x86_64/frames.h"

#include <string.h>
#include <sys/ucontext.h>

#include "arch/x86_64/abi.h"

/* The words of struct rt_sigframe. */
enum {
	FLAGS = 1,
	LINK,
	STACK_START,
	STACK_FLAGS,
	STACK_SIZE,
	REGISTERS,
	VECTOR_STATE = REGISTERS + NGREG
};

enum {
	FRAME_SIZE = 440,
	MOST_PADDING = 128
};

_Static_assert(VECTOR_STATE + 1 == RS_SIGNAL_FRAME_WORDS, "the last word that we read");

bool rs_signal_frame_parse(const uint64_t words[RS_SIGNAL_FRAME_WORDS], uint64_t address,
			   struct rs_signal_frame *frame)
{
	*frame = (struct rs_signal_frame){
		.alternate_stack = { words[STACK_START], words[STACK_START] + words[STACK_SIZE] },
		.interrupted_sp = words[REGISTERS + REG_RSP],
		.interrupted_pc = words[REGISTERS + REG_RIP],
		.registers = { address + REGISTERS * RS_WORD,
			       address + (REGISTERS + REG_RIP) * RS_WORD },
	};
	/* get_sigframe puts the vector state just above, which also tells a frame from a copy. */
	return rs_signal_frame_may_follow(words[FLAGS]) && words[LINK] == 0 &&
	       (uint16_t)words[REGISTERS + REG_CSGSFS] == RS_USER_CS &&
	       words[VECTOR_STATE] - address - FRAME_SIZE < MOST_PADDING;
}

bool rs_is_fiber_exit(const uint8_t code[RS_FIBER_EXIT_BYTES])
{
	static const uint8_t endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa };
	/* __start_context: mov %rbx,%rsp; mov (%rsp),%rdi; test %rdi,%rdi */
	static const uint8_t start[] = {
		0x48, 0x89, 0xdc, 0x48, 0x8b, 0x3c, 0x24, 0x48, 0x85, 0xff
	};
	size_t skip = memcmp(code, endbr64, sizeof endbr64) == 0 ? sizeof endbr64 : 0;

	return memcmp(code + skip, start, sizeof start) == 0;
}

/* Where the operand of the instruction that begins with `start` lies in `code`, or 0. */
static size_t operand_of(const uint8_t code[RS_EXIT_CODE_BYTES], const char *start,
			 int32_t *operand)
{
	size_t length = strlen(start);
	const uint8_t *found = memmem(code, RS_EXIT_CODE_BYTES - sizeof *operand, start, length);

	if (!found)
		return 0;
	memcpy(operand, found + length, sizeof *operand);
	return (size_t)(found - code) + length;
}

/* Each is one call, of __run_exit_handlers(status, &list, flag, flag). The order in which the
 * arguments are loaded is the compiler's. */
uint64_t rs_exit_handlers_in(const uint8_t code[RS_EXIT_CODE_BYTES], uint64_t return_address)
{
	int32_t operand;
	/* mov $1 to ecx and edx, or xor of each with itself */
	bool flags =
		(operand_of(code, "\xb9\x01", &operand) &&
		 operand_of(code, "\xba\x01", &operand)) ||
		(operand_of(code, "\x31\xc9", &operand) && operand_of(code, "\x31\xd2", &operand));
	size_t at = operand_of(code, "\x48\x8d\x35", &operand); /* lea list(%rip), %rsi */

	if (!flags)
		return 0;
	if (at != 0)
		return return_address - RS_EXIT_CODE_BYTES + at + sizeof operand +
		       (uint64_t)operand;
	return operand_of(code, "\xbe", &operand) ? (uint64_t)operand : 0; /* mov $list, %esi */
}

bool rs_is_padded_call(const uint8_t code[RS_PADDED_CALL_BYTES])
{
	/* sub $8, %rsp or push %rax; call */
	return (memcmp(code, "\x48\x83\xec\x08", 4) == 0 || code[3] == 0x50) && code[4] == 0xe8;
}
