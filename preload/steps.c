/* No library serves here: libunwind and libgcc take locks, allocate, and are built for one C
 * library. The tables are the process's own, and trusted as its exceptions trust them. */
#include "preload/steps.h"

#include <dwarf.h>

#include "arch/arch.h"
#include "base/util.h"

enum {
	MOST_REMEMBERED = 8,
	OPERAND = 0x3f, /* the part of an instruction's first byte that may be one */
	FORMAT = 0x0f   /* of a pointer's encoding */
};

struct row {
	struct step step;
	uint8_t return_rule; /* STEP_UNKNOWN, STEP_OUTERMOST, or STEP_BY_SP for the usual place */
};

struct program {
	const uint8_t *at;
	uint64_t pc; /* that the row is about */
	uint64_t code_unit;
	int64_t data_unit;
	struct row row;
	struct row first;
	struct row remembered[MOST_REMEMBERED];
	size_t depth;
};

static uint64_t take_fixed(const uint8_t **at, unsigned size)
{
	uint64_t value = 0;

	for (unsigned i = 0; i < size; i++)
		value |= (uint64_t)(*at)[i] << 8 * i;
	*at += size;
	return value;
}

static int64_t take_number(const uint8_t **at, bool is_signed)
{
	uint64_t value = 0;
	unsigned shift = 0;
	uint8_t byte;

	do {
		byte = *(*at)++;
		value |= (uint64_t)(byte & 0x7f) << shift;
		shift += 7;
	} while (byte & 0x80 && shift < 64);
	return (int64_t)(is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift
								: value);
}

static uint64_t take_encoded(const uint8_t **at, uint8_t encoding)
{
	static const uint8_t sizes[] = { [DW_EH_PE_absptr] = 8,
					 [DW_EH_PE_udata2] = 2,
					 [DW_EH_PE_udata4] = 4,
					 [DW_EH_PE_udata8] = 8,
					 [DW_EH_PE_signed - 1] = 0 };
	unsigned size = sizes[encoding % DW_EH_PE_signed];

	return size ? take_fixed(at, size) : (uint64_t)take_number(at, false);
}

static void set_end(struct step *step, int64_t offset)
{
	step->end = (int32_t)offset;
	if (step->end != offset)
		step->kind = STEP_UNKNOWN;
}

static void set_base(struct step *step, int64_t number)
{
	step->kind = number == RS_CFI_SP   ? STEP_BY_SP
		     : number == RS_CFI_FP ? STEP_BY_FP
					   : STEP_UNKNOWN;
}

static void save(struct row *row, int64_t number, enum fp_place place, int64_t offset)
{
	if (number == RS_CFI_FP) {
		row->step.fp = (int16_t)offset;
		row->step.fp_place = (uint8_t)(row->step.fp == offset ? place : FP_LOST);
	} else if (number == RS_CFI_RETURN) {
		row->return_rule = place == FP_BY_END && offset == -(int64_t)RS_WORD ? STEP_BY_SP
										     : STEP_UNKNOWN;
	}
}

static void restore(struct program *program, int64_t number)
{
	if (number == RS_CFI_FP)
		save(&program->row, number, program->first.step.fp_place, program->first.step.fp);
	else if (number == RS_CFI_RETURN)
		program->row.return_rule = program->first.return_rule;
}

/* Takes an expression. True if it is the frame pointer plus `*offset`, and then `last` unless that
 * is 0: all that compilers write, for a frame that they realign. */
static bool take_expression(const uint8_t **at, uint8_t last, int64_t *offset)
{
	int64_t length = take_number(at, false);
	const uint8_t *in = *at;

	*at += length;
	*offset = 0;
	if (length < 2 || *in++ != DW_OP_breg0 + RS_CFI_FP)
		return false;
	*offset = take_number(&in, true);
	return last ? in + 1 == *at && *in == last : in == *at;
}

/* Those whose first operand is a register other than the frame's base. */
static bool run_register_rule(struct program *program, uint8_t code)
{
	const uint8_t **at = &program->at;
	struct row *row = &program->row;
	int64_t number = take_number(at, false);
	int64_t offset;

	switch (code) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		offset = take_number(at, code == DW_CFA_offset_extended_sf);
		save(row, number, FP_BY_END, offset * program->data_unit);
		return true;
	case DW_CFA_restore_extended:
		restore(program, number);
		return true;
	case DW_CFA_undefined:
		save(row, number, FP_LOST, 0);
		if (number == RS_CFI_RETURN)
			row->return_rule = STEP_OUTERMOST;
		return true;
	case DW_CFA_same_value:
		save(row, number, FP_UNCHANGED, 0);
		return true;
	case DW_CFA_register:
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		take_number(at, false);
		save(row, number, FP_LOST, 0);
		return true;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		if (take_expression(at, 0, &offset) && code == DW_CFA_expression)
			save(row, number, FP_BY_FP, offset);
		else
			save(row, number, FP_LOST, 0);
		return true;
	default:
		return false;
	}
}

