#include "libheap/runtimes/cpython/interpreter.h"

#include "libheap/runtimes/cpython/dict.h"
#include "libheap/runtimes/cpython/scalars.h"
#include "libheap/runtimes/cpython/types.h"

#define KNOWN "rootscan reads the releases 3.10 to 3.14"

enum {
	UNNUMBERED_MINOR = 10, /* the last without Py_Version */
	RELEASE_CANDIDATE = 0xc,
	MOST_INTERPRETERS = 1 << 12,
	MOST_THREADS = 1 << 20,
	LARGEST_STATE = 1 << 20,
};

/* The address of a variable that the interpreter exports, or 0. */
static uint64_t symbol_of(const struct rs_py *py, const char *name)
{
	struct rs_modules *modules = py->subject->modules;
	struct rs_symbol symbol;

	/* A program that uses a variable of libpython may have been given the only live copy. */
	for (size_t i = 0; i < rs_modules_count(modules); i++)
		if (rs_modules_at(modules, i)->executable &&
		    rs_modules_lookup(modules, rs_modules_at(modules, i), name, &symbol))
			return symbol.start;
	return rs_modules_lookup(modules, py->module, name, &symbol) ? symbol.start : 0;
}

static uint64_t word_in_module(const struct rs_py *py, uint64_t address)
{
	uint64_t word = 0;

	return address && rs_py_read(py, address, &word, sizeof word) ? word : 0;
}

static bool take_debug_offsets(struct rs_py *py)
{
	struct rs_py_layout *layout = &py->layout;
	const struct {
		uint64_t *offset;
		uint64_t told_at;
	} told[] = {
		{ &layout->runtime_interpreters, layout->debug_interpreters },
		{ &layout->interpreter_size, layout->debug_interpreter_size },
		{ &layout->interpreter_id, layout->debug_interpreter_id },
		{ &layout->interpreter_next, layout->debug_interpreter_next },
		{ &layout->interpreter_threads, layout->debug_interpreter_threads },
		{ &layout->interpreter_gc, layout->debug_interpreter_gc },
		{ &layout->interpreter_modules, layout->debug_interpreter_modules },
		{ &layout->interpreter_sysdict, layout->debug_interpreter_sysdict },
		{ &layout->interpreter_builtins, layout->debug_interpreter_builtins },
		{ &layout->thread_next, layout->debug_thread_next },
		{ &layout->thread_interpreter, layout->debug_thread_interpreter },
	};
	uint64_t cookie = word_in_module(py, py->runtime);
	bool sane = memcmp(&cookie, "xdebugpy", sizeof cookie) == 0;

	for (size_t i = 0; i < RS_COUNT(told); i++) {
		*told[i].offset = word_in_module(py, py->runtime + told[i].told_at);
		sane = sane && *told[i].offset < LARGEST_STATE && *told[i].offset % RS_WORD == 0;
	}
	return sane;
}

/* The layout is that of the right release, with the GIL. */
static int adjust_layout(struct rs_py *py, struct rs_error *err)
{
	if (py->layout.debug_free_threaded == RS_PY_ABSENT)
		return RS_OK;
	rs_py_layout_of(py->layout.minor,
			word_in_module(py, py->runtime + py->layout.debug_free_threaded) != 0,
			&py->layout);
	return take_debug_offsets(py)
		       ? RS_OK
		       : rs_fail(err, RS_EUNSUPPORTED, "its table of offsets makes no sense");
}

static int choose_layout(struct rs_py *py, struct rs_error *err)
{
	py->version = (uint32_t)word_in_module(py, symbol_of(py, "Py_Version"));
	unsigned major = py->version ? py->version >> 24 : 3;
	unsigned minor = py->version ? py->version >> 16 & 0xff : UNNUMBERED_MINOR;

	if (major != 3 || !rs_py_layout_of(minor, false, &py->layout))
		return rs_fail(err, RS_EUNSUPPORTED, "it is version %u.%u, and " KNOWN, major,
			       minor);
	if (py->version && (py->version >> 4 & 0xf) < RELEASE_CANDIDATE)
		return rs_fail(err, RS_EUNSUPPORTED, "it is an alpha or beta of 3.%u, and " KNOWN,
			       minor);
	if (symbol_of(py, "_Py_NegativeRefcount") || symbol_of(py, "_Py_PrintReferences"))
		return rs_fail(err, RS_EUNSUPPORTED,
			       "it is a debug build, whose structures differ; use a release build");
	return adjust_layout(py, err);
}

static uint64_t dict_at(const struct rs_py *py, uint64_t slot)
{
	uint64_t dict = rs_py_word(py, slot);

	return rs_py_is(py, dict, RS_PY_IS_DICT) ? dict : 0;
}

/* A thread that is being added or removed may end the list early. */
static bool list_threads(struct rs_py *py, size_t index)
{
	uint64_t state = py->interpreters.at[index].state.start;
	uint64_t lap = 0;

	for (uint64_t thread = rs_py_word(py, state + py->layout.interpreter_threads), count = 1;
	     thread != 0 && thread != lap && py->threads.count < MOST_THREADS &&
	     rs_py_word(py, thread + py->layout.thread_interpreter) == state;
	     thread = rs_py_word(py, thread + py->layout.thread_next), count++) {
		if (!rs_array_push(&py->threads, (struct rs_py_thread){ thread, index }))
			return false;
		if ((count & (count - 1)) == 0)
			lap = thread;
	}
	return true;
}

