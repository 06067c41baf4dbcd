#include "arch/x86_64/flow.h"

#include "arch/x86_64/branches.h"
#include "arch/x86_64/frames.h"
#include "arch/x86_64/instructions.h"
#include "arch/x86_64/integers.h"
#include "base/util.h"

enum {
	FIRST_ARGUMENT = 7,
	WORD = 8,
	MOST_SLOTS = 24,
	MOST_PATHS = 128, /* that wait at once */
	MOST_VISITS = 3,  /* of one branch */
	VISIT_COUNTS = 1 << 14,
	STEPS_FOR_RESULT = 400,
	STEPS_FOR_DISPATCH = 6000,
	IF_ZERO = 4,
	IF_NOT_ZERO = 5,
	NEAR_BRANCH = 6, /* its length */
	SHORTEST_CALL = 2,
	LONGEST_CALL = 8
};

enum kind {
	UNKNOWN,
	KNOWN,
	ECHO,    /* what a function gave for that argument, which may be the same as with memset */
	OPCODE,  /* a byte or two from that address */
	HANDLER, /* from a table, for such an opcode */
};

struct value {
	enum kind kind;
	struct rs_term term;
};

struct path {
	uint64_t pc;
	struct value registers[RS_INTEGERS];
	struct slot {
		struct rs_term address;
		struct value value;
	} slots[MOST_SLOTS]; /* of the stack, as far as they were written */
	size_t slot_count;
	bool slots_lost;
	struct rs_term table;
	bool result_used;
	bool result_stored;
	bool result_tested; /* for zero, by the last instruction that set the flags */
};

/* Paths take turns at each branch, so that the shortest arrives first. */
struct search {
	const struct rs_code *code;
	size_t steps_left;
	uint64_t goal;  /* or 0 */
	bool succeeded; /* the result is not zero */
	bool result_used;
	struct path waiting[MOST_PATHS];
	size_t first, end;
	uint8_t visits[VISIT_COUNTS];
};

static const struct value unknown;

static struct value constant(uint64_t number)
{
	return (struct value){ KNOWN, { .reg = RS_NO_REGISTER, .addend = number } };
}

static bool share_base(struct rs_term a, struct rs_term b)
{
	return a.reg == b.reg && a.loaded == b.loaded && a.offset == b.offset;
}

static bool is_result(struct value value)
{
	return (value.kind == KNOWN || value.kind == ECHO) &&
	       share_base(value.term, (struct rs_term){ .reg = RS_RESULT_REGISTER });
}

static bool is_on_stack(struct value address)
{
	return address.kind == KNOWN && !address.term.loaded &&
	       (address.term.reg == RS_STACK_REGISTER || address.term.reg == RS_FRAME_REGISTER);
}

static struct value sum(struct value a, struct value b)
{
	if (a.kind != KNOWN || b.kind != KNOWN || (a.term.reg >= 0 && b.term.reg >= 0))
		return unknown;
	struct value total = a.term.reg >= 0 ? a : b;

	total.term.addend = a.term.addend + b.term.addend;
	return total;
}

static struct value base_of(struct path *path, const struct rs_place *place)
{
	struct value base = place->base < 0 ? constant(0) : path->registers[place->base];

	path->result_used |= is_result(base);
	return sum(base, constant(place->number));
}

static struct value address_of(struct path *path, const struct rs_place *place)
{
	struct value base = base_of(path, place);

	return place->index < 0 ? base : unknown;
}

/* Of a value that has lost its upper bytes. */
static struct value narrowed(struct value value, unsigned width)
{
	return width == WORD || value.kind == OPCODE ? value : unknown;
}

static struct value load(const struct path *path, struct value address, unsigned width)
{
	if (address.kind != KNOWN)
		return unknown;
	for (size_t i = path->slot_count; i-- > 0;)
		if (share_base(path->slots[i].address, address.term) &&
		    path->slots[i].address.addend == address.term.addend)
			return narrowed(path->slots[i].value, width);
	if (width <= 2)
		return (struct value){ OPCODE, address.term };
	if (width != WORD || !is_on_stack(address) || path->slots_lost)
		return unknown;
	return (struct value){ KNOWN, { address.term.reg, true, (int32_t)address.term.addend, 0 } };
}