static bool run_extended(struct program *program, uint8_t code)
{
	const uint8_t **at = &program->at;
	struct step *step = &program->row.step;
	int64_t offset;

	switch (code) {
	case DW_CFA_nop:
		return true;
	case DW_CFA_GNU_args_size:
		take_number(at, false);
		return true;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		program->pc +=
			take_fixed(at, 1U << (code - DW_CFA_advance_loc1)) * program->code_unit;
		return true;
	case DW_CFA_remember_state:
		if (program->depth == MOST_REMEMBERED)
			return false;
		program->remembered[program->depth++] = program->row;
		return true;
	case DW_CFA_restore_state:
		if (program->depth == 0)
			return false;
		program->row = program->remembered[--program->depth];
		return true;
	case DW_CFA_def_cfa:
		set_base(step, take_number(at, false));
		set_end(step, take_number(at, false));
		return true;
	case DW_CFA_def_cfa_sf:
		set_base(step, take_number(at, false));
		set_end(step, take_number(at, true) * program->data_unit);
		return true;
	case DW_CFA_def_cfa_register:
		set_base(step, take_number(at, false));
		return true;
	case DW_CFA_def_cfa_offset:
		set_end(step, take_number(at, false));
		return true;
	case DW_CFA_def_cfa_offset_sf:
		set_end(step, take_number(at, true) * program->data_unit);
		return true;
	case DW_CFA_def_cfa_expression:
		step->kind =
			take_expression(at, DW_OP_deref, &offset) ? STEP_REALIGNED : STEP_UNKNOWN;
		set_end(step, offset);
		return true;
	default:
		return run_register_rule(program, code);
	}
}

/* Up to the row of `pc`. */
static bool run(struct program *program, const uint8_t *end, uint64_t pc)
{
	while (program->at < end && program->pc <= pc) {
		uint8_t code = *program->at++;

		if ((code & ~OPERAND) == DW_CFA_advance_loc)
			program->pc += (code & OPERAND) * program->code_unit;
		else if ((code & ~OPERAND) == DW_CFA_offset)
			save(&program->row, code & OPERAND, FP_BY_END,
			     take_number(&program->at, false) * program->data_unit);
		else if ((code & ~OPERAND) == DW_CFA_restore)
			restore(program, code & OPERAND);
		else if (!run_extended(program, code))
			return false;
	}
	return true;
}

/* The record of the last function that begins at `pc` or before, which `*start` gets; or NULL. */
static const uint8_t *find_function(const uint8_t *index, uint64_t pc, uint64_t *start)
{
	const struct entry {
		int32_t start;
		int32_t record;
	} * entries;
	const uint8_t *at = index + 4;
	size_t low = 0;

	if (index[0] != 1 || index[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return NULL;
	take_encoded(&at, index[1]);
	size_t high = take_encoded(&at, index[2]);

	entries = (const void *)at;
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if ((uintptr_t)(index + entries[middle].start) <= pc)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == 0)
		return NULL;
	*start = (uintptr_t)(index + entries[low - 1].start);
	return index + entries[low - 1].record;
}

/* What a function's record shares with others. */
struct common {
	const uint8_t *end;
	uint8_t encoding;
	bool has_extras;
	bool is_signal;
};

/* Leaves the program at its first instruction. */
static bool read_common(const uint8_t *at, struct common *common, struct program *program)
{
	uint64_t length = take_fixed(&at, 4);

	common->end = at + length;
	at += 4;
	uint8_t version = *at++;
	const uint8_t *letter = at;

	while (*at++)
		;
	program->code_unit = (uint64_t)take_number(&at, false);
	program->data_unit = take_number(&at, true);
	if ((version != 1 && version != 3) || *at++ != RS_CFI_RETURN || (*letter && *letter != 'z'))
		return false;
	common->has_extras = *letter == 'z';
	int64_t extras = common->has_extras ? take_number(&at, false) : 0;

	program->at = at + extras;
	for (; *letter; letter++) {
		uint8_t encoding = *letter == 'R' || *letter == 'L' || *letter == 'P' ? *at++ : 0;

		if (*letter == 'R')
			common->encoding = encoding;
		else if (*letter == 'P')
			take_encoded(&at, encoding);
		common->is_signal |= *letter == 'S';
	}
	return true;
}

struct step step_at(const uint8_t *index, uint64_t pc)
{
	const struct step unknown = { .kind = STEP_UNKNOWN };
	struct program program = { 0 };
	struct common common = { 0 };
	const uint8_t *at = index ? find_function(index, pc, &program.pc) : NULL;
	uint64_t length = at ? take_fixed(&at, 4) : UINT32_MAX;

	if (length == UINT32_MAX)
		return unknown;
	const uint8_t *end = at + length;
	uint64_t back = take_fixed(&at, 4);

	if (!read_common(at - 4 - back, &common, &program))
		return unknown;
	take_encoded(&at, common.encoding);
	if (pc - program.pc >= take_encoded(&at, common.encoding & FORMAT))
		return unknown;
	if (common.is_signal)
		return (struct step){ .kind = STEP_SIGNAL };
	int64_t extras = common.has_extras ? take_number(&at, false) : 0;

	if (!run(&program, common.end, pc))
		return unknown;
	program.first = program.row;
	program.at = at + extras;
	if (!run(&program, end, pc))
		return unknown;
	if (program.row.return_rule != STEP_BY_SP)
		program.row.step.kind = program.row.return_rule;
	return program.row.step;
}
