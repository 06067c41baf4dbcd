/* What we read of CPython's objects is what the interpreter says of them (objects.py). */
#include <inttypes.h>
#include <stdio.h>

#include "libheap/graph/edges.h"
#include "libheap/runtimes/cpython/scalars.h"
#include "libheap/runtimes/cpython/structures.h"
#include "libheap/runtimes/cpython/visitor.h"
#include "libheap/runtimes/read.h"
#include "libthread/capture.h"
#include "tests/support/files.h"
#include "tests/support/target.h"
#include "tests/support/test.h"

/* Of one object, or by their name of one class. */
struct tally {
	uint64_t counted; /* references to it, or tracked instances, by us */
	uint64_t told;    /* tracked instances, by the interpreter */
	uint64_t edge_at; /* a slot that keeps it */
};

struct scene {
	struct rs_image image;
	struct rs_subject subject;
	struct rs_heap heap;
	const struct rs_py *py;
	struct rs_map tallies;
	struct rs_py_object listed; /* the last "object" */
	unsigned faults;
};

#define expect(scene, condition, ...) \
	((condition) ? (void)0 : (void)((scene)->faults++ < 40 && fprintf(stderr, __VA_ARGS__)))

static void free_scene(void *object)
{
	struct scene *scene = object;

	rs_map_free(&scene->tallies);
	rs_heap_free(&scene->heap);
	rs_subject_close(&scene->subject);
	rs_image_free(&scene->image);
}

static struct scene *capture(pid_t pid)
{
	struct scene *scene = defer(free_scene, allocate(sizeof *scene));
	struct rs_target target;
	const struct rs_capture_plan plan = {
		.target = &target, .max_pause_us = PATIENCE_US, .jobs = 1, .all_memory = true
	};
	struct rs_capture_cost cost = { 0 };
	struct rs_space space = RS_NO_SPACE;
	struct rs_error err;

	scene->subject.image = &scene->image;
	if (rs_target_open(&target, pid, pid, 0, &err) < 0 ||
	    rs_capture(&plan, &scene->image, &space, &cost, &err) < 0 ||
	    rs_heap_read(&scene->heap, &scene->subject, &err) < 0)
		fail_msg("%s", err.message);
	rs_space_close(&space);
	rs_target_close(&target);
	if (scene->heap.notes.incomplete)
		fail_msg("%s", scene->heap.notes.at[0].message);
	scene->py = scene->heap.runtime_state;
	return scene;
}

static struct tally *tally_of(struct scene *scene, const void *key, size_t size)
{
	struct tally *tally = rs_map_find(&scene->tallies, key, size);

	if (!tally)
		tally = rs_map_add(&scene->tallies, key, size, &(struct tally){ 0 }, sizeof *tally);
	assert_non_null(tally);
	return tally;
}

static struct tally *of_object(struct scene *scene, uint64_t address)
{
	return tally_of(scene, &address, sizeof address);
}

static struct tally *of_class(struct scene *scene, const char *name)
{
	return tally_of(scene, name, strlen(name));
}

static bool is_counted(const struct rs_py_reference *reference)
{
	return reference->hold == RS_PY_STRONG || reference->hold == RS_PY_TWIN;
}

static void note_edges(struct scene *scene, struct rs_range range)
{
	for (struct rs_reference_walk walk = rs_references_in(&scene->heap, range);
	     rs_reference_next(&walk);)
		if (!rs_range_holds(range, walk.target))
			of_object(scene, rs_blocks_origin(&scene->heap.blocks, walk.target))
				->edge_at = walk.slot;
}

static bool count_reference(void *context, const struct rs_py_reference *reference)
{
	struct scene *scene = context;
	struct rs_py_object target;

	if (reference->hold == RS_PY_BUFFER)
		note_edges(scene, reference->buffer);
	if (!is_counted(reference))
		return true;
	of_object(scene, reference->value)->counted++;
	expect(scene, rs_py_object_at(scene->py, reference->value, &target),
	       "a %s holds %#" PRIx64 " as %s, which is no object\n", scene->listed.type->name,
	       reference->value, reference->member ? reference->member : "an item");
	return true;
}

