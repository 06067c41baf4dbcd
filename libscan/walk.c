/* We keep the registers ourselves and give libunwind a fresh cursor for each frame. That lets a
 * walk go on after code without call frame information, where libunwind's own guess loses the stack
 * pointer, and keys its cache by call site, so that a return address is never taken for an
 * interrupted instruction. */
#include "libscan/walk.h"

#include <string.h>

#include "arch/arch.h"

enum {
	FRAMES_MAX = 1 << 20,         /* more than a full stack of the default size holds */
	SIGNAL_DESCENTS_MAX = 64,     /* changes to a stack at a lower address */
	READS_PER_STEP_MAX = 1 << 22, /* a DWARF expression can loop */
};

struct state {
	uint64_t pc;
	uint64_t sp;
	bool interrupted;
	bool at_entry;
	bool by_frame_pointer;
	struct rs_saved registers[RS_INTEGERS]; /* by DWARF number; the stack pointer's is unused */
};

struct step {
	const struct rs_walk_source *source;
	const struct state *from;
	uint32_t reads;
	bool symbolic; /* the registers are those of learn_rule() */
};

/* What the information says at a call site, if that is as plain as it nearly always is. */
struct rule {
	bool plain;
	struct rs_frame_shape shape;
	bool undescribed; /* a module's code without information: the shape is read off that code */
	struct rs_code code;
};

/* No process has such addresses. Each register gets one, and there each word has its own address
 * with a mark. */
#define SYMBOL(number) ((uint64_t)(0x80 + (number)) << 56 | UINT64_C(0x123456789abcdf))
#define LOADED (UINT64_C(1) << 62)
#define FARTHEST (UINT64_C(1) << 30)

enum outcome {
	STEPPED,
	OUTERMOST,
	FAILED,
	NO_INFORMATION
};

static int dwarf(size_t number)
{
	return rs_integers[number].dwarf;
}

static bool read_word(const struct rs_walk_source *source, uint64_t address, uint64_t *word)
{
	return unw_get_accessors(source->space)
		       ->access_mem(source->space, address, word, 0, source->argument) == 0;
}

static int find_proc_info(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *info,
			  int need_unwind_info, void *argument)
{
	const struct rs_walk_source *source = ((struct step *)argument)->source;
	int rc = unw_get_accessors(source->space)
			 ->find_proc_info(source->space, pc, info, need_unwind_info,
					  source->argument);

	(void)space;
	/* UNW_ENOINFO would make libunwind guess. Information that cannot be read ends the walk:
	 * compiled code need keep no frame pointer, so a guess might pass over frames unseen. */
	return rc == -UNW_ENOINFO ? -UNW_ESTOPUNWIND : rc < 0 ? -UNW_EBADFRAME : 0;
}

static int access_mem(unw_addr_space_t space, unw_word_t address, unw_word_t *word, int write,
		      void *argument)
{
	struct step *step = argument;

	(void)space;
	if (write || ++step->reads > READS_PER_STEP_MAX)
		return -UNW_EINVAL;
	*word = address | LOADED;
	return (step->symbolic && (int64_t)address < 0) || read_word(step->source, address, word)
		       ? 0
		       : -UNW_EINVAL;
}

static int access_reg(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write,
		      void *argument)
{
	const struct state *from = ((struct step *)argument)->from;

	(void)space;
	if (write)
		return -UNW_EREADONLYREG;
	if (number == UNW_REG_IP)
		*value = from->interrupted ? from->pc : from->pc - 1;
	else if (number == UNW_REG_SP)
		*value = from->sp;
	else if (number >= 0 && number < RS_INTEGERS && from->registers[number].known)
		*value = from->registers[number].value;
	else
		return -UNW_EBADREG;
	return 0;
}

static int no_dynamic_info(unw_addr_space_t space, unw_word_t *list, void *argument)
{
	(void)space;
	(void)argument;
	*list = 0;
	return -UNW_ENOINFO;
}

int rs_walker_open(struct rs_walker *walker, const struct rs_walk_source *source,
		   struct rs_error *err)
{
	unw_accessors_t accessors = { .find_proc_info = find_proc_info,
				      .get_dyn_info_list_addr = no_dynamic_info,
				      .access_mem = access_mem,
				      .access_reg = access_reg };

	*walker = (struct rs_walker){ .source = *source,
				      .space = unw_create_addr_space(&accessors, 0) };
	if (!walker->space)
		return rs_fail_memory(err);
	unw_set_caching_policy(walker->space, UNW_CACHE_GLOBAL);
	return 0;
}

