/* The variables of calls, running or suspended, as owners (docs/internals/python.md). */
#include <limits.h>
#include <stdio.h>

#include "libheap/runtimes/cpython/data_stacks.h"
#include "libheap/runtimes/cpython/fields.h"
#include "libheap/runtimes/cpython/members.h"
#include "libheap/runtimes/cpython/names.h"
#include "libheap/runtimes/cpython/scalars.h"

#define NO_VARIABLE UINT64_MAX
#define TASKS (UINT64_MAX - 1)

enum {
	SMALLEST_GENERATOR = 80, /* in bytes; a task is larger too */
	HAS_VARARGS = 4,
	HAS_KEYWORDS = 8,
	IS_PLAIN_GENERATOR = 0x20,
	/* An owner's `depth` has these, from its highest bits down, and then its variable's rank.
	 */
	NATIVE_BIT = 63,
	GRADE_BIT = 60,
	SITUATION_BIT = 58,
	LEVEL_BIT = 24,
	ARGUMENT_BIT = 23,
};

/* Whose a function is, or else what is owned. */
enum grade {
	OF_PROGRAM,
	OF_PACKAGE,
	TASK,
	TEMPORARY,
	OF_STANDARD_LIBRARY
};

_Static_assert(RS_PY_STANDARD_DEPTH + 1 == (uint64_t)OF_STANDARD_LIBRARY << GRADE_BIT, "in order");

enum situation {
	IN_MAIN_THREAD,
	IN_OTHER_THREAD,
	SUSPENDED
};

struct function {
	char name[RS_PY_NAME_SIZE];
	enum grade grade;
	uint64_t arguments;
	uint64_t generators; /* plain ones that are suspended */
	uint64_t tasks;      /* that wait in it */
};

struct call {
	struct rs_py_frame frame;
	struct function *function;
	enum situation situation;
	pid_t tid;
	uint64_t level; /* the number of frames outside it */
	uint64_t task;  /* if it stands for that, and not for its variables; else 0 */
};

struct finder {
	struct rs_owners *owners;
	struct rs_heap *heap;
	const struct rs_py *py;
	struct rs_map functions; /* by code */
	struct rs_map known;     /* by thread, code and variable, an owner's index */
	struct {
		RS_ARRAY_OF(struct call);
	} waiting;
	uint64_t slots_left; /* true frames do not overlap */
	bool failed;
};

static enum grade grade_of(const struct rs_py *py, uint64_t code)
{
	char file[PATH_MAX];

	rs_py_text(py, rs_py_word(py, code + py->layout.code_file), file, sizeof file);
	if (strstr(file, "-packages/"))
		return OF_PACKAGE;
	return strstr(file, "/lib/python3") || strstr(file, "/lib64/python3") ||
			       RS_BEGINS(file, "<frozen ")
		       ? OF_STANDARD_LIBRARY
		       : OF_PROGRAM;
}

/* Sets the call's function; false if memory ran out. */
static bool find_function(struct finder *finder, struct call *call)
{
	const struct rs_py *py = finder->py;
	uint64_t code = call->frame.code;

	call->function = rs_map_find(&finder->functions, &code, sizeof code);
	if (call->function)
		return true;
	uint64_t flags = rs_py_bits(py, code + py->layout.code_flags);
	struct function fresh = {
		.grade = grade_of(py, code),
		.arguments = (uint64_t)(uint32_t)rs_py_bits(py, code + py->layout.code_arguments) +
			     (uint32_t)rs_py_bits(py, code + py->layout.code_keyword_arguments) +
			     !!(flags & HAS_VARARGS) + !!(flags & HAS_KEYWORDS),
	};

	rs_py_name_frame(py, call->frame.address, fresh.name, sizeof fresh.name);
	call->function = rs_map_add(&finder->functions, &code, sizeof code, &fresh, sizeof fresh);
	finder->failed |= !call->function;
	return call->function != NULL;
}

/* No two variables of a thread have the same, so an alias takes nothing and shares nothing. */
static uint64_t depth_of(const struct call *call, enum grade grade, uint64_t variable)
{
	bool is_variable = variable < call->frame.variables;

	return (uint64_t)grade << GRADE_BIT | (uint64_t)call->situation << SITUATION_BIT |
	       call->level << LEVEL_BIT |
	       (is_variable ? (uint64_t)(variable < call->function->arguments) << ARGUMENT_BIT |
				      variable
			    : 0);
}

