#include "libheap/sites/backtraces.h"

#include "base/bytes.h"
#include "libheap/runtimes/runtime.h"
#include "libheap/sites/blame.h"

enum {
	MOST_CALLERS = 256,
	/* So that a record fits in a message. */
	MOST_LINES = 1024,
	MOST_NAMES = 256 * 1024
};

struct backtrace {
	uint32_t id;
	uint32_t blamed;
	bool judged;
	bool has_culprit;
	bool cut;
	size_t count;
	struct rs_caller *callers[MOST_CALLERS]; /* only `count` of them are kept */
};

struct rs_backtraces {
	RS_ARRAY_OF(struct backtrace *); /* by id, less one */
	struct rs_map by_callers;        /* holds them */
	struct rs_types *types;
	const struct rs_births *births;
	uint32_t *of_trace;
	struct rs_callers callers;
	struct rs_blame blame;
	struct rs_map recalled; /* the interpreter's */
	struct rs_frames frames;

	struct rootscan_backtrace shown;
	struct rootscan_caller lines[MOST_LINES];
	struct rs_bytes names;
	struct rs_map places; /* of those, by the address of a text */
};

/* An allocator rounds a size up to a class or to pages, and an address up within its block. */
static bool fits(const struct rs_birth *birth, struct rs_range block)
{
	uint64_t alignment = birth->address & -birth->address;
	uint64_t room = block.end - birth->address;

	if (!rs_range_holds(block, birth->address) || birth->address - block.start >= alignment ||
	    room < rs_align_down(birth->size, RS_WORD))
		return false;
	return room <= 2 * birth->size + 8 * RS_WORD + alignment ||
	       (block.end % RS_PAGE == 0 && room <= birth->size + RS_PAGE);
}

static bool birth_precedes(const void *birth, uint64_t address)
{
	return ((const struct rs_birth *)birth)->address < address;
}

/* Of two in one block, one has been freed unseen, and there is no telling which. */
const struct rs_birth *rs_backtraces_birth(const struct rs_backtraces *backtraces, uint64_t start)
{
	const struct rs_births *births = backtraces->births;
	struct rs_range block = rs_blocks_range(&backtraces->types->heap->blocks, start);
	size_t i = rs_array_bisect(births, birth_precedes, start);

	if (i == births->count || (i + 1 < births->count && births->at[i + 1].address < block.end))
		return NULL;
	return fits(&births->at[i], block) && births->at[i].trace < births->traces.count
		       ? &births->at[i]
		       : NULL;
}

static bool append(struct backtrace *draft, struct rs_caller *caller)
{
	draft->cut |= draft->count == MOST_CALLERS;
	if (draft->count < MOST_CALLERS)
		draft->callers[draft->count++] = caller;
	return caller != NULL;
}

static int unwind(struct rs_backtraces *backtraces, const struct rs_trace *trace,
		  struct backtrace *draft, struct rs_error *err)
{
	const struct rs_heap *heap = backtraces->types->heap;
	struct rs_subject *subject = heap->subject;
	struct rs_frames *frames = &backtraces->frames;
	struct rs_call call;

	if (rs_subject_open_unwinder(subject, err) < 0 ||
	    rs_unwind_trace(subject->unwinder, trace, frames, err) < 0)
		return err->code;
	/* Only at its entry does a function have nothing but a return address on the stack. */
	if (frames->count > 1)
		frames->at[0].interrupted = frames->at[1].sp == frames->at[0].sp + RS_WORD;
	bool recalled = heap->runtime && heap->runtime->interpreter &&
			heap->runtime->interpreter->recall(heap, trace, frames,
							   &backtraces->recalled, &call);

	draft->cut = frames->cut_short;
	for (size_t i = 0; i < rs_min(frames->count, MOST_CALLERS + 1); i++) {
		const struct rs_frame *frame = &frames->at[i];

		if ((recalled && frame->sp == call.anchor &&
		     !append(draft, rs_caller_interpreted(&backtraces->callers, &call))) ||
		    !append(draft,
			    rs_caller_at(&backtraces->callers, frame->pc, frame->interrupted)))
			return rs_fail_memory(err);
		/* The rules of the code that is there now say nothing of its caller. */
		if (draft->callers[draft->count - 1]->stale) {
			draft->cut = true;
			break;
		}
	}
	return RS_OK;
}