static bool is_tracked(const struct rs_py *py, const struct rs_py_object *object)
{
	const uint64_t gc_bits = 11;

	/* The collector of 3.12 hides them. */
	if (object->immortal)
		return false;
	if (py->layout.free_threaded)
		return rs_py_bits(py, object->address + gc_bits) & 1;
	return (object->type->flags & RS_PY_HAS_GC) && object->address != object->block.start &&
	       rs_py_word(py, object->address - py->layout.gc_head_size) != 0;
}

static void count_all(struct scene *scene)
{
	struct rs_block_walk walk = { .blocks = &scene->heap.blocks };
	const struct rs_py *py = scene->py;

	for (uint64_t start; (start = rs_block_walk_next(&walk)) != 0;) {
		if (!rs_py_object_in(py, rs_py_block(py, start), &scene->listed))
			continue;
		note_edges(scene, scene->listed.block);
		of_class(scene, scene->listed.type->name)->counted +=
			is_tracked(py, &scene->listed);
		rs_py_visit(py, &scene->listed, count_reference, scene);
	}
	note_edges(scene, py->module->data);
	note_edges(scene, py->interpreters.at->state);
}

struct search {
	const struct rs_py *py;
	uint64_t target;
	struct rs_py_reference found;
	uint64_t namespace;
};

static bool look_for(void *context, const struct rs_py_reference *reference)
{
	struct search *search = context;

	if (reference->naming == RS_PY_NAMESPACE)
		search->namespace = reference->value;
	if (reference->value == search->target && !is_counted(&search->found))
		search->found = *reference;
	return true;
}

static struct search search_in(const struct rs_py *py, uint64_t holder, uint64_t target)
{
	struct search search = { py, target, .found.hold = RS_PY_DATA };
	struct rs_py_object object;

	if (rs_py_object_at(py, holder, &object))
		rs_py_visit(py, &object, look_for, &search);
	return search;
}

static const char *step_between(const struct rs_py *py, uint64_t holder, uint64_t target)
{
	struct search search = search_in(py, holder, target);
	bool in_namespace = !is_counted(&search.found);
	const struct rs_py_reference found =
		in_namespace ? search_in(py, search.namespace, target).found : search.found;
	int64_t number = (int64_t)found.name;
	char text[64];

	if (!is_counted(&found))
		return "nothing";
	if (found.naming == RS_PY_INDEX || rs_py_int(py, found.name, &number))
		return format("[%" PRId64 "]", number);
	if (rs_py_text(py, found.name, text, sizeof text))
		return in_namespace || found.naming == RS_PY_ATTRIBUTE ? format(".%s", text)
								       : format("['%s']", text);
	return found.naming == RS_PY_KEY ? "key" : format(".%s", found.member);
}

static void check_object(struct scene *scene, uint64_t id, bool tracked, const char *name)
{
	bool found = rs_py_object_at(scene->py, id, &scene->listed);

	of_class(scene, name)->told += tracked && !(found && scene->listed.immortal);
	expect(scene, found && strcmp(scene->listed.type->name, name) == 0,
	       "the %s at %#" PRIx64 " is %s\n", name, id,
	       found ? scene->listed.type->name : "missing");
	if (!found)
		scene->listed.type = NULL;
}

/* The interpreter also lists what an object borrows from another, or has in a raw block. */
static void check_referent(struct scene *scene, uint64_t id)
{
	const struct rs_py_type *type = scene->listed.type;

	if (!type || !type->exact || type->kind == RS_PY_MODULE || type->kind == RS_PY_LRU_CACHE ||
	    RS_BEGINS(type->name, "_ctypes.") || rs_blocks_find(&scene->heap.blocks, id) == 0)
		return;
	struct rs_py_object object;

	expect(scene,
	       search_in(scene->py, scene->listed.address, id).found.hold != RS_PY_DATA ||
		       (type->kind == RS_PY_DICT && of_object(scene, id)->counted > 0),
	       "the visitor of a %s misses a %s\n", type->name,
	       rs_py_object_at(scene->py, id, &object) ? object.type->name : "referent");
}