static int compare_ids(const void *left, const void *right)
{
	return rs_compare(((const struct rs_py_interpreter *)left)->id,
			  ((const struct rs_py_interpreter *)right)->id);
}

static int list_interpreters(struct rs_py *py, struct rs_error *err)
{
	const struct rs_py_layout *layout = &py->layout;

	for (uint64_t state = rs_py_word(py, py->runtime + layout->runtime_interpreters);
	     state != 0; state = rs_py_word(py, state + layout->interpreter_next)) {
		const struct rs_py_interpreter interpreter = {
			.state = { state, state + layout->interpreter_size },
			.id = rs_py_word(py, state + layout->interpreter_id),
			.modules = dict_at(py, state + layout->interpreter_modules),
			.sysdict = dict_at(py, state + layout->interpreter_sysdict),
			.builtins = dict_at(py, state + layout->interpreter_builtins),
		};

		if (state % RS_WORD != 0 || state >> RS_ADDRESS_BITS != 0 ||
		    py->interpreters.count == MOST_INTERPRETERS)
			return rs_fail(err, RS_EUNSUPPORTED,
				       "its list of interpreters makes no sense");
		if (!rs_array_push(&py->interpreters, interpreter))
			return rs_fail_memory(err);
	}
	rs_array_sort(&py->interpreters, compare_ids);
	for (size_t i = 0; i < py->interpreters.count; i++)
		if (!list_threads(py, i))
			return rs_fail_memory(err);
	return RS_OK;
}

/* The sizes that the types give for themselves tell a build with other structures. */
static bool fits_layout(const struct rs_py *py)
{
	const struct rs_py_layout *layout = &py->layout;
	const struct rs_py_interpreter *first = py->interpreters.at;
	uint64_t object_type = rs_py_word(py, py->type_type + layout->tp_base);
	uint64_t dict_type = rs_py_word(py, first->sysdict + layout->ob_type);

	return rs_py_word(py, py->type_type + layout->ob_type) == py->type_type &&
	       rs_py_word(py, py->type_type + layout->tp_basicsize) == layout->heap_type_size &&
	       rs_py_word(py, object_type + layout->tp_basicsize) == layout->object_size &&
	       rs_py_word(py, dict_type + layout->tp_basicsize) == layout->dict_size &&
	       first->id == 0 && first->builtins != 0;
}

static uint32_t version_in_sys(const struct rs_py *py)
{
	int64_t version;

	return rs_py_int(py, rs_py_dict_get(py, py->interpreters.at->sysdict, "hexversion"),
			 &version)
		       ? (uint32_t)version
		       : 0;
}

static int find_state(struct rs_py *py, struct rs_error *err)
{
	py->runtime = symbol_of(py, "_PyRuntime");
	py->type_type = symbol_of(py, "PyType_Type");
	py->none = symbol_of(py, "_Py_NoneStruct");
	if (py->runtime == 0 || py->type_type == 0)
		return rs_fail(err, RS_EUNSUPPORTED,
			       "%s does not export _PyRuntime and PyType_Type; " KNOWN,
			       py->module->name);
	if (choose_layout(py, err) < 0 || list_interpreters(py, err) < 0)
		return err->code;
	if (py->interpreters.count == 0)
		return RS_OK;
	bool numbered = py->version != 0;

	if (!numbered)
		py->version = version_in_sys(py);
	if (!numbered && py->version >> 16 != (3 << 8 | UNNUMBERED_MINOR))
		return rs_fail(err, RS_EUNSUPPORTED,
			       "it is starting or ending, or is older than 3.10; " KNOWN);
	if (!fits_layout(py))
		return rs_fail(
			err, RS_EUNSUPPORTED,
			"it is starting or ending, or its structures are not those of a usual "
			"build of 3.%u",
			py->layout.minor);
	return RS_OK;
}

int rs_py_open(struct rs_py *py, struct rs_heap *heap, const struct rs_module *module)
{
	*py = (struct rs_py){ .subject = heap->subject,
			      .mirror = &heap->subject->image->mirror,
			      .heap = heap,
			      .module = module };
	return find_state(py, heap->err);
}

int rs_py_probe(struct rs_py *py, struct rs_probe *probe, const struct rs_module *module,
		uint64_t runtime, unsigned minor, struct rs_error *err)
{
	static const struct rs_mirror empty;

	*py = (struct rs_py){ .subject = probe->subject,
			      .mirror = &empty,
			      .probe = probe,
			      .module = module,
			      .runtime = runtime };
	if (module)
		return find_state(py, err);
	if (!rs_py_layout_of(minor, false, &py->layout))
		return rs_fail(err, RS_EUNSUPPORTED, KNOWN);
	return adjust_layout(py, err) < 0 ? err->code : list_interpreters(py, err);
}

void rs_py_close(struct rs_py *py)
{
	for (size_t i = 0; i < py->types.count; i++)
		free(py->types.at[i]->fields);
	rs_array_free(&py->types);
	rs_array_free(&py->interpreters);
	rs_array_free(&py->threads);
	rs_map_free(&py->type_at);
	rs_map_free(&py->names);
	rs_map_free(&py->impostors);
	rs_map_free(&py->thread_counts);
}