void rs_walker_close(struct rs_walker *walker)
{
	if (walker->space)
		unw_destroy_addr_space(walker->space);
	walker->space = NULL;
}

static struct rs_saved recover(unw_cursor_t *cursor, const struct state *from, int number)
{
	struct rs_saved slot = { 0 };
	unw_save_loc_t place;

	slot.known = unw_get_reg(cursor, number, &slot.value) == 0;
	if (!slot.known || unw_get_save_loc(cursor, number, &place) < 0)
		return slot;
	if (place.type == UNW_SLT_MEMORY)
		slot.saved_at = place.u.addr;
	else if (place.type == UNW_SLT_REG && place.u.regnum >= 0 && place.u.regnum < RS_INTEGERS)
		slot.saved_at = from->registers[place.u.regnum].saved_at;
	return slot;
}

static enum outcome step_by_information(const struct rs_walker *walker, const struct state *from,
					bool symbolic, struct state *to)
{
	struct step step = { .source = &walker->source, .from = from, .symbolic = symbolic };
	unw_cursor_t cursor;
	int rc = unw_init_remote(&cursor, walker->space, &step);

	if (rc == 0)
		rc = unw_step(&cursor);
	if (rc == -UNW_ESTOPUNWIND)
		return NO_INFORMATION;
	if (rc <= 0)
		return rc == 0 ? OUTERMOST : FAILED;
	if (unw_get_reg(&cursor, UNW_REG_IP, &to->pc) < 0 ||
	    unw_get_reg(&cursor, UNW_REG_SP, &to->sp) < 0)
		return FAILED;
	/* On x86-64 this tells of the frame that the cursor has just left. */
	to->interrupted = unw_is_signal_frame(&cursor) > 0;
	if (to->interrupted) {
		for (int number = 0; number < RS_INTEGERS; number++)
			to->registers[number] = recover(&cursor, from, number);
		return STEPPED;
	}
	for (size_t i = 0; i < RS_CALLEE_SAVED; i++)
		to->registers[dwarf(rs_callee_saved[i])] =
			recover(&cursor, from, dwarf(rs_callee_saved[i]));
	return to->pc == 0 ? OUTERMOST : STEPPED;
}

static bool code_is(const struct rs_walk_source *source, uint64_t pc, const char *code,
		    size_t length)
{
	for (size_t done = 0; done < length; done += RS_WORD) {
		uint64_t word;

		if (!read_word(source, pc + done, &word) ||
		    memcmp(&word, code + done, rs_min(RS_WORD, length - done)) != 0)
			return false;
	}
	return true;
}

/* glibc ends the information of clone before its system call, which returns on two stacks. */
static bool after_clone(const struct rs_walk_source *source, const struct state *state)
{
	return state->interrupted && state->registers[dwarf(RS_RESULT_REGISTER)].known &&
	       code_is(source, state->pc - RS_SYSCALL_SIZE, RS_CLONE_CODE,
		       sizeof RS_CLONE_CODE - 1);
}

/* Whether the return address is on top of the stack. */
static bool is_frameless(const struct rs_walk_source *source, const struct state *state)
{
	if (!state->interrupted)
		return false;
	for (size_t i = 0; i < RS_COUNT(rs_frameless_code); i++)
		if (code_is(source, state->pc, rs_frameless_code[i], strlen(rs_frameless_code[i])))
			return true;
	return !source->is_code(source, state->pc); /* a call through a bad pointer */
}

static struct rs_saved load(const struct rs_walk_source *source, uint64_t address)
{
	struct rs_saved slot = { .saved_at = address };

	slot.known = read_word(source, address, &slot.value);
	return slot.known ? slot : (struct rs_saved){ 0 };
}

/* Has libunwind step from symbols, and reads the rule off what it makes of them. */
static struct rule learn_rule(const struct rs_walker *walker, const struct state *site)
{
	struct state from = { site->pc, SYMBOL(UNW_REG_SP), .interrupted = site->interrupted };
	struct state to = { 0 };

	for (int number = 0; number < RS_INTEGERS; number++)
		from.registers[number] = (struct rs_saved){ true, SYMBOL(number), 0 };
	enum outcome outcome = step_by_information(walker, &from, true, &to);
	struct rule rule = { 0 };
	struct rs_frame_shape *shape = &rule.shape;