static void store(struct path *path, struct value address, struct value value)
{
	size_t i = 0;

	if (!is_on_stack(address)) {
		path->result_stored |= is_result(value) && !is_result(address);
		return;
	}
	while (i < path->slot_count && !(share_base(path->slots[i].address, address.term) &&
					 path->slots[i].address.addend == address.term.addend))
		i++;
	if (i == MOST_SLOTS) {
		path->slots_lost = true;
		return;
	}
	path->slots[i] = (struct slot){ address.term, value };
	path->slot_count += i == path->slot_count;
}

static struct value get(struct path *path, const struct rs_place *place, unsigned width)
{
	if (place->kind == RS_IN_CODE)
		return constant(place->number);
	if (place->kind == RS_IN_REGISTER) {
		struct value value = narrowed(path->registers[place->base], width);

		path->result_used |= is_result(value);
		return value;
	}
	if (place->kind != RS_IN_MEMORY)
		return unknown;
	if (place->index < 0)
		return load(path, address_of(path, place), width);
	struct value table = base_of(path, place);
	struct value index = path->registers[place->index];

	if (index.kind != OPCODE || place->scale != WORD || table.kind != KNOWN)
		return unknown;
	path->table = table.term;
	return (struct value){ HANDLER, index.term };
}

static void set(struct path *path, const struct rs_place *place, struct value value, unsigned width)
{
	if (place->kind == RS_IN_REGISTER)
		path->registers[place->base] = value;
	if (place->kind != RS_IN_MEMORY)
		return;
	struct value address = address_of(path, place);

	store(path, address, value);
	if (width > WORD)
		store(path, sum(address, constant(WORD)), unknown);
}

static void clobber(struct path *path, uint32_t registers)
{
	for (size_t i = 0; i < RS_INTEGERS; i++)
		if (registers & 1U << i)
			path->registers[i] = unknown;
}

static struct value compute(struct path *path, const struct rs_instruction *it)
{
	if (it->action == RS_DO_ADDRESS)
		return narrowed(address_of(path, &it->from), it->width);
	struct value from = get(path, &it->from, it->width);

	if (it->action == RS_DO_MOVE)
		return from;
	struct value to = get(path, &it->to, it->width);

	if (it->action == RS_DO_MASK)
		return to.kind == OPCODE && !is_on_stack((struct value){ KNOWN, to.term }) ? to
		       : from.kind == OPCODE                                               ? from
					     : unknown;
	if (it->action == RS_DO_SUBTRACT)
		from = from.kind == KNOWN && from.term.reg < 0 ? constant(-from.term.addend)
							       : unknown;
	return sum(to, from);
}

static void pop(struct path *path, const struct rs_place *to)
{
	struct value top = path->registers[RS_STACK_REGISTER];

	path->registers[RS_STACK_REGISTER] = sum(top, constant(WORD));
	set(path, to, load(path, top, WORD), WORD);
}

static bool tests_result(struct path *path, const struct rs_instruction *it)
{
	struct value to = get(path, &it->to, it->width);
	struct value from = get(path, &it->from, it->width);

	return is_result(to) &&
	       (is_result(from) || (it->from.kind == RS_IN_CODE && it->from.number == 0));
}

/* All but what it does to the flow of control. */
static void execute(struct path *path, const struct rs_instruction *it)
{
	struct value *sp = &path->registers[RS_STACK_REGISTER];
	struct value argument = path->registers[FIRST_ARGUMENT];

	path->result_tested &= it->action == RS_DO_MOVE || it->action == RS_DO_ADDRESS ||
			       it->action == RS_DO_BRANCH;
	switch (it->action) {
	case RS_DO_OTHER:
	case RS_DO_MULTIPLY:
		set(path, &it->to, unknown, it->width);
		clobber(path, it->clobbered);
		break;
	case RS_DO_COMPARE:
		path->result_tested = tests_result(path, it);
		break;
	case RS_DO_PUSH:
		store(path, sum(*sp, constant(-(uint64_t)WORD)), get(path, &it->from, WORD));
		*sp = sum(*sp, constant(-(uint64_t)WORD));
		break;
	case RS_DO_LEAVE:
		*sp = path->registers[RS_FRAME_REGISTER];
		pop(path, &(struct rs_place){ .kind = RS_IN_REGISTER, .base = RS_FRAME_REGISTER });
		break;
	case RS_DO_POP:
		pop(path, &it->to);
		break;
	case RS_DO_CALL:
		clobber(path, RS_CALLER_SAVED);
		if (is_result(argument))
			path->registers[RS_RESULT_REGISTER] = (struct value){ ECHO, argument.term };
		break;
	case RS_DO_JUMP:
	case RS_DO_BRANCH:
	case RS_DO_RETURN:
		break;
	default:
		set(path, &it->to, compute(path, it), it->width);
	}
}

