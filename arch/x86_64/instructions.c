#include "arch/x86_64/instructions.h"

#include <string.h>

#include "base/cursor.h"
#include "base/util.h"

enum {
	REX_B = 1,
	REX_X = 2,
	REX_R = 4,
	REX_W = 8,
	ESCAPED = 0x100, /* times the number of the opcode's map */
	A_AND_D = 0x5,
	A_TO_D = 0xf,
	OF_STRINGS = 0xc3,
	OF_SYSCALL = 0x803,
};

struct encoding {
	struct rs_cursor in;
	bool cut;
	uint8_t rex;
	bool narrow;    /* 16 bits */
	bool repeated;  /* f3 */
	bool segmented; /* thread-local */
	bool vector;    /* VEX or EVEX */
	int third;      /* the further register of those */
	unsigned opcode;
	bool relative;
	unsigned digit; /* the field of `reg`, where it extends the opcode */
	struct rs_place reg, rm, immediate;
};

static uint64_t take(struct encoding *it, size_t size)
{
	uint64_t bits = 0;
	uint64_t sign = size ? UINT64_C(1) << (8 * size - 1) : 0;

	it->cut |= !rs_cursor_copy(&it->in, &bits, size);
	return (bits ^ sign) - sign;
}

static uint8_t take_byte(struct encoding *it)
{
	return (uint8_t)take(it, 1);
}

static bool among(unsigned opcode, unsigned first, unsigned last)
{
	return opcode >= first && opcode <= last;
}

static struct rs_place in_register(unsigned number)
{
	return (struct rs_place){ .kind = RS_IN_REGISTER, .base = (int)number };
}

static void read_vector_prefix(struct encoding *it, uint8_t kind)
{
	uint8_t first = take_byte(it);
	uint8_t second = kind == 0xc5 ? first & 0x7f : take_byte(it);

	if (kind == 0x62)
		take_byte(it);
	it->vector = true;
	it->rex = (uint8_t)((~first >> 5 & (kind == 0xc5 ? REX_R : 7)) | (second >> 4 & REX_W));
	it->repeated = (second & 3) == 2;
	it->third = ~second >> 3 & 15;
	it->opcode = (kind == 0xc5 ? 1U : first & 7U) * ESCAPED + take_byte(it);
}

static void read_opcode(struct encoding *it)
{
	static const uint8_t prefixes[] = { 0x26, 0x2e, 0x36, 0x3e, 0x64,
					    0x65, 0x66, 0xf0, 0xf2, 0xf3 };
	uint8_t byte;

	while (byte = take_byte(it), memchr(prefixes, byte, sizeof prefixes)) {
		it->narrow |= byte == 0x66;
		it->repeated |= byte == 0xf3;
		it->segmented |= byte == 0x64 || byte == 0x65;
	}
	if (byte == 0x67 && it->in.left > 0 && *it->in.at == 0xe8) /* a linker's padding */
		byte = take_byte(it);
	if (among(byte, 0x40, 0x4f)) {
		it->rex = byte;
		byte = take_byte(it);
	}
	it->opcode = byte;
	if (byte == 0x62 || byte == 0xc4 || byte == 0xc5) {
		read_vector_prefix(it, byte);
	} else if (byte == 0x0f) {
		byte = take_byte(it);
		it->opcode = byte == 0x38   ? 2U * ESCAPED + take_byte(it)
			     : byte == 0x3a ? 3U * ESCAPED + take_byte(it)
					    : 1U * ESCAPED + byte;
	}
}

static bool has_operands(unsigned op)
{
	if (op >= ESCAPED)
		return !among(op, 0x105, 0x10b) && op != 0x131 && op != 0x177 &&
		       !among(op, 0x180, 0x18f) && op != 0x1a2 && !among(op, 0x1c8, 0x1cf);
	return (op < 0x40 && op % 8 < 4) || op == 0x63 || op == 0x69 || op == 0x6b ||
	       among(op, 0x80, 0x8f) || op == 0xc0 || op == 0xc1 || op == 0xc6 || op == 0xc7 ||
	       among(op, 0xd0, 0xdf) || op == 0xf6 || op == 0xf7 || op >= 0xfe;
}

