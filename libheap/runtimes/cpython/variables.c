/* In Python everything reaches everything, by way of classes, functions and their globals. So the
 * slots of modules and classes are owners and no edges, and each object has one home among them. */
#include <ctype.h>
#include <stdio.h>

#include "libheap/runtimes/cpython/dict.h"
#include "libheap/runtimes/cpython/members.h"
#include "libheap/runtimes/cpython/names.h"
#include "libheap/runtimes/cpython/scalars.h"
#include "libheap/runtimes/cpython/visitor.h"

enum {
	MOST_VARIABLES = 1 << 14, /* a namespace with more is used as a table */
	DEEPEST_CLASS = 4,
	NAME_SIZE = 128,
	PATH_SIZE = (DEEPEST_CLASS + 2) * NAME_SIZE,
};

struct finder {
	struct rs_owners *owners;
	struct rs_heap *heap;
	const struct rs_py *py;
	struct rs_map homes;    /* the objects that have one */
	struct rs_map standard; /* the names of the standard library's modules */
	bool is_standard;       /* the module at hand */
	bool failed;
	struct {
		RS_ARRAY_OF(struct rs_py_reference);
	} modules;
};

struct scope {
	struct finder *finder;
	const char *name;
	int depth; /* 0 for a module */
	bool is_script;
};

/* Whether it is the object's home, which is the first variable that asks for that. */
static bool add(struct finder *finder, const char *name, const char *what, enum rs_claim claim,
		uint64_t slot, uint64_t value)
{
	struct rs_owner owner = { RS_TIER_VARIABLE,     RS_SOURCE_GLOBAL, .address = slot,
				  .name = (char *)name, .what = what,     .claim = claim };

	if (finder->is_standard) {
		owner.tier = RS_TIER_LOCAL;
		owner.depth = RS_PY_STANDARD_DEPTH;
	}
	if (rs_map_find(&finder->homes, &value, sizeof value))
		owner.claim = RS_CLAIM_COPY;
	else if (claim != RS_CLAIM_COPY)
		finder->failed |= !rs_map_add(&finder->homes, &value, sizeof value, &value, 0);
	finder->failed |= !rs_owners_add_variable(finder->owners, finder->heap, owner, slot, value);
	return owner.claim != RS_CLAIM_COPY;
}

/* A script's loops leave their last entries in its globals. */
static enum rs_claim claim_of(const struct scope *scope, const char *name,
			      const struct rs_py_type *type)
{
	if (strcmp(name, "_") == 0)
		return RS_CLAIM_COPY;
	bool is_code = type && (type->kind == RS_PY_TYPE || type->kind == RS_PY_FUNCTION ||
				type->kind == RS_PY_LRU_CACHE);

	return scope->is_script && islower((uint8_t)*name) && !is_code &&
			       !rs_py_derives(type, "logging.Logger")
		       ? RS_CLAIM_LOOSE
		       : RS_CLAIM_FIRM;
}

static rs_py_see see_variable;

static void visit_dict(struct finder *finder, uint64_t address, uint64_t most, rs_py_see *see,
		       void *context)
{
	struct rs_py_object dict;
	uint64_t length;

	if (rs_py_object_at(finder->py, address, &dict) && dict.type->kind == RS_PY_DICT &&
	    rs_py_length(finder->py, &dict, &length) && length <= most)
		rs_py_visit(finder->py, &dict, see, context);
}

/* Only a class that has a name is a namespace. Those that a program makes without end are data. */
static bool see_variable(void *context, const struct rs_py_reference *reference)
{
	const struct scope *scope = context;
	struct finder *finder = scope->finder;
	const struct rs_py *py = finder->py;
	char name[NAME_SIZE], path[PATH_SIZE];

	if (reference->naming != RS_PY_VALUE ||
	    !rs_blocks_find(&finder->heap->blocks, reference->value) ||
	    !rs_py_identifier(py, reference->name, name, sizeof name))
		return true;
	snprintf(path, sizeof path, "%s.%s", scope->name, name);
	if (add(finder, path, scope->depth ? "an attribute of a class" : "a variable of a module",
		claim_of(scope, name, rs_py_type_of(py, reference->value)), reference->slot,
		reference->value) &&
	    rs_py_type_at(py, reference->value) && scope->depth < DEEPEST_CLASS)
		visit_dict(finder, rs_py_word(py, reference->value + py->layout.tp_dict),
			   MOST_VARIABLES, see_variable,
			   &(struct scope){ finder, path, scope->depth + 1, false });
	return !finder->failed;
}

static bool see_standard_name(void *context, const struct rs_py_reference *reference)
{
	struct finder *finder = context;
	char name[NAME_SIZE];

	if (reference->naming == RS_PY_KEY &&
	    rs_py_text(finder->py, reference->value, name, sizeof name) &&
	    !rs_map_find(&finder->standard, name, strlen(name)))
		finder->failed |= !rs_map_add(&finder->standard, name, strlen(name), name, 0);
	return true;
}

static void enter_module(struct finder *finder, uint64_t key, char name[NAME_SIZE])
{
	rs_py_text(finder->py, key, name, NAME_SIZE);
	finder->is_standard = rs_map_find(&finder->standard, name, strcspn(name, ".")) != NULL;
}