/* `condition` is that of a branch. */
static bool decode_at(const struct rs_code *code, uint64_t address, struct rs_instruction *it,
		      unsigned *condition)
{
	uint8_t bytes[RS_LONGEST_INSTRUCTION];

	if (!rs_instruction_decode(bytes, code->read(code->context, address, bytes, sizeof bytes),
				   address, it))
		return false;
	if (it->action == RS_DO_BRANCH)
		*condition = bytes[it->length - (it->length >= NEAR_BRANCH ? 5 : 2)] % 16U;
	return true;
}

static void postpone(struct search *search, const struct path *path, uint64_t pc)
{
	uint8_t *visits = &search->visits[pc % VISIT_COUNTS];

	if (*visits == MOST_VISITS || search->end - search->first == MOST_PATHS)
		return;
	++*visits;
	search->waiting[search->end % MOST_PATHS] = *path;
	search->waiting[search->end++ % MOST_PATHS].pc = pc;
}

/* Gives the next path that comes to a return or an indirect jump, which is `last`, or that makes a
 * call which returns to the goal. */
static bool next_ending(struct search *search, struct path *path, struct rs_instruction *last)
{
	unsigned condition = 0;

	while (search->first < search->end) {
		*path = search->waiting[search->first++ % MOST_PATHS];
		while (search->steps_left > 0 &&
		       decode_at(search->code, path->pc, last, &condition)) {
			search->steps_left--;
			execute(path, last);
			search->result_used |= path->result_used;
			path->pc += last->length;
			if (last->action == RS_DO_RETURN ||
			    (last->action == RS_DO_JUMP && last->from.kind != RS_IN_CODE) ||
			    (last->action == RS_DO_CALL && path->pc == search->goal))
				return true;
			if (last->action != RS_DO_BRANCH && last->action != RS_DO_JUMP)
				continue;
			bool on_null = last->action == RS_DO_BRANCH && path->result_tested &&
				       search->succeeded;

			if (last->action == RS_DO_BRANCH && !(on_null && condition == IF_NOT_ZERO))
				postpone(search, path, path->pc);
			if (!(on_null && condition == IF_ZERO))
				postpone(search, path, last->from.number);
			break;
		}
	}
	return false;
}

static void restart(struct search *search, const struct path *path, uint64_t pc, size_t steps)
{
	search->steps_left = steps;
	search->first = search->end = 0;
	memset(search->visits, 0, sizeof search->visits);
	postpone(search, path, pc);
}

static void begin(struct search *search, const struct rs_code *code, uint64_t return_address,
		  size_t steps)
{
	struct path path = { 0 };

	for (size_t i = 0; i < RS_INTEGERS; i++)
		path.registers[i] = (struct value){ KNOWN, { .reg = (int8_t)i } };
	clobber(&path, RS_CALLER_SAVED & ~(1U << RS_RESULT_REGISTER));
	search->code = code;
	search->goal = 0;
	search->succeeded = false;
	search->result_used = false;
	restart(search, &path, return_address, steps);
}

struct rs_result_use rs_follow_result(const struct rs_code *code, uint64_t return_address)
{
	struct search search;
	struct rs_result_use fate = { 0 };
	struct rs_instruction last;
	struct path path;

