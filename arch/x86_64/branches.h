/* The few instructions by which code is seen to call a function with a constant. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
	RS_BRANCH_BYTES = 11 /* the most that these functions read */
};

struct rs_branch {
	uint64_t address;
	bool indirect; /* the destination is the word at that address */
};

static inline uint32_t rs_code_operand(const uint8_t *code)
{
	uint32_t operand;

	memcpy(&operand, code, sizeof operand);
	return operand;
}

/* mov $value, %edx */
static inline bool rs_sets_third_argument(const uint8_t *code, uint32_t value)
{
	return code[0] == 0xba && rs_code_operand(code + 1) == value;
}

/* A call or jump that is relative to `address`, the place of `code`; perhaps after the endbr64 and
 * bnd with which an entry of a PLT begins. */
static inline bool rs_branch_decode(const uint8_t *code, uint64_t address, struct rs_branch *branch)
{
	size_t at = memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;

	at += code[at] == 0xf2;
	branch->indirect = code[at] == 0xff && (code[at + 1] == 0x15 || code[at + 1] == 0x25);
	if (!branch->indirect && code[at] != 0xe8 && code[at] != 0xe9)
		return false;
	at += branch->indirect ? 2 : 1;
	branch->address = address + at + sizeof(uint32_t) +
			  (uint64_t)(int64_t)(int32_t)rs_code_operand(code + at);
	return true;
}

enum {
	RS_OPERAND_BYTES = 9 /* that rs_operand_after() reads */
};

/* The address that an operand stands for, in each width that it may have; or 0. */
struct rs_operand {
	uint64_t narrow;
	uint64_t wide;
};

/* What follows `code[0]`, at `place`, if that ends an opcode which takes an address: of a move to a
 * register, a push, or an access that is absolute or relative to the next instruction. */
static inline struct rs_operand rs_operand_after(const uint8_t *code, uint64_t place)
{
	struct rs_operand operand = { .narrow = rs_code_operand(code + 1) };
	bool to_register = (code[0] & 0xf8) == 0xb8;

	if (to_register || (code[0] & 0xfc) == 0xa0)
		memcpy(&operand.wide, code + 1, sizeof operand.wide);
	if (code[0] == 0x25 || code[0] == 0x68 || to_register)
		return operand;
	operand.narrow = (code[0] & 0xc7) == 0x05
				 ? place + 5 + (uint64_t)(int64_t)(int32_t)operand.narrow
				 : 0;
	return operand;
}