static struct rs_owner describe(const struct finder *finder, const struct call *call,
				uint64_t variable, char name[RS_PY_NAME_SIZE])
{
	struct rs_owner owner = { RS_TIER_LOCAL,
				  RS_SOURCE_STACK,
				  call->tid,
				  .name = name,
				  .function = call->function->name,
				  .identity = call->frame.code << 16 ^ variable,
				  .claim = RS_CLAIM_FIRM };
	enum grade grade = call->function->grade;

	if (variable == TASKS) {
		grade = TASK;
		owner.what = "all that asyncio keeps for the pending tasks";
		owner.claim = RS_CLAIM_SOLE;
		snprintf(name, RS_PY_NAME_SIZE, "<tasks>");
	} else if (variable == NO_VARIABLE) {
		grade = TEMPORARY;
		owner.what = "a value without a name, such as what a loop goes through, in a call";
		snprintf(name, RS_PY_NAME_SIZE, "<temporary>");
	} else {
		owner.what = call->situation == SUSPENDED
				     ? "a local variable in the suspended calls"
				     : "a local variable";
		rs_py_text(finder->py, rs_py_variable_name(finder->py, &call->frame, variable),
			   name, RS_PY_NAME_SIZE);
	}
	owner.depth = depth_of(call, grade, variable);
	return owner;
}

/* All calls of one function in a thread have the same owners, and so have all suspended ones. */
static void own(struct finder *finder, const struct call *call, uint64_t variable, uint64_t slot,
		uint64_t value)
{
	const uint64_t key[] = { (uint64_t)call->tid, call->frame.code, variable };
	struct rs_owners *owners = finder->owners;
	char name[RS_PY_NAME_SIZE];

	if (finder->failed || !rs_blocks_find(&finder->heap->blocks, value))
		return;
	const uint32_t *known = rs_map_find(&finder->known, key, sizeof key);

	if (known)
		finder->failed = !rs_owners_add_instance(owners, finder->heap, *known, slot, value);
	else
		finder->failed =
			!rs_owners_add_variable(owners, finder->heap,
						describe(finder, call, variable, name), slot,
						value) ||
			!rs_map_add(&finder->known, key, sizeof key,
				    &(uint32_t){ (uint32_t)owners->count - 1 }, sizeof *known);
}

static void own_slots(struct finder *finder, const struct call *call, uint64_t count)
{
	const struct rs_py *py = finder->py;
	const struct rs_py_frame *frame = &call->frame;

	count = rs_min(count, finder->slots_left);
	finder->slots_left -= count;
	for (uint64_t i = 0; i < count; i++) {
		uint64_t slot = frame->slots + i * RS_WORD;
		uint64_t value = rs_py_untag(rs_py_word(py, slot));
		const struct rs_py_type *type = value ? rs_py_type_of(py, value) : NULL;

		if (type && type->kind == RS_PY_CELL && i < frame->variables &&
		    rs_py_variable_is_cell(py, frame, i)) {
			slot = value + py->layout.object_size;
			value = rs_py_word(py, slot);
		}
		/* A slot that is only possibly in use may be stale, and point to anything. */
		if (type &&
		    (i < frame->sure || rs_py_object_at(py, value, &(struct rs_py_object){ 0 })))
			own(finder, call, i < frame->variables ? i : NO_VARIABLE, slot, value);
	}
}

static void own_running(struct finder *finder)
{
	const struct rs_py *py = finder->py;
	const struct rs_threads *threads = &py->subject->image->threads;
	RS_CLEANUP(rs_map_free) struct rs_map tids = { 0 };
	RS_AUTO_FREE struct rs_py_chain chain = { 0 };

	finder->failed |= !rs_py_map_tids(threads, &tids);
	for (size_t t = 0; t < py->threads.count; t++) {
		struct call call = { .tid = rs_py_tid_of(py, &tids, py->threads.at[t].state) };

		call.situation =
			call.tid == py->subject->image->pid ? IN_MAIN_THREAD : IN_OTHER_THREAD;
		rs_py_chain_read(py, py->threads.at[t].state, &chain);
		for (size_t i = chain.count; i-- > 0; call.level++)
			if (rs_py_running_frame(py, &chain, i, &call.frame) &&
			    find_function(finder, &call))
				own_slots(finder, &call, call.frame.possible);
	}
	finder->failed |= chain.failed;
}