static bool see_module(void *context, const struct rs_py_reference *reference)
{
	struct finder *finder = context;
	const struct rs_py *py = finder->py;
	const struct rs_py_type *type = rs_py_type_of(py, reference->value);
	uint64_t slot = reference->value + py->layout.module_dict;
	char name[NAME_SIZE + sizeof ".__dict__"];

	if (reference->naming != RS_PY_VALUE || !type || type->kind != RS_PY_MODULE)
		return true;
	enter_module(finder, reference->name, name);
	if (!add(finder, name, "a module", RS_CLAIM_FIRM, reference->slot, reference->value))
		return true;
	memcpy(strchr(name, '\0'), ".__dict__", sizeof ".__dict__");
	if (add(finder, name, "the table of a module's variables", RS_CLAIM_FIRM, slot,
		rs_py_word(py, slot)))
		finder->failed |= !rs_array_push(&finder->modules, *reference);
	return !finder->failed;
}

/* .assume.import-order: a module that defines an object comes before those that import it. */
static void add_interpreter(struct finder *finder, const struct rs_py_interpreter *interpreter)
{
	const struct rs_py *py = finder->py;
	uint64_t script = rs_py_dict_get(py, interpreter->modules, "__main__");
	struct rs_py_object names;

	if (rs_py_object_at(py, rs_py_dict_get(py, interpreter->sysdict, "stdlib_module_names"),
			    &names))
		rs_py_visit(py, &names, see_standard_name, finder);
	finder->modules.count = 0;
	visit_dict(finder, interpreter->modules, UINT64_MAX, see_module, finder);
	for (int is_script = 0; is_script <= 1; is_script++)
		for (size_t i = 0; i < finder->modules.count; i++) {
			const struct rs_py_reference *module = &finder->modules.at[i];
			char name[NAME_SIZE];

			if ((module->value == script) != is_script)
				continue;
			enter_module(finder, module->name, name);
			visit_dict(finder, rs_py_word(py, module->value + py->layout.module_dict),
				   MOST_VARIABLES, see_variable,
				   &(struct scope){ finder, name, 0, is_script });
		}
}

static bool is_state(const struct rs_map *states, uint64_t word)
{
	return rs_map_find(states, &word, sizeof word) != NULL;
}

/* The globals of the interpreter and its modules, and any pointer to its state or a thread's, lead
 * to nearly everything. They become one owner, after Python's variables. A program that has the
 * interpreter linked in keeps the names of its own. */
static bool gather_own_state(struct rs_owners *owners, const struct rs_py *py)
{
	RS_CLEANUP(rs_map_free) struct rs_map states = { 0 };
	bool is_pure = strstr(py->module->name, "python") != NULL;
	struct rs_owner own = { RS_TIER_LIBC, RS_SOURCE_GLOBAL, .module = py->module,
				.what = "CPython's own state, with that of its threads" };

	for (size_t i = 0; i < py->interpreters.count + py->threads.count; i++) {
		uint64_t state = i < py->threads.count
					 ? py->threads.at[i].state
					 : py->interpreters.at[i - py->threads.count].state.start;

		if (!is_state(&states, state) &&
		    !rs_map_add(&states, &state, sizeof state, &state, 0))
			return false;
	}
	for (size_t i = 0; i < owners->owned.count; i++) {
		struct rs_owned *owned = &owners->owned.at[i];
		struct rs_owner *owner = &owners->at[owned->owner];

		if (owner->module == py->module)
			owner->tier = RS_TIER_LIBC;
		if ((owner->module == py->module && (is_pure || strstr(owner->name, "+0x"))) ||
		    (owner->module && strstr(owner->module->path, "/lib-dynload/")) ||
		    (owner->tier < RS_TIER_LIBC && is_state(&states, owned->value)))
			owned->owner = (uint32_t)owners->count;
	}
	own.count = 1; /* until the owners are settled */
	own.name = strdup("the interpreter");
	if (own.name && rs_array_push(owners, own))
		return true;
	free(own.name);
	return false;
}

/* An extension's global for what a variable has too is its copy, as of a class or a logger. */
static void yield_to_homes(struct finder *finder)
{
	const struct rs_owners *owners = finder->owners;

	for (const struct rs_owned *owned = owners->owned.at;
	     !finder->failed && owned < rs_array_end(&owners->owned); owned++)
		if (!owners->at[owned->owner].what && owners->at[owned->owner].module &&
		    rs_map_find(&finder->homes, &owned->value, sizeof owned->value))
			finder->failed = !rs_array_push(
				&finder->heap->weak,
				(struct rs_weak_slot){ owned->slot, RS_WEAK_PASSING });
}

bool rs_py_find_variables(struct rs_owners *owners, struct rs_heap *heap)
{
	const struct rs_py *py = heap->runtime_state;
	struct finder finder = { .owners = owners, .heap = heap, .py = py };

	finder.failed = !rs_py_find_strays(owners, heap) || !gather_own_state(owners, py);
	for (size_t i = 0; !finder.failed && i < py->interpreters.count; i++)
		add_interpreter(&finder, &py->interpreters.at[i]);
	yield_to_homes(&finder);
	rs_map_free(&finder.standard);
	rs_map_free(&finder.homes);
	rs_array_free(&finder.modules);
	return !finder.failed;
}