static void read_operands(struct encoding *it)
{
	uint8_t byte = take_byte(it);
	unsigned mode = byte >> 6;
	unsigned base = byte & 7;
	unsigned high = it->rex & REX_B ? 8 : 0;

	it->digit = byte >> 3 & 7;
	it->reg = in_register(it->digit + (it->rex & REX_R ? 8 : 0));
	it->rm = in_register(base + high);
	if (mode == 3)
		return;
	it->rm = (struct rs_place){ .kind = RS_IN_MEMORY, .index = RS_NO_REGISTER };
	it->relative = mode == 0 && base == 5;
	if (base == 4) {
		byte = take_byte(it);
		base = byte & 7;
		it->rm.scale = 1U << (byte >> 6);
		it->rm.index = (byte >> 3 & 7) + (it->rex & REX_X ? 8 : 0);
		if (it->rm.index == 4)
			it->rm.index = RS_NO_REGISTER;
	}
	bool absolute = mode == 0 && base == 5;

	it->rm.base = absolute ? RS_NO_REGISTER : (int)(base + high);
	it->rm.number = take(it, mode == 1 ? 1 : mode == 2 || absolute ? 4 : 0);
}

static size_t immediate_size(const struct encoding *it)
{
	unsigned op = it->opcode;
	size_t full = it->narrow && !(it->rex & REX_W) ? 2 : 4;

	if (op == 0xe8 || op == 0xe9 || among(op, 0x180, 0x18f))
		return 4;
	if (op >= ESCAPED)
		return op / ESCAPED == 3 || among(op, 0x170, 0x173) || op == 0x1a4 || op == 0x1ac ||
		       op == 0x1ba || op == 0x1c2 || among(op, 0x1c4, 0x1c6);
	if (among(op, 0xb8, 0xbf))
		return it->rex & REX_W ? 8 : full;
	if ((op < 0x40 && op % 8 == 5) || op == 0x68 || op == 0x69 || op == 0x81 || op == 0xa9 ||
	    op == 0xc7 || (op == 0xf7 && it->digit < 2))
		return full;
	return (op < 0x40 && op % 8 == 4) || op == 0x6a || op == 0x6b || among(op, 0x70, 0x80) ||
	       op == 0x83 || op == 0xa8 || among(op, 0xb0, 0xb7) || op == 0xc0 || op == 0xc1 ||
	       op == 0xc6 || op == 0xeb || (op == 0xf6 && it->digit < 2);
}

static bool does(struct rs_instruction *out, enum rs_action action, struct rs_place to,
		 struct rs_place from)
{
	out->action = action;
	out->to = to;
	out->from = from;
	return true;
}

static const struct rs_place nothing;

static bool clobbers(struct rs_instruction *out, struct rs_place to, uint32_t registers)
{
	out->clobbered = registers;
	return does(out, RS_DO_OTHER, to, nothing);
}

/* Without a REX, the byte registers 4 to 7 are the second bytes of 0 to 3. */
static bool is_second_byte(const struct encoding *it, struct rs_place place)
{
	return !it->rex && place.kind == RS_IN_REGISTER && place.base >= 4;
}

/* For an opcode whose lowest bit tells whether it works on more than a byte. */
static bool sized(const struct encoding *it, struct rs_instruction *out, enum rs_action action,
		  struct rs_place to, struct rs_place from)
{
	if (it->opcode % 2 == 0) {
		out->width = 1;
		if (is_second_byte(it, to))
			return clobbers(out,
					action == RS_DO_COMPARE
						? nothing
						: in_register((unsigned)to.base - 4),
					0);
		if (is_second_byte(it, from))
			from = nothing;
	}
	return does(out, action, to, from);
}

static const enum rs_action arithmetic[] = {
	RS_DO_ADD,  RS_DO_MASK,     RS_DO_OTHER, RS_DO_OTHER,
	RS_DO_MASK, RS_DO_SUBTRACT, RS_DO_OTHER, RS_DO_COMPARE
};

