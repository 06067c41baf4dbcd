#include "libheap/runtimes/runtimes.h"

#include <stdio.h>

#include "libimage/elf/module_files.h"

static const struct runtime {
	const char *name;
	const char *libraries[2]; /* how their names begin */
	const char *symbol;       /* of a program that has it linked in */
	const char *section;      /* of any module */
} go = { "Go", .section = ".go.buildinfo" }, jvm = { "the JVM", .libraries = { "libjvm.so" } },
  v8 = { "V8", .libraries = { "libnode.so", "libv8.so" }, .symbol = "_ZN2v82V810GetVersionEv" },
  cpython = { "CPython", .libraries = { "libpython" }, .symbol = "PyObject_Malloc" },
  dotnet = { ".NET", .libraries = { "libcoreclr.so" },
	     .symbol = "DotNetRuntimeContractDescriptor" };

static const struct runtime *const runtimes[] = { &go, &jvm, &v8, &cpython, &dotnet };

static bool is_in(const struct rs_heap *heap, const struct runtime *runtime,
		  const struct rs_module *module)
{
	struct rs_modules *modules = heap->subject->modules;
	struct rs_symbol symbol;

	for (size_t i = 0; i < RS_COUNT(runtime->libraries) && runtime->libraries[i]; i++)
		if (strncmp(module->name, runtime->libraries[i], strlen(runtime->libraries[i])) ==
		    0)
			return true;
	if (runtime->section)
		return rs_range_size(rs_module_section(modules, module, runtime->section)) > 0;
	return runtime->symbol && module->executable &&
	       rs_modules_lookup(modules, module, runtime->symbol, &symbol);
}

bool rs_module_is_go(const struct rs_heap *heap, const struct rs_module *module)
{
	return is_in(heap, &go, module);
}

static bool is_loaded(const struct rs_heap *heap, const struct runtime *runtime)
{
	const struct rs_modules *modules = heap->subject->modules;

	for (size_t i = 0; i < rs_modules_count(modules); i++)
		if (is_in(heap, runtime, rs_modules_at(modules, i)))
			return true;
	return false;
}

void rs_heap_note_runtimes(struct rs_heap *heap, uint64_t unsplit_bytes)
{
	char *names = heap->runtimes;

	for (size_t i = 0, length = 0; i < RS_COUNT(runtimes); i++)
		if (is_loaded(heap, runtimes[i]))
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
