#include "arch/x86_64/probing.h"

#include <string.h>

#include "arch/x86_64/abi.h"

__asm__(".pushsection .text\n"
	".globl rs_specimen_emulated, rs_specimen_stepped\n"
	".hidden rs_specimen_emulated, rs_specimen_stepped\n"
	"rs_specimen_emulated: endbr64; push %rbx; pop %rbx; ret\n"
	"rs_specimen_stepped: endbr64; mov %rdi, %rax; ret\n"
	".popsection");

/* As instructions number them. */
enum {
	AX,
	CX,
	DX,
	BX,
	SP,
	BP,
	SI,
	DI,
	R12 = 12,
	R13,
	R14,
	R15,
	REGISTERS,
	NONE = REGISTERS
};

enum {
	MOST_PREFIXES = 8,
	MOST_READ = MOST_PREFIXES + 4, /* of one instruction */
	REX_B = 1,
	REX_R = 4,
	REX_W = 8,
	COMPARE = 7 /* among the eight arithmetic operations */
};

#define AT(name) offsetof(struct user_regs_struct, name)
static const uint8_t saved_at[REGISTERS] = { AT(rax), AT(rcx), AT(rdx), AT(rbx), AT(rsp), AT(rbp),
					     AT(rsi), AT(rdi), AT(r8),  AT(r9),  AT(r10), AT(r11),
					     AT(r12), AT(r13), AT(r14), AT(r15) };
static const uint8_t home_of[RS_CALL_VALUES] = { DI, SI, DX, AX, BX, BP, R12, R13, R14, R15 };

struct instruction {
	size_t length; /* 0 unless it is known to do no more than this says */
	bool idle;
	unsigned written; /* a register, or NONE */
	unsigned copied;  /* likewise: what that gets, whole */
};

struct operands {
	unsigned digit; /* the middle field, where it extends the opcode */
	unsigned reg;
	unsigned other; /* NONE if it is memory */
	size_t length;
};

static struct operands read_operands(const uint8_t *code, unsigned rex)
{
	unsigned mode = code[0] >> 6;
	unsigned base = code[0] & 7;
	unsigned digit = code[0] >> 3 & 7;
	struct operands operands = { digit, digit | (rex & REX_R ? 8 : 0), NONE, 1 };

	if (mode == 3) {
		operands.other = base | (rex & REX_B ? 8 : 0);
		return operands;
	}
	if (base == SP)
		base = code[operands.length++] & 7;
	operands.length += mode == 1 ? 1 : mode == 2 || base == BP ? 4 : 0;
	return operands;
}

static struct instruction writes(unsigned written, size_t length)
{
	return (struct instruction){ length, false, written, NONE };
}

static struct instruction writes_other(struct operands operands, size_t length)
{
	return writes(operands.other, operands.other == NONE ? 0 : length);
}

static struct instruction decode_arithmetic(unsigned opcode, struct operands operands)
{
	unsigned form = opcode & 7;
	size_t length = form == 5 ? 5 : form == 4 ? 2 : 1 + operands.length;

	if (opcode >> 3 == COMPARE)
		return writes(NONE, length);
	if (form == 1)
		return writes_other(operands, length);
	return writes(form == 5 ? AX : operands.reg, form & 1 ? length : 0);
}

/* From the opcode on. Most of those with operands of one byte are left out. */
static struct instruction decode_plain(const uint8_t *code, unsigned rex)
{
	unsigned opcode = code[0];
	struct operands operands = read_operands(code + 1 + (opcode == 0x0f), rex);
	size_t length = 1 + operands.length;
	struct instruction move;

	if (opcode < 0x40 && (opcode & 7) < 6)
		return decode_arithmetic(opcode, operands);
	if ((opcode & 0xf8) == 0xb8)
		return writes((opcode & 7) | (rex & REX_B ? 8 : 0), rex & REX_W ? 9 : 5);
	switch (opcode) {
	case 0x0f: /* movzx, movsx */
		return writes(operands.reg, (code[1] & 0xf6) == 0xb6 ? length + 1 : 0);
	case 0x63: /* movsxd */
	case 0x8d: /* lea */
		return writes(operands.reg, length);
	case 0x80:
		return writes(NONE, (length + 1) * (operands.digit == COMPARE));
	case 0x81:
	case 0x83:
		length += opcode == 0x81 ? 4 : 1;
		return operands.digit == COMPARE ? writes(NONE, length)
						 : writes_other(operands, length);
	case 0x84: /* test */
	case 0x85:
		return writes(NONE, length);
	case 0xa8:
		return writes(NONE, 2);
	case 0xa9:
		return writes(NONE, 5);
	case 0xf6:
	case 0xf7:
		length += opcode == 0xf6 ? 1 : 4;
		return writes(NONE, operands.digit == 0 ? length : 0);
	case 0xc1: /* shifts */
	case 0xd1:
		return writes_other(operands, length + (opcode == 0xc1));
	case 0x89:
		move = writes_other(operands, length);
		move.copied = rex & REX_W ? operands.reg : NONE;
		return move;
	case 0x8b:
		move = writes(operands.reg, length);
		move.copied = rex & REX_W ? operands.other : NONE;
		return move;
	default:
		return writes(NONE, 0);
	}
}