	if (outcome == NO_INFORMATION && !site->interrupted) {
		rule.undescribed =
			walker->source.module_code(&walker->source, site->pc, &rule.code);
		rule.plain = rule.undescribed && rs_follow_to_return(&rule.code, site->pc, shape);
		return rule;
	}
	shape->base =
		to.sp >> 56 == SYMBOL(UNW_REG_SP) >> 56 ? RS_STACK_REGISTER : RS_FRAME_REGISTER;
	shape->height = to.sp - SYMBOL(dwarf((size_t)shape->base));
	rule.plain = outcome == STEPPED && !to.interrupted && shape->height < FARTHEST &&
		     to.pc == ((to.sp - RS_WORD) | LOADED);
	for (size_t i = 0; i < RS_CALLEE_SAVED; i++) {
		int number = dwarf(rs_callee_saved[i]);
		struct rs_saved saved = to.registers[number];

		shape->depths[i] = saved.saved_at ? to.sp - saved.saved_at : 0;
		rule.plain &= saved.known && shape->depths[i] < FARTHEST &&
			      (shape->depths[i] || saved.value == SYMBOL(number));
	}
	return rule;
}

static const struct rule *rule_at(const struct rs_walker *walker, const struct state *site)
{
	uint64_t key = site->pc << 1 | site->interrupted;
	const struct rule *known = rs_map_find(walker->rules, &key, sizeof key);

	if (known)
		return known;
	struct rule rule = learn_rule(walker, site);

	return rs_map_add(walker->rules, &key, sizeof key, &rule, sizeof rule);
}

static enum outcome step_by_rule(const struct rs_walk_source *source, const struct rule *rule,
				 const struct state *from, struct state *to)
{
	const struct rs_frame_shape *shape = &rule->shape;
	struct rs_saved base = shape->base == RS_STACK_REGISTER
				       ? (struct rs_saved){ true, from->sp, 0 }
				       : from->registers[dwarf(RS_FRAME_REGISTER)];
	uint64_t callee;

	to->sp = base.value + shape->height;
	if (!base.known || !read_word(source, to->sp - RS_WORD, &to->pc))
		return FAILED;
	if (rule->undescribed && !rs_call_before(&rule->code, to->pc, &callee) &&
	    !rs_returns_from_signal(&rule->code, to->pc))
		return FAILED;
	for (size_t i = 0; i < RS_CALLEE_SAVED; i++) {
		int number = dwarf(rs_callee_saved[i]);

		to->registers[number] = shape->depths[i] ? load(source, to->sp - shape->depths[i])
							 : from->registers[number];
	}
	return to->pc == 0 ? OUTERMOST : STEPPED;
}

static enum outcome step_by_signal_context(const struct rs_walk_source *source,
					   const struct state *from, struct state *to)
{
	for (size_t i = 0; i < RS_INTEGERS; i++)
		to->registers[dwarf(i)] = load(source, from->sp + rs_integers[i].in_ucontext);
	to->sp = to->registers[dwarf(RS_STACK_REGISTER)].value;
	to->interrupted = true;
	return read_word(source, from->sp + RS_PC_IN_UCONTEXT, &to->pc) ? STEPPED : FAILED;
}

static enum outcome step_by_return(const struct rs_walk_source *source, const struct state *from,
				   struct state *to)
{
	for (size_t i = 0; i < RS_CALLEE_SAVED; i++)
		to->registers[dwarf(rs_callee_saved[i])] =
			from->registers[dwarf(rs_callee_saved[i])];
	to->sp = from->sp + RS_WORD;
	return read_word(source, from->sp, &to->pc) ? STEPPED : FAILED;
}

/* Says nothing of where the other registers were saved, so they become unknown. */
static enum outcome step_by_frame_pointer(const struct rs_walk_source *source,
					  const struct state *from, struct state *to)
{
	struct rs_saved base = from->registers[dwarf(RS_FRAME_REGISTER)];

	if (base.known && base.value == 0 && from->by_frame_pointer)
		return OUTERMOST;
	if (!base.known || base.value < from->sp || base.value % RS_WORD != 0)
		return FAILED;
	to->registers[dwarf(RS_FRAME_REGISTER)] = load(source, base.value);
	to->sp = base.value + 2 * RS_WORD;
	to->by_frame_pointer = true;
	return read_word(source, base.value + RS_WORD, &to->pc) ? STEPPED : FAILED;
}