static bool interpret_group(const struct encoding *it, struct rs_instruction *out)
{
	const struct rs_place one = { .kind = RS_IN_CODE, .number = 1 };

	if (it->opcode == 0xf7 && it->digit == 4) {
		out->clobbered = A_AND_D;
		return does(out, RS_DO_MULTIPLY, in_register(0), it->rm);
	}
	if (it->opcode <= 0xf7)
		return it->digit >= 4 ? clobbers(out, nothing, A_AND_D)
				      : sized(it, out, it->digit < 2 ? RS_DO_COMPARE : RS_DO_OTHER,
					      it->rm, nothing);
	if (it->digit < 2)
		return sized(it, out, it->digit == 0 ? RS_DO_ADD : RS_DO_SUBTRACT, it->rm, one);
	out->width = 8;
	return it->opcode == 0xff && it->digit % 2 == 0 &&
	       does(out,
		    it->digit == 2   ? RS_DO_CALL
		    : it->digit == 4 ? RS_DO_JUMP
				     : RS_DO_PUSH,
		    nothing, it->rm);
}

__extension__ static bool interpret_plain(const struct encoding *it, struct rs_instruction *out)
{
	unsigned op = it->opcode;
	struct rs_place named = in_register(op % 8 + (it->rex & REX_B ? 8 : 0));

	switch (op) {
	case 0x00 ... 0x3f:
		if (op % 8 >= 4)
			return op % 8 < 6 &&
			       sized(it, out, arithmetic[op / 8], in_register(0), it->immediate);
		return op & 2 ? sized(it, out, arithmetic[op / 8], it->reg, it->rm)
			      : sized(it, out, arithmetic[op / 8], it->rm, it->reg);
	case 0x50 ... 0x57:
	case 0x68:
	case 0x6a:
		out->width = 8;
		return does(out, RS_DO_PUSH, nothing, op < 0x68 ? named : it->immediate);
	case 0x58 ... 0x5f:
		out->width = 8;
		return does(out, RS_DO_POP, named, nothing);
	case 0x63:
		out->width = 4;
		return does(out, RS_DO_MOVE, it->reg, it->rm);
	case 0x69:
	case 0x6b:
		return clobbers(out, it->reg, 0);
	case 0x70 ... 0x7f:
		return does(out, RS_DO_BRANCH, nothing, it->immediate);
	case 0x80 ... 0x83:
		return sized(it, out, arithmetic[it->digit], it->rm, it->immediate);
	case 0x84 ... 0x85:
		return sized(it, out, RS_DO_COMPARE, it->rm, it->reg);
	case 0x86 ... 0x87:
		return clobbers(out, it->rm, 1U << it->reg.base);
	case 0x88 ... 0x89:
		return sized(it, out, RS_DO_MOVE, it->rm, it->reg);
	case 0x8a ... 0x8b:
		return sized(it, out, RS_DO_MOVE, it->reg, it->rm);
	case 0x8d:
		return it->rm.kind == RS_IN_MEMORY && does(out, RS_DO_ADDRESS, it->reg, it->rm);
	case 0x90 ... 0x97:
		return named.base == 0 ? clobbers(out, nothing, 0) : clobbers(out, named, 1);
	case 0x98:
		out->width = 4;
		return does(out, RS_DO_MOVE, in_register(0), in_register(0));
	case 0x99:
		return clobbers(out, in_register(2), 0);
	case 0xa4 ... 0xa7:
	case 0xaa ... 0xaf:
		return clobbers(out, nothing, OF_STRINGS);
	case 0xa8 ... 0xa9:
		return clobbers(out, nothing, 0);
	case 0xb0 ... 0xb7:
		return clobbers(out, is_second_byte(it, named) ? in_register(op % 4) : named, 0);
	case 0xb8 ... 0xbf:
		return does(out, RS_DO_MOVE, named, it->immediate);
	case 0xc1: /* only a shift to the right tells by how much */
		return does(out, RS_DO_OTHER, it->rm, it->digit == 5 ? it->immediate : nothing);
	case 0xc0:
	case 0xd0 ... 0xd3:
		return sized(it, out, RS_DO_OTHER, it->rm, nothing);
	case 0xc3:
		return does(out, RS_DO_RETURN, nothing, nothing);
	case 0xc6 ... 0xc7:
		return sized(it, out, RS_DO_MOVE, it->rm, it->immediate);
	case 0xc9:
		return does(out, RS_DO_LEAVE, nothing, nothing);
	case 0xe8:
		return does(out, RS_DO_CALL, nothing, it->immediate);
	case 0xe9:
	case 0xeb:
		return does(out, RS_DO_JUMP, nothing, it->immediate);
	case 0xf6 ... 0xf7:
	case 0xfe ... 0xff:
		return interpret_group(it, out);
	default:
		return false;
	}
}

