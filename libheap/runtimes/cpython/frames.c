#include "libheap/runtimes/cpython/frames.h"

#include <stdio.h>

#include "libheap/runtimes/cpython/chain.h"
#include "libheap/runtimes/cpython/dict.h"
#include "libheap/runtimes/cpython/fields.h"
#include "libheap/runtimes/cpython/scalars.h"

enum {
	TAGGED_MINOR = 14, /* from then on references have tags, and the top is an address */
	MOST_SLOTS = 1 << 20,
	OWNED_BY_FRAME_OBJECT = 2,
	KIND_CELL_OR_FREE = 0x40 | 0x80,
	/* A generator's states. Those between the first two are suspended. */
	STATE_CREATED = -2, /* or less, since 3.13 */
	STATE_EXECUTING = 0,
	STATE_CLEARED = 4,
	SECOND_SUSPENSION_MINOR = 13,
};

static bool frames_are_objects(const struct rs_py *py)
{
	return py->layout.frame_owner == RS_PY_ABSENT;
}

static uint64_t reference_at(const struct rs_py *py, uint64_t slot)
{
	return rs_py_untag(rs_py_word(py, slot));
}

static uint64_t count_names(const struct rs_py *py, uint64_t code, uint64_t offset)
{
	uint64_t names = offset == RS_PY_ABSENT ? 0 : rs_py_word(py, code + offset);

	return rs_py_is(py, names, RS_PY_IS_TUPLE)
		       ? rs_min(rs_py_word(py, names + py->layout.ob_size), MOST_SLOTS)
		       : 0;
}

/* In slots; negative if it is not saved. */
static int64_t saved_top(const struct rs_py *py, const struct rs_py_frame *frame)
{
	uint64_t top = rs_py_bits(py, frame->address + py->layout.frame_top);

	if (py->layout.minor >= TAGGED_MINOR)
		return (int64_t)(top - frame->slots) / (int64_t)RS_WORD;
	if (frames_are_objects(py) && (int32_t)top >= 0)
		return (int32_t)top + (int64_t)frame->variables;
	return (int32_t)top;
}

bool rs_py_frame_at(const struct rs_py *py, uint64_t address, uint64_t end, bool at_rest,
		    struct rs_py_frame *frame)
{
	const struct rs_py_layout *layout = &py->layout;
	uint64_t code = reference_at(py, address + layout->frame_code);
	const struct rs_py_type *type = rs_py_type_of(py, code);
	uint64_t slots = address + layout->frame_slots;

	if (!type || type->kind != RS_PY_CODE || slots > end || address % RS_WORD != 0)
		return false;
	uint64_t variables = count_names(py, code, layout->code_names) +
			     count_names(py, code, layout->code_cell_names) +
			     count_names(py, code, layout->code_free_names);
	uint64_t room = rs_min(variables + (uint32_t)rs_py_bits(py, code + layout->code_stack_size),
			       rs_min((end - slots) / RS_WORD, MOST_SLOTS));

	variables = rs_min(variables, room);
	*frame = (struct rs_py_frame){
		address, code, slots, variables, variables, room, slots + room * RS_WORD
	};
	int64_t top = saved_top(py, frame);

	if (at_rest && top >= 0 && (uint64_t)top <= room)
		frame->sure = frame->possible = (uint64_t)top;
	return true;
}

static int8_t state_at(const struct rs_py *py, uint64_t address)
{
	return (int8_t)rs_py_bits(py, address);
}

bool rs_py_suspended_frame(const struct rs_py *py, const struct rs_py_object *generator,
			   struct rs_py_frame *frame)
{
	const struct rs_py_layout *layout = &py->layout;
	struct rs_py_object home = *generator;
	uint64_t address = generator->address + layout->generator_frame;
	uint64_t state = generator->address + layout->generator_state;

	if (frames_are_objects(py)) {
		address = rs_py_word(py, address);
		state = address + layout->frame_state;
		if (!rs_py_object_at(py, address, &home))
			return false;
	}
	return state_at(py, state) > STATE_CREATED - (layout->minor >= SECOND_SUSPENSION_MINOR) &&
	       state_at(py, state) < STATE_EXECUTING &&
	       rs_py_frame_at(py, address, home.block.end, true, frame);
}

bool rs_py_is_cleared(const struct rs_py *py, const struct rs_py_object *generator)
{
	return !frames_are_objects(py) &&
	       state_at(py, generator->address + py->layout.generator_state) == STATE_CLEARED;
}

uint64_t rs_py_variable_name(const struct rs_py *py, const struct rs_py_frame *frame,
			     uint64_t index)
{
	const struct rs_py_layout *layout = &py->layout;
	const uint64_t lists[] = { layout->code_names, layout->code_cell_names,
				   layout->code_free_names };

	for (size_t i = 0; i < RS_COUNT(lists); i++) {
		uint64_t count = count_names(py, frame->code, lists[i]);

		if (index < count)
			return rs_py_word(py, rs_py_word(py, frame->code + lists[i]) +
						      layout->tuple_items + index * RS_WORD);
		index -= count;
	}
	return 0;
}

bool rs_py_variable_is_cell(const struct rs_py *py, const struct rs_py_frame *frame, uint64_t index)
{
	const struct rs_py_layout *layout = &py->layout;

	if (layout->code_kinds == RS_PY_ABSENT)
		return index >= count_names(py, frame->code, layout->code_names);
	return rs_py_bits(py, rs_py_word(py, frame->code + layout->code_kinds) +
				      layout->bytes_data + index) &
	       KIND_CELL_OR_FREE;
}