static int take_returns(struct rs_backtraces *backtraces, const struct rs_trace *trace,
			struct backtrace *draft, struct rs_error *err)
{
	draft->cut = trace->cut;
	backtraces->callers.recorded = true;
	for (size_t i = 0; i < rs_min(trace->return_count, MOST_CALLERS + 1); i++)
		if (!append(draft, rs_caller_at(&backtraces->callers, trace->returns[i], false)))
			return rs_fail_memory(err);
	return RS_OK;
}

static struct rs_chain chain_of(const struct backtrace *backtrace)
{
	return (struct rs_chain){ backtrace->callers, backtrace->count, backtrace->cut };
}

static int add_trace(struct rs_backtraces *backtraces, uint32_t index, struct rs_error *err)
{
	const struct rs_trace *trace = &backtraces->births->traces.at[index];
	struct backtrace draft;

	memset(&draft, 0, offsetof(struct backtrace, callers));
	if ((trace->returns ? take_returns : unwind)(backtraces, trace, &draft, err) < 0)
		return err->code;
	size_t size = offsetof(struct backtrace, callers) + draft.count * sizeof(uintptr_t);
	struct backtrace *known = rs_map_find(&backtraces->by_callers, &draft, size);

	if (!known) {
		known = rs_map_add(&backtraces->by_callers, &draft, size, &draft, size);
		if (!known || !rs_array_push(backtraces, known))
			return rs_fail_memory(err);
		known->id = (uint32_t)backtraces->count;
		rs_blame_notice(&backtraces->blame, chain_of(known));
	}
	backtraces->of_trace[index] = known->id;
	return RS_OK;
}

static int add_traces(struct rs_backtraces *backtraces, struct rs_error *err)
{
	const struct rs_births *births = backtraces->births;

	backtraces->of_trace = calloc(births->traces.count + 1, sizeof *backtraces->of_trace);
	if (!backtraces->of_trace)
		return rs_fail_memory(err);
	for (size_t i = 0; i < births->count; i++) {
		uint32_t trace = births->at[i].trace;

		if (trace < births->traces.count && backtraces->of_trace[trace] == 0 &&
		    add_trace(backtraces, trace, err) < 0)
			return err->code;
	}
	return backtraces->types->failed ? rs_fail_memory(err) : RS_OK;
}

int rs_backtraces_open(struct rs_types *types, struct rs_backtraces **backtraces,
		       struct rs_error *err)
{
	struct rs_backtraces *made = calloc(1, sizeof *made);

	*backtraces = NULL;
	if (!made)
		return rs_fail_memory(err);
	made->types = made->callers.types = made->blame.types = types;
	made->births = &types->heap->subject->image->births;
	if (add_traces(made, err) < 0) {
		rs_backtraces_close(made);
		return err->code;
	}
	*backtraces = made;
	return RS_OK;
}

void rs_backtraces_close(struct rs_backtraces *backtraces)
{
	if (!backtraces)
		return;
	rs_array_free(backtraces);
	rs_map_free(&backtraces->by_callers);
	free(backtraces->of_trace);
	rs_map_free(&backtraces->callers.known);
	rs_blame_free(&backtraces->blame);
	rs_map_free(&backtraces->recalled);
	rs_array_free(&backtraces->frames);
	rs_bytes_free(&backtraces->names);
	rs_map_free(&backtraces->places);
	free(backtraces);
}

uint32_t rs_backtraces_id(const struct rs_backtraces *backtraces, const struct rs_birth *birth)
{
	return birth ? backtraces->of_trace[birth->trace] : 0;
}

bool rs_backtraces_has_culprit(struct rs_backtraces *backtraces, uint32_t id)
{
	struct backtrace *backtrace = backtraces->at[id - 1];

	if (!backtrace->judged)
		backtrace->has_culprit =
			rs_blame_find(&backtraces->blame, chain_of(backtrace), &backtrace->blamed);
	backtrace->judged = true;
	return backtrace->has_culprit;
}