__extension__ static bool interpret_escaped(const struct encoding *it, struct rs_instruction *out)
{
	struct rs_place memory = it->rm.kind == RS_IN_MEMORY ? it->rm : nothing;

	switch (it->opcode) {
	case 0x100 ... 0x104:
	case 0x106 ... 0x10b:
	case 0x1b9:
	case 0x1ff:
		return false;
	case 0x105:
		return clobbers(out, nothing, OF_SYSCALL);
	case 0x111:
	case 0x113:
	case 0x117:
	case 0x129:
	case 0x17f:
	case 0x1d6: /* stores of vectors */
		out->width =
			it->opcode == 0x1d6 || it->opcode == 0x113 || it->opcode == 0x117 ? 8 : 16;
		return clobbers(out, memory, 0);
	case 0x131:
	case 0x1a2:
	case 0x1c7:
		return clobbers(out, it->rm, A_TO_D);
	case 0x17e:
		return clobbers(out, it->repeated ? nothing : it->rm, 0);
	case 0x180 ... 0x18f:
		return does(out, RS_DO_BRANCH, nothing, it->immediate);
	case 0x190 ... 0x19f:
		out->width = 1;
		return clobbers(out, it->rm, 0);
	case 0x1a4 ... 0x1a5:
	case 0x1ab ... 0x1ad:
	case 0x1b3:
	case 0x1ba ... 0x1bb:
	case 0x314 ... 0x317:
		return clobbers(out, it->rm, 0);
	case 0x1af:
		return does(out, RS_DO_MULTIPLY, it->reg, it->rm);
	case 0x1b0 ... 0x1b1:
	case 0x1c0 ... 0x1c1:
		return clobbers(out, it->rm, 1U | 1U << it->reg.base);
	case 0x1b6 ... 0x1b7:
	case 0x1be ... 0x1bf:
		out->width = 1 + it->opcode % 2;
		return does(out, RS_DO_MOVE, it->reg,
			    out->width == 1 && is_second_byte(it, it->rm) ? nothing : it->rm);
	case 0x1c8 ... 0x1cf:
		return clobbers(out, in_register(it->opcode % 8 + (it->rex & REX_B ? 8 : 0)), 0);
	case 0x12c ... 0x12d:
	case 0x140 ... 0x150:
	case 0x1b8:
	case 0x1bc ... 0x1bd:
	case 0x1c5:
	case 0x1d7:
	case 0x3f0:
		return clobbers(out, it->reg, 0);
	case 0x2f0 ... 0x2f7:
		return clobbers(out, it->reg, it->vector ? 1U << it->third : 0);
	default: /* a hint, or one that changes only vectors */
		return clobbers(out, nothing, 0);
	}
}

bool rs_instruction_decode(const uint8_t *code, size_t size, uint64_t address,
			   struct rs_instruction *instruction)
{
	struct encoding it = { .in = rs_cursor_over(code, rs_min(size, RS_LONGEST_INSTRUCTION)) };

	read_opcode(&it);
	if (has_operands(it.opcode))
		read_operands(&it);
	it.immediate =
		(struct rs_place){ .kind = RS_IN_CODE, .number = take(&it, immediate_size(&it)) };
	*instruction = (struct rs_instruction){ .length = (size_t)(it.in.at - code),
						.width = it.rex & REX_W ? 8
							 : it.narrow    ? 2
									: 4 };
	if (it.relative)
		it.rm.number += address + instruction->length;
	if (it.segmented && it.rm.kind == RS_IN_MEMORY)
		it.rm = nothing;
	if (it.cut ||
	    !(it.opcode < ESCAPED ? interpret_plain : interpret_escaped)(&it, instruction))
		return false;
	if (instruction->action >= RS_DO_CALL && instruction->from.kind == RS_IN_CODE)
		instruction->from.number += address + instruction->length;
	return true;
}
