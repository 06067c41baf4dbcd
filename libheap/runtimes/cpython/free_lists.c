/* Until 3.13 a list is an array with a count, or a chain through some word of its objects. From
 * 3.14 on all are chains through the first word, each with its length. An entry counts only if its
 * block is dead, so a list that is being changed frees nothing in use. */
#include "libheap/runtimes/cpython/free_lists.h"

#include "libheap/runtimes/cpython/object.h"
#include "libheap/runtimes/runtime.h"

enum {
	ARRAY_LENGTH = 80,
	TUPLE_LENGTHS = 20,
	CHAIN_SIZE = 2 * RS_WORD,
};

static bool all_are_chains(const struct rs_py *py)
{
	return py->layout.free_lists_size != RS_PY_ABSENT;
}

/* The start of the block of a dead entry, or 0. */
static uint64_t dead_block(const struct rs_py *py, uint64_t entry, bool is_object)
{
	const struct rs_blocks *blocks = &py->heap->blocks;
	uint64_t start = entry % RS_WORD == 0 ? rs_blocks_find(blocks, entry) : 0;
	struct rs_py_object object = { .address = entry };

	if (start == 0 || entry - rs_py_unwrap(py->heap, start) > RS_PY_LARGEST_PREHEADER)
		return 0;
	uint64_t first = rs_py_word(py, entry);

	/* A link has taken the place of the count. */
	if (all_are_chains(py))
		return first == 0 || (first % RS_WORD == 0 && rs_blocks_find(blocks, first)) ? start
											     : 0;
	/* The keys that a dict has outgrown keep their count of 1. */
	if (!is_object)
		return first <= 1 ? start : 0;
	return (py->layout.free_threaded ? !rs_py_read_count(py, &object) : first == 0) ? start : 0;
}

/* Positive if the first entry of a list is as its count and its kind say, negative if it is not,
 * and 0 if that tells nothing. */
static int judge(const struct rs_py *py, uint64_t head, uint64_t count_at, enum rs_py_kind kind,
		 bool is_array)
{
	uint64_t entry = rs_py_word(py, head);
	const struct rs_py_type *type = rs_py_type_of(py, entry);
	bool of_its_kind =
		(type && type->kind == kind) || (kind == RS_PY_FLOAT && !all_are_chains(py));

	if ((uint32_t)rs_py_bits(py, count_at) != 0)
		return of_its_kind && dead_block(py, entry, true) ? 2 : -2;
	if (entry == 0)
		return 0;
	/* An array keeps the addresses of those that it gave out. */
	return is_array && rs_mirror_has(py->mirror, entry) ? 1 : -2;
}

static int judge_all(const struct rs_py *py, uint64_t state)
{
	const struct rs_py_layout *layout = &py->layout;
	bool chains = all_are_chains(py);
	int score = judge(py, state + layout->free_floats, state + layout->free_floats_count,
			  RS_PY_FLOAT, false) +
		    judge(py, state + layout->free_lists, state + layout->free_lists_count,
			  RS_PY_LIST, !chains) +
		    judge(py, state + layout->free_dicts, state + layout->free_dicts_count,
			  RS_PY_DICT, !chains);

	/* The first of 3.10 is the empty tuple, which lives. */
	for (uint64_t i = 1; i < TUPLE_LENGTHS; i++)
		score +=
			judge(py, state + layout->free_tuples + i * (chains ? CHAIN_SIZE : RS_WORD),
			      state + layout->free_tuples_count + i * (chains ? CHAIN_SIZE : 4),
			      RS_PY_TUPLE, false);
	return score;
}

/* `state`, moved to where the lists make the most sense; or 0 if they are empty or elsewhere. */
static uint64_t locate(const struct rs_py *py, uint64_t state)
{
	uint64_t best = 0;
	int best_score = 0;
	/* Where _Py_DebugOffsets is missing, no release has moved them. */
	int64_t reach = py->layout.debug_interpreters == RS_PY_ABSENT ? 0 : RS_PY_LARGEST_SHIFT;

	for (int64_t shift = 0; shift <= reach; shift = rs_py_next_shift(shift)) {
		int score = judge_all(py, state + (uint64_t)shift);

		/* One word that fits is chance, unless it is where it should be. */
		if (score > best_score && (shift == 0 || score > 2)) {
			best = state + (uint64_t)shift;
			best_score = score;
		}
	}
	return best;
}

/* A chain that loops ends where it comes round, since that block is gone. */
static void take_chain(const struct rs_py *py, uint64_t head, uint64_t link, bool of_objects)
{
	uint64_t entry = rs_py_word(py, head);

	for (uint64_t start; (start = dead_block(py, entry, of_objects)) != 0;
	     entry = link == RS_PY_ABSENT ? 0 : rs_py_word(py, entry + link))
		rs_heap_cached(py->heap, start);
}

static int take_array(const struct rs_py *py, uint64_t array, uint64_t count_at, bool of_objects)
{
	uint64_t count = rs_min((uint32_t)rs_py_bits(py, count_at), ARRAY_LENGTH);
	uint64_t last =
		count > 0 ? dead_block(py, rs_py_word(py, array + (count - 1) * RS_WORD), false)
			  : 0;

	/* Keys in use look like dead ones, and the last entry may be counted before it is stored.
	 * So that block stays, and has edges only if a dict claims it. */
	if (!of_objects && last != 0) {
		count--;
		if (rs_heap_hold(py->heap, last) < 0 ||
		    rs_heap_mute(py->heap, rs_py_block(py, last)) < 0)
			return py->heap->err->code;
	}
	for (uint64_t i = 0; i < count; i++)
		take_chain(py, array + i * RS_WORD, RS_PY_ABSENT, of_objects);
	return rs_heap_mute(py->heap, (struct rs_range){ array, array + ARRAY_LENGTH * RS_WORD });
}

int rs_py_take_free_lists(const struct rs_py *py, uint64_t state)
{
	const struct rs_py_layout *layout = &py->layout;

	state = locate(py, state);
	if (state == 0)
		return RS_OK;
	if (all_are_chains(py)) {
		for (uint64_t at = layout->free_floats;
		     at < layout->free_floats + layout->free_lists_size; at += CHAIN_SIZE)
			take_chain(py, state + at, 0, false);
		return RS_OK;
	}
	take_chain(py, state + layout->free_floats, layout->ob_type, true);
	take_chain(py, state + layout->free_slice, RS_PY_ABSENT, true);
	take_chain(py, state + layout->free_contexts, layout->context_weaklist, true);
	for (uint64_t i = 0; i < TUPLE_LENGTHS; i++)
		take_chain(py, state + layout->free_tuples + i * RS_WORD, layout->tuple_items,
			   true);
	if (layout->free_frames != RS_PY_ABSENT)
		take_chain(py, state + layout->free_frames, layout->ob_size + RS_WORD, true);
	if (take_array(py, state + layout->free_lists, state + layout->free_lists_count, true) <
		    0 ||
	    take_array(py, state + layout->free_dicts, state + layout->free_dicts_count, true) <
		    0 ||
	    take_array(py, state + layout->free_keys, state + layout->free_keys_count, false) < 0 ||
	    take_array(py, state + layout->free_async_values,
		       state + layout->free_async_values_count, true) < 0)
		return py->heap->err->code;
	return take_array(py, state + layout->free_async_sends,
			  state + layout->free_async_sends_count, true);
}