void rs_py_name_frame(const struct rs_py *py, uint64_t frame, char *name, size_t size)
{
	const struct rs_py_layout *layout = &py->layout;
	uint64_t code = reference_at(py, frame + layout->frame_code);
	uint64_t globals = rs_py_word(py, frame + layout->frame_globals);
	char module[RS_PY_NAME_SIZE / 2], function[RS_PY_NAME_SIZE / 2];

	rs_py_text(py, rs_py_dict_get(py, globals, "__name__"), module, sizeof module);
	rs_py_text(py, rs_py_word(py, code + layout->code_name), function, sizeof function);
	snprintf(name, size, "%s%s%s", module, *module ? "." : "", function);
}

/* Since 3.14 a frame may borrow what an outer one holds, but that is an edge all the same. */
static void give(struct rs_py_visit *visit, uint64_t offset, uint64_t base, const char *member,
		 enum rs_py_naming naming)
{
	if (offset != RS_PY_ABSENT)
		rs_py_give(visit, &(struct rs_py_reference){
					  .slot = base + offset,
					  .value = reference_at(visit->py, base + offset),
					  .naming = naming,
					  .member = member });
}

static void give_slots(struct rs_py_visit *visit, uint64_t address, bool at_rest)
{
	const struct rs_py *py = visit->py;
	struct rs_py_frame frame;

	if (!rs_py_frame_at(py, address, visit->object->block.end, at_rest, &frame))
		return;
	for (uint64_t i = 0; i < frame.sure; i++) {
		struct rs_py_reference reference = { .slot = frame.slots + i * RS_WORD,
						     .member = "value on its stack" };

		reference.value = reference_at(py, reference.slot);
		if (i < frame.variables && reference.value != 0) {
			reference.naming = RS_PY_LOCAL;
			reference.name = rs_py_variable_name(py, &frame, i);
			reference.frame = address;
		}
		rs_py_give(visit, &reference);
	}
	rs_py_give_words(visit,
			 (struct rs_range){ frame.slots + frame.sure * RS_WORD,
					    frame.slots + frame.possible * RS_WORD },
			 RS_PY_MAYBE);
}

/* Since 3.11 a frame borrows its globals and builtins from its function. */
static void give_frame(struct rs_py_visit *visit, uint64_t address, bool at_rest)
{
	const struct rs_py_layout *layout = &visit->py->layout;

	give(visit, layout->frame_code, address, "code", RS_PY_HIDDEN);
	give(visit, layout->frame_function, address, "function", RS_PY_HIDDEN);
	give(visit, layout->frame_object, address, "frame", RS_PY_HIDDEN);
	give_slots(visit, address, at_rest);
	give(visit, layout->frame_locals, address, "f_locals", RS_PY_MEMBER);
}

void rs_py_visit_frame(struct rs_py_visit *visit)
{
	const struct rs_py *py = visit->py;
	const struct rs_py_layout *layout = &py->layout;
	uint64_t object = visit->object->address;
	uint64_t own = object + layout->frame_object_data;

	give(visit, layout->frame_object_back, object, "f_back", RS_PY_MEMBER);
	give(visit, layout->frame_object_trace, object, "f_trace", RS_PY_MEMBER);
	if (frames_are_objects(py)) {
		give(visit, layout->frame_globals, object, "f_globals", RS_PY_MEMBER);
		give(visit, layout->frame_builtins, object, "f_builtins", RS_PY_MEMBER);
		give_frame(visit, object,
			   state_at(py, object + layout->frame_state) != STATE_EXECUTING);
		return;
	}
	for (uint64_t at = layout->frame_object_extras; at < layout->frame_object_data;
	     at += RS_WORD)
		give(visit, at, object, "locals", RS_PY_HIDDEN);
	/* Until its call ends it only points to the frame, which is a thread's or a generator's. */
	if (rs_py_word(py, object + layout->frame_object_frame) == own &&
	    state_at(py, own + layout->frame_owner) == OWNED_BY_FRAME_OBJECT)
		give_frame(visit, own, true);
}

void rs_py_visit_generator(struct rs_py_visit *visit)
{
	const struct rs_py *py = visit->py;
	const struct rs_py_layout *layout = &py->layout;
	uint64_t object = visit->object->address;
	const char *type = visit->object->type->name;

	give(visit, layout->generator_name, object, "__name__", RS_PY_MEMBER);
	give(visit, layout->generator_qualname, object, "__qualname__", RS_PY_MEMBER);
	give(visit, layout->generator_code, object, "code", RS_PY_HIDDEN);
	for (uint64_t at = layout->generator_exception; at < layout->generator_exception_end;
	     at += RS_WORD)
		give(visit, at, object, "exception", RS_PY_HIDDEN);
	if (layout->generator_origin < visit->object->type->basic_size)
		give(visit, layout->generator_origin, object, "origin", RS_PY_HIDDEN);
	if (frames_are_objects(py))
		give(visit, layout->generator_frame, object,
		     *type == 'g'   ? "gi_frame"
		     : *type == 'c' ? "cr_frame"
				    : "ag_frame",
		     RS_PY_MEMBER);
	else if (!rs_py_is_cleared(py, visit->object))
		give_frame(visit, object + layout->generator_frame,
			   state_at(py, object + layout->generator_state) != STATE_EXECUTING);
	else if (layout->generator_code == RS_PY_ABSENT)
		give(visit, layout->frame_code, object + layout->generator_frame, "code",
		     RS_PY_HIDDEN);
}
