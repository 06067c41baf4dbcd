/* Python's frames have moved on by the time of the image. But the loop keeps its next instruction
 * in a register or on the native stack, and its machine code shows in which. */
#include "libheap/runtimes/cpython/recall.h"

#include "libheap/runtimes/cpython/code.h"
#include "libheap/runtimes/cpython/scalars.h"

enum {
	LONGEST_INSTRUCTION = 16, /* in units, with its caches and one that it skips */
	LARGEST_FRAME = 1024
};

/* What `memory` has, by keys of different lengths; rs_py_place_of() has those of two words. */
struct native_site {
	bool dispatches;
	bool in_loop;
	struct rs_dispatch dispatch;
};

struct round {
	bool returns;
	uint64_t advance;
};

struct moment {
	const struct rs_py *py;
	const struct rs_trace *trace;
	const struct rs_frame *frame;
	uint64_t frame_end;
	struct rs_map *memory;
};

static struct native_site site_at(const struct moment *moment)
{
	struct rs_modules *modules = moment->py->subject->modules;
	const struct rs_code code = rs_modules_code(modules);
	uint64_t pc = moment->frame->pc;
	const struct native_site *known = rs_map_find(moment->memory, &pc, sizeof pc);
	struct native_site site = { 0 };
	struct rs_symbol symbol;

	if (known)
		return *known;
	bool named = rs_modules_symbol(modules, pc - 1, &symbol);

	site.in_loop = named && (strcmp(symbol.name, RS_PY_LOOP) == 0 ||
				 RS_BEGINS(symbol.name, "_TAIL_CALL_"));
	site.dispatches =
		(site.in_loop || !named) && rs_follow_to_dispatch(&code, pc, &site.dispatch);
	rs_map_add(moment->memory, &pc, sizeof pc, &site, sizeof site);
	return site;
}

static struct round round_by(const struct moment *moment, uint64_t handler)
{
	const struct rs_code code = rs_modules_code(moment->py->subject->modules);
	const uint64_t key[3] = { moment->frame->pc, handler };
	const struct round *known = rs_map_find(moment->memory, key, sizeof key);
	struct round round = { 0 };

	if (known)
		return *known;
	round.returns = rs_follow_round(&code, moment->frame->pc, handler, &round.advance);
	rs_map_add(moment->memory, key, sizeof key, &round, sizeof round);
	return round;
}

static bool evaluate(const struct moment *moment, struct rs_term term, uint64_t *value)
{
	int saved = rs_saved_index((unsigned)term.reg);

	*value = term.reg == RS_STACK_REGISTER ? moment->frame->sp : 0;
	if (saved >= 0 && moment->frame->saved_at[saved] == 0)
		*value = rs_integer_value(&moment->trace->context, (size_t)term.reg);
	else if (saved >= 0 ? !rs_trace_word(moment->trace, moment->frame->saved_at[saved], value)
			    : term.reg >= 0 && term.reg != RS_STACK_REGISTER)
		return false;
	if (term.loaded && !rs_trace_word(moment->trace, *value + (uint64_t)term.offset, value))
		return false;
	*value += term.addend;
	return true;
}

static bool has_instructions(const struct rs_py *py, uint64_t code, uint64_t bytes)
{
	for (uint64_t at = 0; at < py->layout.code_lines; at += RS_WORD)
		if (rs_py_word(py, code + at) == bytes)
			return true;
	return false;
}

/* In 3.10 the instructions are a bytes, which several may share. The loop keeps their code. */
static uint64_t code_in_frame(const struct moment *moment, uint64_t bytes)
{
	uint64_t end = rs_min(moment->frame_end, moment->frame->sp + LARGEST_FRAME);
	struct rs_py_object object;
	uint64_t code = 0;
	uint64_t word;

	for (uint64_t at = moment->frame->sp; at < end; at += RS_WORD) {
		if (!rs_trace_word(moment->trace, at, &word))
			return 0;
		if (word == code || !rs_py_object_at(moment->py, word, &object) ||
		    !rs_py_is_code(moment->py, word) || !has_instructions(moment->py, word, bytes))
			continue;
		if (code != 0)
			return 0;
		code = word;
	}
	return code;
}

