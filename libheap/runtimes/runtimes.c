#include "libheap/runtimes/runtimes.h"

#include <stdio.h>

#include "libheap/runtimes/runtime.h"
#include "libimage/elf/module_files.h"

/* A row for each folder, which defines rs_FOLDER_runtime. */
#define EACH_RUNTIME(ROW) ROW(go) ROW(jvm) ROW(v8) ROW(cpython) ROW(dotnet)

#define DECLARE(folder) extern const struct rs_runtime rs_##folder##_runtime;
#define ADDRESS(folder) &rs_##folder##_runtime,

EACH_RUNTIME(DECLARE)

static const struct rs_runtime *const runtimes[] = { EACH_RUNTIME(ADDRESS) };

static bool is_in(struct rs_modules *modules, const struct rs_runtime *runtime,
		  const struct rs_module *module)
{
	struct rs_symbol symbol;

	for (size_t i = 0; i < RS_COUNT(runtime->libraries) && runtime->libraries[i]; i++)
		if (RS_BEGINS(module->name, runtime->libraries[i]))
			return true;
	if (runtime->section)
		return rs_range_size(rs_module_section(modules, module, runtime->section)) > 0;
	return runtime->symbol && module->executable &&
	       rs_modules_lookup(modules, module, runtime->symbol, &symbol);
}

static const struct rs_module *home_of(struct rs_modules *modules, const struct rs_runtime *runtime,
				       bool in_program)
{
	for (size_t i = 0; i < rs_modules_count(modules); i++)
		if ((!in_program || rs_modules_at(modules, i)->executable) &&
		    is_in(modules, runtime, rs_modules_at(modules, i)))
			return rs_modules_at(modules, i);
	return NULL;
}

const struct rs_runtime *rs_find_readable_runtime(const struct rs_heap *heap,
						  const struct rs_module **module)
{
	for (size_t i = 0; i < RS_COUNT(runtimes); i++)
		if (runtimes[i]->read &&
		    (*module = home_of(heap->subject->modules, runtimes[i], false)) != NULL)
			return runtimes[i];
	return NULL;
}

const struct rs_interpreter *rs_interpreter_at(size_t row)
{
	return row < RS_COUNT(runtimes) ? runtimes[row]->interpreter : NULL;
}

const struct rs_module *rs_find_interpreter(struct rs_modules *modules, uint32_t *row)
{
	const struct rs_module *module;

	for (*row = 0; *row < RS_COUNT(runtimes); ++*row)
		if (runtimes[*row]->interpreter &&
		    (module = home_of(modules, runtimes[*row], false)) != NULL)
			return module;
	return NULL;
}

bool rs_program_needs_no_malloc(const struct rs_heap *heap)
{
	for (size_t i = 0; i < RS_COUNT(runtimes); i++)
		if (runtimes[i]->needs_no_malloc &&
		    home_of(heap->subject->modules, runtimes[i], true))
			return true;
	return false;
}

void rs_heap_note_runtimes(struct rs_heap *heap, uint64_t unsplit_bytes)
{
	char *names = heap->runtimes;

	for (size_t i = 0, length = 0; i < RS_COUNT(runtimes); i++)
		if (runtimes[i] != heap->runtime &&
		    home_of(heap->subject->modules, runtimes[i], false))
			length +=
				(size_t)snprintf(names + length, sizeof heap->runtimes - length,
						 "%s%s", length ? " and " : "", runtimes[i]->name);
	if (names[0] == '\0')
		return;
	char message[sizeof heap->notes.at->message];

	snprintf(message, sizeof message,
		 "objects in the heap of %s were not checked for leaks: %.1f MiB of mappings, that "
		 "heap among them, were scanned as roots and not split into blocks",
		 names, (double)unsplit_bytes / RS_MIB);
	if (heap->blocks.count > 0)
		rs_notes_remark(&heap->notes, "runtime-heap",
				"%s; the verdicts are on malloc's blocks alone", message);
	else
		rs_notes_gap(&heap->notes, "runtime-heap", 0, 0,
			     "%s; there is no block from malloc, so nothing was checked: use the "
			     "runtime's own profiler",
			     message);
}

void rs_runtimes_note_unwatched(struct rs_modules *modules, struct rs_notes *notes)
{
	for (size_t i = 0; i < RS_COUNT(runtimes); i++)
		if (home_of(modules, runtimes[i], false))
			rs_notes_remark(notes, "runtime-unwatched",
					"only calls of malloc were sampled, and %s %s",
					runtimes[i]->name,
					runtimes[i]->unwatched ? runtimes[i]->unwatched
							       : "makes its objects without it; "
								 "for those, use its own profiler");
}
