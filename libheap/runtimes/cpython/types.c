/* Types are found by their looks, since not every version can list the subclasses of all. */
#include "libheap/runtimes/cpython/types.h"

#include <stdio.h>

#include "libheap/runtimes/cpython/dict.h"
#include "libheap/runtimes/cpython/fields.h"
#include "libheap/runtimes/cpython/object.h"
#include "libheap/runtimes/cpython/scalars.h"
#include "libheap/words.h"

#define LARGEST_INSTANCE RS_GIB

enum {
	MOST_METATYPES = 16
};

static bool has_metatype(const struct rs_py *py, uint64_t address)
{
	for (int i = 0; i < MOST_METATYPES && rs_py_is(py, address, RS_PY_IS_TYPE); i++) {
		address = rs_py_word(py, address + py->layout.ob_type);
		if (address == py->type_type)
			return true;
	}
	return false;
}

/* A copy of a type does not point to itself. The collector clears the order of one that is dying.
 */
static bool knows_its_address(const struct rs_py *py, uint64_t address)
{
	const struct rs_py_layout *layout = &py->layout;
	uint64_t order = rs_py_word(py, address + layout->tp_mro);

	return rs_py_word(py, address + layout->tp_as_async) == address + layout->type_size ||
	       (rs_py_is(py, order, RS_PY_IS_TUPLE) &&
		rs_py_word(py, order + layout->tuple_items) == address);
}

static bool consider(struct rs_py *py, uint64_t address)
{
	const struct rs_py_layout *layout = &py->layout;
	struct rs_py_object object = { .address = address };
	struct rs_py_type type = { .address = address,
				   .index = (uint32_t)py->types.count,
				   .flags =
					   rs_mirror_word(py->mirror, address + layout->tp_flags) };

	if (!(type.flags & RS_PY_READY) || type.flags > UINT32_MAX || !has_metatype(py, address) ||
	    !knows_its_address(py, address) || rs_py_type_at(py, address) ||
	    ((type.flags & RS_PY_HEAP_TYPE) && !rs_py_read_count(py, &object)))
		return true;
	type.basic_size = rs_py_word(py, address + layout->tp_basicsize);
	type.item_size = rs_py_word(py, address + layout->tp_itemsize);
	type.preheader = (type.flags & RS_PY_HAS_GC ? layout->gc_head_size : 0) +
			 (type.flags & layout->preheader_flags ? 2 * RS_WORD : 0);
	if (type.basic_size < layout->object_size || type.basic_size > LARGEST_INSTANCE ||
	    type.item_size > LARGEST_INSTANCE)
		return true;
	if (type.flags & RS_PY_HEAP_TYPE)
		type.shared_keys = rs_py_word(py, address + layout->ht_cached_keys);
	struct rs_py_type *kept =
		rs_map_add(&py->type_at, &address, sizeof address, &type, sizeof type);
	size_t bit = rs_py_sieve_bit(address);

	py->type_sieve[bit / 64] |= UINT64_C(1) << bit % 64;
	return kept && rs_array_push(&py->types, kept);
}

static bool find_static(struct rs_py *py)
{
	const struct rs_modules *modules = py->subject->modules;
	bool done = true;

	for (size_t i = 0; i < rs_modules_count(modules); i++) {
		struct rs_word_walk walk =
			rs_word_walk_over(py->heap, rs_modules_at(modules, i)->data);

		while (done && rs_word_walk_next(&walk))
			if (walk.word >= RS_PAGE && walk.word % RS_WORD == 0)
				done = consider(py, walk.address - py->layout.ob_type);
	}
	return done;
}

static bool find_in_blocks(struct rs_py *py)
{
	struct rs_block_walk walk = { .blocks = &py->heap->blocks };
	uint64_t size = py->layout.type_size;
	bool done = true;

	for (uint64_t start = rs_block_walk_next(&walk), next; done && start != 0; start = next) {
		next = rs_block_walk_next(&walk);
		if (next - start < size)
			continue;
		uint64_t payload = rs_py_unwrap(py->heap, start);

		for (uint64_t at = payload; done && at <= payload + RS_PY_LARGEST_PREHEADER;
		     at += 2 * RS_WORD)
			if (rs_blocks_find(walk.blocks, at + size - 1) == start)
				done = consider(py, at);
	}
	return done;
}

static bool find_name(struct rs_py *py, struct rs_py_type *type)
{
	const struct rs_py_layout *layout = &py->layout;
	char module[RS_PY_NAME_SIZE / 2] = "";
	char own[RS_PY_NAME_SIZE / 2];
	char name[RS_PY_NAME_SIZE];

	if ((type->flags & RS_PY_HEAP_TYPE) &&
	    rs_py_text(py, rs_py_word(py, type->address + layout->ht_qualname), own, sizeof own))
		rs_py_text(py,
			   rs_py_dict_get(py, rs_py_word(py, type->address + layout->tp_dict),
					  "__module__"),
			   module, sizeof module);
	else
		rs_py_read_name(py, rs_py_word(py, type->address + layout->tp_name), own,
				sizeof own);
	if (strcmp(module, "builtins") == 0)
		module[0] = '\0';
	snprintf(name, sizeof name, "%s%s%s", module, module[0] ? "." : "",
		 own[0] ? own : "object of an unnamed type");
	type->name = rs_py_keep_name(py, name, strlen(name));
	return type->name != NULL;
}

/* Bases come first. A type is named when it is met, so bases that lead in a circle end there. */
static bool describe_all(struct rs_py *py)
{
	RS_AUTO_FREE uint32_t *waiting = calloc(py->types.count + 1, sizeof *waiting);
	bool done = waiting != NULL;

	for (size_t i = 0; done && i < py->types.count; i++) {
		const struct rs_py_type *next = py->types.at[i];
		size_t count = 0;

		for (; done && next && !next->name;
		     next = rs_py_type_at(py, rs_py_word(py, next->address + py->layout.tp_base))) {
			waiting[count++] = next->index;
			done = find_name(py, py->types.at[next->index]);
		}
		while (done && count-- > 0) {
			struct rs_py_type *type = py->types.at[waiting[count]];

			type->base = next && next->fields ? next : NULL;
			done = rs_py_find_fields(py, type);
			next = type;
		}
	}
	return done;
}

bool rs_py_find_types(struct rs_py *py)
{
	return find_static(py) && find_in_blocks(py) && describe_all(py);
}