struct coroutine_search {
	const struct rs_py *py;
	struct rs_py_frame *frame;
	bool found;
};

static bool see_coroutine(void *context, const struct rs_py_reference *reference)
{
	struct coroutine_search *search = context;
	struct rs_py_object object;

	search->found = reference->hold <= RS_PY_MAYBE &&
			rs_py_object_at(search->py, reference->value, &object) &&
			object.type->kind == RS_PY_GENERATOR &&
			rs_py_suspended_frame(search->py, &object, search->frame);
	return !search->found;
}

static bool is_plain_generator(const struct rs_py *py, const struct call *call)
{
	return rs_py_bits(py, call->frame.code + py->layout.code_flags) & IS_PLAIN_GENERATOR;
}

static void note_if_waiting(struct finder *finder, const struct rs_py_object *object, bool is_task)
{
	struct call call = { .situation = SUSPENDED, .task = is_task ? object->address : 0 };
	struct coroutine_search search = { finder->py, &call.frame, false };

	if (is_task)
		rs_py_visit(finder->py, object, see_coroutine, &search);
	else
		search.found = rs_py_suspended_frame(finder->py, object, &call.frame);
	if (!search.found || !find_function(finder, &call))
		return;
	call.function->tasks += is_task;
	call.function->generators += !is_task && is_plain_generator(finder->py, &call);
	finder->failed |= !rs_array_push(&finder->waiting, call);
}

static void list_waiting(struct finder *finder, const uint8_t *states)
{
	const struct rs_py *py = finder->py;
	struct rs_block_walk walk = { .blocks = &finder->heap->blocks };
	RS_AUTO_FREE bool *is_task = calloc(py->types.count + 1, sizeof *is_task);
	struct rs_py_object object;

	finder->failed |= !is_task;
	for (size_t i = 0; is_task && i < py->types.count; i++)
		is_task[i] = rs_py_derives(py->types.at[i], "_asyncio.Task") ||
			     rs_py_derives(py->types.at[i], "asyncio.tasks.Task");
	for (uint64_t start, rank = 0; is_task && (start = rs_block_walk_next(&walk)) != 0;
	     rank++) {
		struct rs_range block = rs_py_block(py, start);

		if (rs_range_size(block) >= SMALLEST_GENERATOR &&
		    states[rank] == RS_STATE_REACHABLE && rs_py_object_in(py, block, &object) &&
		    (object.type->kind == RS_PY_GENERATOR || is_task[object.type->index]))
			note_if_waiting(finder, &object, is_task[object.type->index]);
	}
}

/* What an event loop keeps for a call says nothing of why it has not ended. But many plain
 * generators are the entries of whatever holds them. */
static void own_waiting(struct finder *finder)
{
	for (size_t i = 0; i < finder->waiting.count; i++) {
		const struct call *call = &finder->waiting.at[i];

		if (call->task && call->function->tasks >= RS_PY_MANY_CALLS)
			own(finder, call, TASKS, 0, call->task);
		else if (!call->task && call->function->generators < RS_PY_MANY_CALLS &&
			 call->function->grade != OF_STANDARD_LIBRARY)
			own_slots(finder, call, rs_min(call->frame.variables, call->frame.sure));
	}
}

bool rs_py_find_locals(struct rs_owners *owners, struct rs_heap *heap, const uint8_t *states)
{
	struct finder finder = {
		owners, heap, heap->runtime_state,
		.slots_left = rs_memory_present_size(&heap->subject->image->memory) / RS_WORD
	};

	/* Native frames have copies of what Python's pass to them. */
	for (size_t i = 0; i < owners->count; i++)
		if (owners->at[i].tier == RS_TIER_LOCAL)
			owners->at[i].depth |= UINT64_C(1) << NATIVE_BIT;
	own_running(&finder);
	list_waiting(&finder, states);
	own_waiting(&finder);
	rs_map_free(&finder.functions);
	rs_map_free(&finder.known);
	rs_array_free(&finder.waiting);
	return !finder.failed;
}