static void check_line(struct scene *scene, char *line)
{
	const struct rs_py *py = scene->py;
	const char *kind = strsep(&line, " ");
	uint64_t id = strtoull(line, &line, 10);
	uint64_t second = strtoull(line, &line, 10);
	const char *text = line + (*line == ' ');
	struct rs_py_object object = { 0 };
	uint64_t start = rs_blocks_find(&scene->heap.blocks, id);
	const char *name = rs_py_object_at(py, id, &object) ? object.type->name : "nothing";
	uint64_t length;

	if (strcmp(kind, "object") == 0)
		check_object(scene, id, second, text);
	else if (strcmp(kind, "referent") == 0)
		check_referent(scene, id);
	else if (strcmp(kind, "step") == 0)
		expect(scene, strcmp(step_between(py, id, second), text) == 0, "%s of a %s is %s\n",
		       text, name, step_between(py, id, second));
	else if (strcmp(kind, "length") == 0)
		expect(scene, object.type && rs_py_length(py, &object, &length) && length == second,
		       "a %s does not have the length %" PRIu64 "\n", name, second);
	else if (strcmp(kind, "explained") == 0)
		expect(scene, object.count > 0 && object.count == of_object(scene, id)->counted,
		       "%#" PRIx64 " has %" PRIu64 " references, not %" PRIu64 "\n", id,
		       object.count, of_object(scene, id)->counted);
	else if (strcmp(kind, "unheld") == 0)
		expect(scene, object.type && of_object(scene, id)->edge_at == 0,
		       "the %s at %#" PRIx64 " is kept by %#" PRIx64 "\n", name, id,
		       of_object(scene, id)->edge_at);
	else if (strcmp(kind, "raw") == 0)
		expect(scene, start && !rs_py_object_in(py, rs_py_block(py, start), &object),
		       "the buffer at %#" PRIx64 " passes for an object\n", id);
	else
		expect(scene, strcmp(kind, "free") == 0 && start == 0, "%#" PRIx64 " is not %s\n",
		       id, kind);
}

static void check_tallies(struct scene *scene)
{
	const struct rs_py *py = scene->py;
	struct rs_block_walk walk = { .blocks = &scene->heap.blocks };
	struct rs_py_object object;

	for (size_t i = 0; i < py->types.count; i++) {
		const struct rs_py_type *type = py->types.at[i];
		const struct tally *tally = of_class(scene, type->name);

		for (size_t k = 0; k < rs_py_structure_count; k++)
			expect(scene,
			       strcmp(type->name, rs_py_structures[k].type_name) != 0 ||
				       (type->structure &&
					strcmp(type->name, type->structure->type_name) == 0),
			       "no row fits %s\n", type->name);
		expect(scene, tally->counted == tally->told, "%" PRIu64 " x %s, not %" PRIu64 "\n",
		       tally->counted, type->name, tally->told);
	}
	for (uint64_t start; (start = rs_block_walk_next(&walk)) != 0;)
		if (rs_py_object_in(py, rs_py_block(py, start), &object))
			expect(scene,
			       object.immortal || object.deferred ||
				       of_object(scene, object.address)->counted <= object.count,
			       "the %s at %#" PRIx64 " has fewer references than we count\n",
			       object.type->name, object.address);
}

static void objects_are_as_the_interpreter_says(void **state)
{
	const char *python = getenv("PYTHON") ? getenv("PYTHON") : "/usr/bin/python3";
	const char *account = format("%s/account", temporary_folder());
	/* A free-threaded build takes no other allocator, and has the debug hooks by that name too.
	 */
	const char *allocator = run(ARGV("env", *state, python, "-Sc", "")).status == 0
					? *state
					: "PYTHONMALLOC=mimalloc_debug";
	struct target *target = target_start_command(
		ARGV("env", allocator, python, "-S", "tests/targets/python/objects.py", account));
	struct scene *scene = capture(target->pid);
	char *lines = read_file(account);

	count_all(scene);
	for (char *line; (line = strsep(&lines, "\n")) && *line;)
		check_line(scene, line);
	check_tallies(scene);
	assert_int_equal(scene->faults, 0);
	assert_true(of_class(scene, "__main__.Item")->counted > 1000);
	target_finish(target);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test_with("by_default", objects_are_as_the_interpreter_says, "PYTHONMALLOC="),
		live_test_with("from_malloc", objects_are_as_the_interpreter_says,
			       "PYTHONMALLOC=malloc"),
		live_test_with("with_debug_hooks", objects_are_as_the_interpreter_says,
			       "PYTHONMALLOC=debug"),
	};

	return cmocka_run_group_tests_name("python_objects", tests, NULL, NULL);
}
