#include "libheap/types/locations.h"

#include <dwarf.h>

enum {
	STACK_SIZE = 16
};

struct machine {
	const struct rs_frame_state *frame;
	uint64_t base; /* of the frame, or 0 */
	uint64_t stack[STACK_SIZE];
	size_t depth;
	bool failed;
};

static void push(struct machine *machine, uint64_t value)
{
	machine->failed |= machine->depth == STACK_SIZE;
	if (!machine->failed)
		machine->stack[machine->depth++] = value;
}

static uint64_t pop(struct machine *machine)
{
	machine->failed |= machine->depth == 0;
	return machine->failed ? 0 : machine->stack[--machine->depth];
}

static void push_sum(struct machine *machine, uint64_t base, uint64_t offset)
{
	machine->failed |= base == 0;
	push(machine, base + offset);
}

static struct rs_saved register_of(const struct machine *machine, uint64_t number)
{
	return number < RS_INTEGERS && machine->frame->registers[number].known
		       ? machine->frame->registers[number]
		       : (struct rs_saved){ 0 };
}

/* Only what compilers use for the addresses of variables and the values of pointers. */
static void operate(struct machine *machine, const Dwarf_Op *operation)
{
	uint8_t atom = operation->atom;
	uint64_t operand = operation->number;

	if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
		push_sum(machine, register_of(machine, (uint64_t)atom - DW_OP_breg0).value,
			 operand);
	else if (atom == DW_OP_fbreg)
		push_sum(machine, machine->base, operand);
	else if (atom == DW_OP_call_frame_cfa)
		push_sum(machine, machine->frame->cfa, 0);
	else if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
		push(machine, (uint64_t)atom - DW_OP_lit0);
	else if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
		push(machine, operand);
	else if (atom == DW_OP_deref)
		push(machine, rs_heap_word(machine->frame->heap, pop(machine)));
	else if (atom == DW_OP_plus_uconst)
		push(machine, pop(machine) + operand);
	else if (atom == DW_OP_plus || atom == DW_OP_minus || atom == DW_OP_and) {
		uint64_t right = pop(machine);
		uint64_t left = pop(machine);

		push(machine, atom == DW_OP_plus    ? left + right
			      : atom == DW_OP_minus ? left - right
						    : left & right);
	} else
		machine->failed = true;
}

/* Fills in the address and the value. */
static struct rs_piece evaluate(const struct rs_frame_state *frame, uint64_t base,
				const Dwarf_Op *operations, size_t count)
{
	struct machine machine = { .frame = frame, .base = base };

	if (count == 0)
		return (struct rs_piece){ 0 };
	if (operations->atom >= DW_OP_reg0 && operations->atom <= DW_OP_reg31) {
		struct rs_saved saved =
			register_of(&machine, (uint64_t)operations->atom - DW_OP_reg0);

		return (struct rs_piece){ .address = saved.saved_at,
					  .value = saved.value,
					  .known = saved.known };
	}
	bool is_value = operations[count - 1].atom == DW_OP_stack_value;

	for (size_t i = 0; i < count - is_value; i++)
		operate(&machine, &operations[i]);
	uint64_t result = pop(&machine);

	return is_value ? (struct rs_piece){ .value = result, .known = !machine.failed }
			: (struct rs_piece){ .address = result, .known = result != 0 };
}

bool rs_piece_next(struct rs_piece_walk *walk)
{
	const struct rs_frame_state *frame = walk->frame;
	struct rs_expression *rest = &walk->rest;
	uint64_t offset = walk->piece.offset + walk->piece.size;
	size_t count = 0;

	if (rest->count == 0 || offset >= walk->size)
		return false;
	while (count < rest->count && rest->at[count].atom != DW_OP_piece &&
	       rest->at[count].atom != DW_OP_bit_piece)
		count++;
	struct rs_piece base = evaluate(frame, 0, frame->frame_base.at, frame->frame_base.count);

	walk->piece = evaluate(frame, base.value ? base.value : base.address, rest->at, count);
	walk->piece.offset = offset;
	walk->piece.size = walk->size - offset;
	if (count < rest->count) {
		const Dwarf_Op *end = &rest->at[count++];

		/* After a part of a byte, nothing can be placed. */
		if (end->atom == DW_OP_bit_piece && end->number % 8 != 0)
			return false;
		walk->piece.size = rs_min(walk->piece.size,
					  end->atom == DW_OP_piece ? end->number : end->number / 8);
	}
	if (walk->piece.known && (!walk->piece.address ||
				  (rest->at->atom >= DW_OP_reg0 && rest->at->atom <= DW_OP_reg31)))
		walk->piece.size = rs_min(walk->piece.size, RS_WORD);
	rest->at += count;
	rest->count -= count;
	return true;
}
