#include "libheap/runtimes/cpython/tables.h"

#include "libheap/runtimes/cpython/dict.h"
#include "libheap/runtimes/cpython/free_lists.h"
#include "libheap/runtimes/cpython/object.h"
#include "libheap/runtimes/cpython/scalars.h"
#include "libheap/runtimes/runtime.h"
#include "libheap/words.h"

enum {
	CACHE_ENTRIES = 4096,
	/* An entry of the method cache has a version, a counted name, and a borrowed value. */
	METHOD_NAME = RS_WORD,
	METHOD_VALUE = 2 * RS_WORD,
	METHOD_SIZE = 3 * RS_WORD,
	COLLECTOR_SIZE = 32 * RS_WORD, /* has all of its lists */
	INTERNED_PER_INTERPRETER_MINOR = 12,
};

static int mute_word(const struct rs_py *py, uint64_t slot)
{
	return rs_heap_mute(py->heap, (struct rs_range){ slot, slot + RS_WORD });
}

bool rs_py_is_linked(const struct rs_py *py, uint64_t head)
{
	uint64_t next = rs_align_down(rs_mirror_word(py->mirror, head), RS_WORD);
	uint64_t previous = rs_align_down(rs_mirror_word(py->mirror, head + RS_WORD), RS_WORD);

	return rs_align_down(rs_mirror_word(py->mirror, previous), RS_WORD) == head ||
	       rs_align_down(rs_mirror_word(py->mirror, next + RS_WORD), RS_WORD) == head;
}

/* The generations have changed within a version, so their heads are told by their links. */
static int mute_generations(const struct rs_py *py, uint64_t collector)
{
	for (uint64_t head = collector; head < collector + COLLECTOR_SIZE; head += RS_WORD)
		if (rs_py_is_linked(py, head) && rs_py_word(py, head + RS_WORD) >= RS_PAGE &&
		    rs_heap_mute(py->heap, (struct rs_range){ head, head + 2 * RS_WORD }) < 0)
			return py->heap->err->code;
	return RS_OK;
}

static bool has_name(const struct rs_py *py, uint64_t entry)
{
	uint64_t name = rs_py_word(py, entry + METHOD_NAME);

	return name == py->none || rs_py_is(py, name, RS_PY_IS_STR);
}

static bool is_method_cache(const struct rs_py *py, uint64_t cache)
{
	/* From both ends, where a wrong place shows. */
	for (uint64_t i = 0; i < CACHE_ENTRIES / 2; i++)
		if (!has_name(py, cache + i * METHOD_SIZE) ||
		    !has_name(py, cache + (CACHE_ENTRIES - 1 - i) * METHOD_SIZE))
			return false;
	return true;
}

/* Mutes the words that point to an object of that kind. */
static int mute_cache(const struct rs_py *py, uint64_t first, uint64_t stride, enum rs_py_kind kind)
{
	for (uint64_t slot = first; slot < first + CACHE_ENTRIES * stride; slot += stride) {
		uint64_t entry = rs_mirror_word(py->mirror, slot);
		const struct rs_py_type *type = entry ? rs_py_type_of(py, entry) : NULL;

		if (type && type->kind == kind && mute_word(py, slot) < 0)
			return py->heap->err->code;
	}
	return RS_OK;
}

/* `state` has been moved as far as the method cache has, which lies between the others. */
static int mute_caches(const struct rs_py *py, uint64_t state)
{
	const struct rs_py_layout *layout = &py->layout;
	uint64_t functions = state + layout->function_cache;

	for (uint64_t i = 0; i < CACHE_ENTRIES; i++)
		if (mute_word(py, state + layout->method_cache + i * METHOD_SIZE + METHOD_VALUE) <
		    0)
			return py->heap->err->code;
	if (layout->function_cache != RS_PY_ABSENT &&
	    (mute_cache(py, functions, 2 * RS_WORD, RS_PY_FUNCTION) < 0 ||
	     mute_cache(py, functions + RS_WORD, 2 * RS_WORD, RS_PY_CODE) < 0))
		return py->heap->err->code;
	return layout->type_cache == RS_PY_ABSENT
		       ? RS_OK
		       : mute_cache(py, state + layout->type_cache, RS_WORD, RS_PY_TYPE);
}

/* The length of a dict whose first keys are interned and their own values; else 0. */
static uint64_t count_interned(const struct rs_py *py, uint64_t address)
{
	struct rs_py_object dict;
	struct rs_py_str str;
	uint64_t length;

	if (rs_blocks_find(&py->heap->blocks, address) == 0 ||
	    !rs_py_object_at(py, address, &dict) || dict.type->kind != RS_PY_DICT ||
	    !rs_py_length(py, &dict, &length) || length < RS_PY_FEWEST_INTERNED)
		return 0;
	struct rs_py_keys keys =
		rs_py_keys_at(py, rs_py_word(py, address + py->layout.dict_keys), UINT64_MAX);

	for (uint64_t i = 0; i < rs_min(keys.count, RS_PY_FEWEST_INTERNED); i++) {
		uint64_t key = rs_py_word(py, rs_py_key_slot(&keys, i));

		if (key != rs_py_word(py, rs_py_key_slot(&keys, i) + RS_WORD) ||
		    (key != 0 && !(rs_py_str(py, key, &str) && str.interned)))
			return 0;
	}
	return length;
}

/* A program's own dict of such strings cannot have as many as the table of all. */
static void find_interned(const struct rs_py *py, struct rs_range range, uint64_t *best)
{
	struct rs_word_walk walk = rs_word_walk_over(py->heap, range);
	uint64_t most = count_interned(py, *best);

	while (rs_word_walk_next(&walk)) {
		uint64_t length = count_interned(py, walk.word);

		if (length > most) {
			most = length;
			*best = walk.word;
		}
	}
}

int rs_py_read_tables(const struct rs_py *py, struct rs_py_interpreter *interpreter)
{
	uint64_t state = interpreter->state.start;

	/* Most releases before 3.12 have one for all interpreters, in a variable without a symbol.
	 */
	find_interned(py, interpreter->state, &interpreter->interned);
	if (py->layout.minor < INTERNED_PER_INTERPRETER_MINOR && interpreter == py->interpreters.at)
		find_interned(py, py->module->data, &interpreter->interned);
	if (!py->layout.free_threaded &&
	    mute_generations(py, state + py->layout.interpreter_gc) < 0)
		return py->heap->err->code;
	for (int64_t shift = 0; shift <= RS_PY_LARGEST_SHIFT; shift = rs_py_next_shift(shift))
		if (is_method_cache(py, state + (uint64_t)shift + py->layout.method_cache))
			return mute_caches(py, state + (uint64_t)shift);
	return RS_OK;
}
