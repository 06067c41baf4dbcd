#include "libheap/runtimes/cpython/calls.h"

#include "libheap/runtimes/cpython/chain.h"
#include "libheap/runtimes/cpython/code.h"
#include "libheap/runtimes/cpython/fields.h"
#include "libheap/runtimes/cpython/interpreter.h"
#include "libheap/runtimes/cpython/recall.h"

enum {
	OWNED_BY_GENERATOR = 1,
};

struct lister {
	struct rs_py py;
	struct rs_py_chain chain;
	struct rs_calls *calls;
	struct rs_map tids;
};

/* The index of the instruction that a frame is at; negative before its first. */
static int64_t progress_of(const struct rs_py *py, uint64_t frame, uint64_t code)
{
	const struct rs_py_layout *layout = &py->layout;
	uint64_t instruction = rs_py_word(py, frame + layout->frame_instruction);
	uint64_t first = code + layout->code_instructions;

	if (layout->code_instructions == RS_PY_ABSENT)
		return (int32_t)instruction;
	/* Free-threaded, each thread may run a copy. Those follow their number. */
	if (layout->code_copies != RS_PY_ABSENT) {
		uint64_t copy = (uint32_t)rs_py_bits(py, frame + layout->frame_copy_index);

		first = rs_py_word(py, rs_py_word(py, code + layout->code_copies) +
					       (1 + copy) * RS_WORD);
	}
	return (int64_t)(instruction - first) / RS_PY_CODE_UNIT;
}

/* As the interpreter does, this hides the frames of its own that only clean up after a call. */
static bool has_begun(const struct rs_py *py, uint64_t frame, uint64_t code, int64_t progress)
{
	const struct rs_py_layout *layout = &py->layout;

	return layout->code_prologue == RS_PY_ABSENT ||
	       (uint8_t)rs_py_bits(py, frame + layout->frame_owner) == OWNED_BY_GENERATOR ||
	       progress >= (int32_t)rs_py_bits(py, code + layout->code_prologue);
}

/* False if anything of it was missing. */
static bool add_call(struct lister *lister, pid_t tid, struct rs_py_running running)
{
	const struct rs_py *py = &lister->py;
	uint64_t code = rs_py_untag(rs_py_word(py, running.frame + py->layout.frame_code));

	if (!rs_py_is_code(py, code))
		return true;
	int64_t progress = progress_of(py, running.frame, code);

	if (!has_begun(py, running.frame, code, progress))
		return true;
	const struct rs_py_place *place = rs_py_place_of(py, &lister->calls->texts, code, progress);

	py->probe->failed |=
		!place ||
		!rs_array_push(lister->calls,
			       (struct rs_call){ .tid = tid,
						 .line = place->line,
						 .anchor = running.anchor,
						 .function = place->texts,
						 .file = place->texts + strlen(place->texts) + 1 });
	return place && place->whole;
}

/* A chain with a call left out would mislead, so it is given whole or not at all. */
static void add_calls(struct lister *lister, uint64_t thread_state)
{
	const struct rs_py *py = &lister->py;
	pid_t tid = rs_py_tid_of(py, &lister->tids, thread_state);
	size_t misses = py->probe->misses;
	size_t first = lister->calls->count;
	bool whole = true;

	if (!tid)
		return;
	rs_py_chain_read(py, thread_state, &lister->chain);
	for (size_t i = 0; i < lister->chain.count; i++)
		whole &= add_call(lister, tid, lister->chain.at[i]);
	if (!whole || py->probe->misses != misses)
		lister->calls->count = first;
}

static void list_calls(struct rs_probe *probe, const struct rs_interpreter_site *site,
		       struct rs_calls *calls)
{
	struct lister lister = { .calls = calls };
	struct rs_error err;

	probe->failed |= !rs_py_map_tids(&probe->subject->image->threads, &lister.tids);
	probe->failed |=
		rs_py_probe(&lister.py, probe, NULL, site->state, site->version, &err) == RS_ENOMEM;
	for (size_t i = 0; i < lister.py.threads.count; i++)
		add_calls(&lister, lister.py.threads.at[i].state);
	probe->failed |= lister.chain.failed;
	rs_array_free(&lister.chain);
	rs_map_free(&lister.tids);
	rs_py_close(&lister.py);
}

static void find(struct rs_probe *probe, const struct rs_module *module,
		 struct rs_interpreter_site *site)
{
	RS_CLEANUP(rs_py_close) struct rs_py py;
	struct rs_error err;
	int status = rs_py_probe(&py, probe, module, 0, 0, &err);

	probe->failed |= status == RS_ENOMEM;
	site->state = py.runtime;
	site->version = status == RS_OK ? py.layout.minor : 0;
}

const struct rs_interpreter rs_py_calls = { "Python", find, list_calls, rs_py_recall, RS_PY_LOOP };