static struct instruction decode(const uint8_t *code)
{
	size_t at = 0;

	if (memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0) /* endbr64 */
		return (struct instruction){ 4, true, NONE, NONE };
	while (at < MOST_PREFIXES && (code[at] == 0x66 || code[at] == 0x2e))
		at++;
	if (code[at] == 0x90)
		return (struct instruction){ at + 1, true, NONE, NONE };
	if (code[at] == 0x0f && code[at + 1] == 0x1f)
		return (struct instruction){ at + 2 + read_operands(code + at + 2, 0).length, true,
					     NONE, NONE };
	at = code[0] == 0x64; /* of thread-local data */
	unsigned rex = (code[at] & 0xf0) == 0x40 ? code[at++] : 0;
	struct instruction instruction = decode_plain(code + at, rex);

	instruction.length += instruction.length ? at : 0;
	return instruction;
}

/* Pushes, and relative jumps and calls. */
static bool is_emulated(const uint8_t *code)
{
	return (code[code[0] == 0x41] & 0xf8) == 0x50 || (code[0] & 0xf0) == 0x70 ||
	       (code[0] == 0x0f && (code[1] & 0xf0) == 0x80) || code[0] == 0xe8 ||
	       code[0] == 0xe9 || code[0] == 0xeb;
}

/* From its opcode on; 0 if it is no call. */
static size_t call_length(const uint8_t *code)
{
	struct operands operands = read_operands(code + 1, 0);

	return code[0] == 0xe8                          ? 5
	       : code[0] == 0xff && operands.digit == 2 ? 1 + operands.length
							: 0;
}

/* The kernel adjusts the return address of a probed call on the ordinary stack alone. */
static bool is_call(const uint8_t *code)
{
	size_t at = 0;

	while (at < MOST_PREFIXES && (code[at] == 0x67 || code[at] == 0xf2 || code[at] == 0x3e ||
				      (code[at] & 0xf0) == 0x40))
		at++;
	return call_length(code + at) != 0;
}

/* `holds` has, for each register, the one whose first value is in it. */
static bool locate(const uint8_t holds[REGISTERS], unsigned needed, struct rs_landing *landing)
{
	for (unsigned value = 0; value < RS_CALL_VALUES; value++) {
		const uint8_t *holder = memchr(holds, home_of[value], REGISTERS);

		if (holder)
			landing->at[value] = saved_at[holder - holds];
		else if (needed & 1U << value)
			return false;
	}
	return true;
}

bool rs_landing_find(const uint8_t code[RS_LANDING_BYTES], unsigned needed, bool shadow_stack,
		     struct rs_landing *landing)
{
	uint8_t holds[REGISTERS];
	bool found = false;

	for (unsigned i = 0; i < REGISTERS; i++)
		holds[i] = (uint8_t)i;
	for (size_t at = 0; at + MOST_READ <= RS_LANDING_BYTES;) {
		struct instruction next = decode(code + at);
		struct rs_landing here = { (uint8_t)at, !is_emulated(code + at), { 0 } };

		if (!locate(holds, needed, &here) || (shadow_stack && is_call(code + at)))
			break;
		if (!next.idle && (!found || !here.stepped)) {
			*landing = here;
			found = true;
		}
		if (next.length == 0 || next.written == SP)
			break;
		if (next.written != NONE)
			holds[next.written] = next.copied == NONE ? NONE : holds[next.copied];
		at += next.length;
	}
	return found;
}

bool rs_follows_call(const uint8_t before[RS_CALL_BYTES])
{
	for (size_t length = 2; length <= RS_CALL_BYTES; length++) {
		uint8_t call[RS_CALL_BYTES + 1] = { 0 };

		memcpy(call, before + RS_CALL_BYTES - length, length);
		if (call_length(call) == length)
			return true;
	}
	return false;
}

struct rs_context rs_context_of_entry(uint64_t pc, uint64_t sp, const uint64_t kept[RS_KEPT_COUNT])
{
	struct rs_context context = {
		.groups = RS_GROUP_CONTROL | RS_GROUP_INTEGER,
		.general = { .rip = pc, .rsp = sp, .cs = RS_USER_CS, .orig_rax = UINT64_MAX }
	};

	for (size_t i = 0; i < RS_KEPT_COUNT; i++)
		memcpy((char *)&context.general + saved_at[home_of[RS_FIRST_KEPT + i]], &kept[i],
		       sizeof *kept);
	return context;
}