static uint32_t place_of(struct rs_backtraces *backtraces, const char *text)
{
	const uint32_t *known = rs_map_find(&backtraces->places, &text, sizeof text);
	uint32_t place = (uint32_t)backtraces->names.count;

	if (known || !*text)
		return known ? *known : 0;
	rs_bytes_append(&backtraces->names, text, strlen(text) + 1);
	backtraces->names.failed |=
		!rs_map_add(&backtraces->places, &text, sizeof text, &place, sizeof place);
	return place;
}

/* False if there is no room for all of it. */
static bool show_caller(struct rs_backtraces *backtraces, const struct rs_caller *caller)
{
	const struct rs_module *module = caller->module;

	for (size_t i = 0; i < caller->line_count; i++) {
		const struct rs_source_line *line = &caller->lines[i];
		struct rootscan_caller *shown = &backtraces->lines[backtraces->shown.caller_count];

		if (backtraces->shown.caller_count == MOST_LINES ||
		    backtraces->names.count > MOST_NAMES)
			return false;
		backtraces->shown.caller_count++;
		*shown = (struct rootscan_caller){
			.address = module && module->unloaded ? 0 : caller->pc,
			.module_offset = module ? rs_caller_site(caller) - module->bias : 0,
			.line = line->line,
			.column = line->column,
			.flags = (i + 1 < caller->line_count ? ROOTSCAN_CALLER_INLINED : 0U) |
				 (caller->pc == 0 ? ROOTSCAN_CALLER_INTERPRETED : 0U)
		};
		shown->function = place_of(backtraces, line->function);
		shown->file = place_of(backtraces, line->file);
		shown->module = place_of(backtraces, module ? module->path : "");
	}
	return true;
}

const struct rootscan_backtrace *rs_backtraces_get(struct rs_backtraces *backtraces, uint32_t id)
{
	struct rootscan_backtrace *shown = &backtraces->shown;

	*shown = (struct rootscan_backtrace){ .callers = backtraces->lines };
	if (id == 0)
		return shown;
	const struct backtrace *backtrace = backtraces->at[id - 1];
	size_t done = 0;

	rs_backtraces_has_culprit(backtraces, id);
	rs_map_free(&backtraces->places);
	backtraces->names.count = 0;
	rs_bytes_append(&backtraces->names, "", 1);
	while (done < backtrace->count && show_caller(backtraces, backtrace->callers[done]))
		done++;
	shown->names = (const char *)backtraces->names.at;
	shown->names_size = backtraces->names.count;
	shown->blamed = (uint32_t)rs_min(backtrace->blamed, rs_max(shown->caller_count, 1) - 1);
	shown->cut = backtrace->cut || done < backtrace->count;
	return backtraces->names.failed || backtraces->types->failed ? NULL : shown;
}

static size_t common_length(const struct backtrace *a, const struct backtrace *b)
{
	size_t length = 0;

	while (length < rs_min(a->count, b->count) && a->callers[length] == b->callers[length])
		length++;
	return length;
}

int rs_backtraces_compare(const struct rs_backtraces *backtraces, uint32_t a, uint32_t b)
{
	const struct backtrace *left = backtraces->at[a - 1];
	const struct backtrace *right = backtraces->at[b - 1];
	size_t common = common_length(left, right);

	if (common < rs_min(left->count, right->count))
		return rs_compare((uintptr_t)left->callers[common],
				  (uintptr_t)right->callers[common]);
	return left->count != right->count ? rs_compare(left->count, right->count)
					   : rs_compare(right->cut, left->cut);
}

bool rs_backtraces_may_be(struct rs_backtraces *backtraces, uint32_t id, uint32_t other)
{
	const struct backtrace *backtrace = backtraces->at[id - 1];

	return backtrace->cut &&
	       common_length(backtrace, backtraces->at[other - 1]) == backtrace->count &&
	       rs_backtraces_has_culprit(backtraces, id);
}