static int compare_to_birth(const void *block, const void *birth)
{
	const struct rs_range *range = block;
	uint64_t address = ((const struct rs_birth *)birth)->address;

	return range->start > address ? 1 : -(range->end <= address);
}

/* Code that was made during the watch may be younger than the sample (.assume.code-lasts). */
static bool is_new(const struct rs_py *py, struct rs_range block)
{
	const struct rs_births *births = &py->subject->image->births;

	return bsearch(&block, births->at, births->count, sizeof *births->at, compare_to_birth);
}

/* The live code object that has an instruction there, and its first one. */
static uint64_t code_at(const struct moment *moment, uint64_t instruction, uint64_t *first)
{
	const struct rs_py *py = moment->py;
	uint64_t start = rs_blocks_find(&py->heap->blocks, instruction);
	struct rs_py_object object;
	struct rs_range contents;

	if (!start || !rs_py_object_in(py, rs_py_block(py, start), &object) ||
	    is_new(py, object.block))
		return 0;
	if (py->layout.code_instructions != RS_PY_ABSENT) {
		*first = object.address + py->layout.code_instructions;
		return rs_py_is_code(py, object.address) ? object.address : 0;
	}
	if (!rs_py_bytes(py, object.address, &contents))
		return 0;
	*first = contents.start;
	return code_in_frame(moment, object.address);
}

/* The instruction that was running is the one whose handler makes that call, and by then has come
 * exactly as far. That also rules out a jump, and most code that has since taken the memory. */
static uint64_t instruction_before(const struct moment *moment, uint64_t table, uint64_t next,
				   uint64_t first)
{
	for (uint64_t at = next; at >= first && next - at <= LONGEST_INSTRUCTION * RS_PY_CODE_UNIT;
	     at -= RS_PY_CODE_UNIT) {
		uint8_t opcode = (uint8_t)rs_py_bits(moment->py, at);
		uint64_t handler;

		if (!rs_py_read(moment->py, table + opcode * RS_WORD, &handler, sizeof handler))
			return 0;
		struct round round = round_by(moment, handler);

		if (round.returns && round.advance == next - at && at != next)
			return at;
	}
	return 0;
}

static const struct rs_py_place *place_of(const struct moment *moment, struct rs_dispatch dispatch)
{
	uint64_t next;
	uint64_t table;
	uint64_t first = 0;

	if (!evaluate(moment, dispatch.fetched, &next) || !evaluate(moment, dispatch.table, &table))
		return NULL;
	uint64_t code = code_at(moment, next - RS_PY_CODE_UNIT, &first);
	uint64_t instruction = code ? instruction_before(moment, table, next, first) : 0;

	return instruction ? rs_py_place_of(moment->py, moment->memory, code,
					    (int64_t)(instruction - first) / RS_PY_CODE_UNIT)
			   : NULL;
}

/* The loop runs a Python function's calls of others in the same native frame, so only the innermost
 * leaves a trace there. A chain with calls left out would mislead. */
bool rs_py_recall(const struct rs_heap *heap, const struct rs_trace *trace,
		  const struct rs_frames *frames, struct rs_map *memory, struct rs_call *call)
{
	const struct rs_py *py = heap->runtime_state;

	for (size_t i = 0; i < frames->count && !frames->at[i].guessed; i++) {
		const struct rs_frame *frame = &frames->at[i];
		const struct moment moment = { py, trace, frame,
					       i + 1 < frames->count ? frame[1].sp : frame->sp,
					       memory };

		if (frame->interrupted || !rs_range_holds(py->module->range, frame->pc))
			continue;
		struct native_site site = site_at(&moment);
		const struct rs_py_place *place =
			site.dispatches ? place_of(&moment, site.dispatch) : NULL;

		if (place)
			*call = (struct rs_call){ .line = place->line,
						  .anchor = frame->sp,
						  .function = place->texts,
						  .file = place->texts + strlen(place->texts) + 1 };
		if (site.dispatches || site.in_loop)
			return place != NULL;
	}
	return false;
}