	begin(&search, code, return_address, STEPS_FOR_RESULT);
	search.succeeded = true;
	/* A jump to another module stands for a call and a return. */
	while (next_ending(&search, &path, &last)) {
		int place = last.action == RS_DO_RETURN ? RS_RESULT_REGISTER : FIRST_ARGUMENT;

		fate.returned = !path.result_stored && is_result(path.registers[place]);
		if (!fate.returned)
			break;
	}
	while (!search.result_used && next_ending(&search, &path, &last))
		;
	fate.used = search.result_used;
	return fate;
}

static bool reach_dispatch(struct search *search, struct path *path, struct rs_dispatch *dispatch)
{
	struct rs_instruction last;

	while (next_ending(search, path, &last)) {
		struct value target = get(path, &last.from, WORD);

		*dispatch = (struct rs_dispatch){ target.term, path->table };
		if (target.kind == HANDLER && target.term.reg > RS_RESULT_REGISTER)
			return true;
	}
	return false;
}

bool rs_follow_to_dispatch(const struct rs_code *code, uint64_t return_address,
			   struct rs_dispatch *dispatch)
{
	struct search search;
	struct path path;

	begin(&search, code, return_address, STEPS_FOR_DISPATCH);
	return reach_dispatch(&search, &path, dispatch);
}

/* From the call's return through the dispatch and the handler, to that call again. */
static bool go_round(struct search *search, struct path *path, uint64_t handler,
		     struct rs_dispatch *dispatch)
{
	uint64_t return_address = path->pc;
	struct rs_instruction last;

	search->goal = 0;
	restart(search, path, return_address, STEPS_FOR_DISPATCH);
	if (!reach_dispatch(search, path, dispatch))
		return false;
	search->goal = return_address;
	restart(search, path, handler, STEPS_FOR_DISPATCH);
	while (next_ending(search, path, &last))
		if (last.action == RS_DO_CALL)
			return true;
	return false;
}

/* A frame may have that address twice, in ways that are only seen to agree after one round. */
bool rs_follow_round(const struct rs_code *code, uint64_t return_address, uint64_t handler,
		     uint64_t *advance)
{
	struct search search;
	struct rs_dispatch before;
	struct rs_dispatch after;
	struct path path;

	begin(&search, code, return_address, STEPS_FOR_DISPATCH);
	path = search.waiting[0];
	for (int round = 0; round < 2 && go_round(&search, &path, handler, &before); round++) {
		struct path ahead = path;

		search.goal = 0;
		restart(&search, &path, return_address, STEPS_FOR_DISPATCH);
		if (!reach_dispatch(&search, &ahead, &after))
			return false;
		*advance = after.fetched.addend - before.fetched.addend;
		if (share_base(before.fetched, after.fetched))
			return true;
	}
	return false;
}

uint64_t rs_callee_at(const uint8_t *bytes, uint64_t address)
{
	size_t length = bytes[0] == 0xe8 ? 5 : bytes[0] == 0xff && bytes[1] == 0x15 ? 6 : 0;

	return length ? address + length + (uint64_t)(int32_t)rs_code_operand(bytes + length - 4)
		      : 0;
}

bool rs_call_before(const struct rs_code *code, uint64_t return_address, uint64_t *callee)
{
	uint8_t bytes[LONGEST_CALL + 1] = { 0 };
	struct rs_instruction it;
	bool found = false;

	*callee = 0;
	if (code->read(code->context, return_address - LONGEST_CALL, bytes, LONGEST_CALL) <
	    LONGEST_CALL)
		return false;
	for (size_t length = SHORTEST_CALL; length <= LONGEST_CALL && !*callee; length++) {
		const uint8_t *call = bytes + LONGEST_CALL - length;

		if (!rs_instruction_decode(call, length, return_address - length, &it) ||
		    it.action != RS_DO_CALL || it.length != length)
			continue;
		found = true;
		*callee = rs_callee_at(call, return_address - length);
	}
	return found;
}

bool rs_returns_from_signal(const struct rs_code *code, uint64_t return_address)
{
	char bytes[sizeof RS_SIGNAL_RETURN_CODE - 1];

	return code->read(code->context, return_address, bytes, sizeof bytes) == sizeof bytes &&
	       memcmp(bytes, RS_SIGNAL_RETURN_CODE, sizeof bytes) == 0;
}