static bool step_by_runtime(const struct rs_walk_source *source, const struct state *from,
			    struct state *to)
{
	struct rs_activation frame = { .pc = from->pc,
				       .sp = from->sp,
				       .interrupted = from->interrupted };

	for (size_t i = 0; i < RS_CALLEE_SAVED; i++)
		frame.registers[i] = from->registers[dwarf(rs_callee_saved[i])];
	if (!source->managed || !source->managed->step(source->managed, &frame))
		return false;
	to->pc = frame.pc;
	to->sp = frame.sp;
	for (size_t i = 0; i < RS_CALLEE_SAVED; i++)
		to->registers[dwarf(rs_callee_saved[i])] = frame.registers[i];
	return true;
}

static enum outcome step_out(const struct rs_walker *walker, const struct state *from,
			     struct state *to)
{
	const struct rs_walk_source *source = &walker->source;
	const struct rule *rule = walker->rules ? rule_at(walker, from) : NULL;
	enum outcome outcome = rule && rule->plain ? step_by_rule(source, rule, from, to)
						   : step_by_information(walker, from, false, to);

	if (outcome != NO_INFORMATION)
		return outcome;
	if (step_by_runtime(source, from, to))
		return STEPPED;
	if (code_is(source, from->pc, RS_SIGNAL_RETURN_CODE, sizeof RS_SIGNAL_RETURN_CODE - 1))
		return step_by_signal_context(source, from, to);
	if (after_clone(source, from))
		return from->registers[dwarf(RS_RESULT_REGISTER)].value == 0
			       ? OUTERMOST
			       : step_by_return(source, from, to);
	if (from->at_entry || is_frameless(source, from))
		return step_by_return(source, from, to);
	/* The frame pointer may still be the caller's, and would then pass over that. */
	return rule && rule->undescribed ? FAILED : step_by_frame_pointer(source, from, to);
}

static bool is_caller(const struct rs_walk_source *source, const struct state *from,
		      const struct state *to)
{
	uint64_t word;

	/* vfork holds its return address in a register, and so has a frame of no size. */
	return (to->sp > from->sp || (to->sp == from->sp && from->interrupted)) &&
	       read_word(source, to->sp - RS_WORD, &word) && source->is_code(source, to->pc - 1);
}

/* Only a signal leads to a lower stack address, so every loop has such a step. */
static bool may_loop(const struct rs_frames *frames, const struct state *to, unsigned *descents)
{
	if (to->sp > frames->at[frames->count - 1].sp)
		return false;
	for (size_t i = 0; i < frames->count; i++)
		if (frames->at[i].sp == to->sp)
			return true;
	return ++*descents > SIGNAL_DESCENTS_MAX;
}

static struct state innermost(const struct rs_context *context)
{
	bool known = !context->partial && (context->groups & RS_GROUP_INTEGER);
	struct state state = { .pc = rs_pc(context), .sp = rs_sp(context), .interrupted = true };

	for (size_t i = 0; i < RS_INTEGERS; i++)
		state.registers[dwarf(i)] =
			(struct rs_saved){ known, rs_integer_value(context, i), 0 };
	return state;
}

static struct rs_frame frame_of(const struct state *state)
{
	struct rs_frame frame = { .pc = state->pc,
				  .sp = state->sp,
				  .interrupted = state->interrupted,
				  .guessed = state->by_frame_pointer };

	for (size_t i = 0; i < RS_CALLEE_SAVED; i++)
		frame.saved_at[i] = state->registers[dwarf(rs_callee_saved[i])].saved_at;
	return frame;
}

int rs_walk(const struct rs_walker *walker, const struct rs_context *context,
	    struct rs_frames *frames, struct rs_error *err)
{
	struct state state = innermost(context);
	unsigned descents = 0;

	state.at_entry = walker->from_entry;
	frames->count = 0;
	frames->cut_short = !rs_is_kernel_worker(context);
	if (state.sp == 0) /* it has no frames, or nothing is known of it */
		return 0;
	while (frames->count < FRAMES_MAX) {
		struct state next = { 0 };

		if (!rs_array_push(frames, frame_of(&state)))
			return rs_fail_memory(err);
		enum outcome outcome = step_out(walker, &state, &next);

		if (outcome != STEPPED) {
			frames->cut_short = outcome != OUTERMOST;
			break;
		}
		if (next.interrupted ? may_loop(frames, &next, &descents)
				     : !is_caller(&walker->source, &state, &next))
			break;
		state = next;
	}
	return 0;
}
