#include "libheap/allocators/foreign.h"

#include <stdio.h>

#include "libheap/allocators/glibc/glibc.h"
#include "libheap/allocators/musl/absent.h"
#include "libheap/runtimes/runtimes.h"
#include "libheap/words.h"
#include "libimage/elf/loader.h"

/* By a symbol, or by text that a stripped static build still has. */
static const struct {
	const char *name;
	const char *symbol;
	const char *text;
} signatures[] = {
	{ "jemalloc", "mallctl", "<jemalloc>: " },
	{ "tcmalloc", "tc_malloc", "tcmalloc: " },
	{ "mimalloc", "mi_malloc", "mimalloc: " },
	{ "AddressSanitizer's allocator", "__asan_init", NULL },
	{ "ThreadSanitizer's allocator", "__tsan_init", NULL },
	{ "LeakSanitizer's allocator", "__lsan_init", NULL },
	{ "Scudo", "__scudo_print_stats", "Scudo ERROR" },
	{ "snmalloc", "sn_malloc", NULL },
	{ "rpmalloc", "rpmalloc", NULL },
};

static bool defines(const struct rs_heap *heap, const struct rs_module *module, const char *name)
{
	struct rs_symbol symbol;

	return rs_modules_lookup(heap->subject->modules, module, name, &symbol);
}

static const char *name_of(const struct rs_heap *heap, const struct rs_module *module)
{
	for (size_t i = 0; i < RS_COUNT(signatures); i++)
		if (defines(heap, module, signatures[i].symbol))
			return signatures[i].name;
	for (size_t i = 0; i < RS_COUNT(signatures); i++)
		if (signatures[i].text && rs_module_has_text(heap, module, signatures[i].text))
			return signatures[i].name;
	return NULL;
}

static bool is_read(const struct rs_heap *heap, const char *name)
{
	return name && strstr(heap->allocators, name);
}

/* A program may also have a malloc that it keeps to itself. */
static const struct rs_module *find_replacement(const struct rs_heap *heap,
						const struct rs_module *program)
{
	const struct rs_module *module = rs_loader_definer(heap->subject->modules, "malloc");

	if (module && !rs_module_is_libc(module))
		return module;
	return program && !rs_module_is_libc(program) && defines(heap, program, "malloc") ? program
											  : NULL;
}

static void refuse(struct rs_heap *heap, const char *name, const struct rs_module *module)
{
	const struct rs_image *image = heap->subject->image;
	char readers[sizeof heap->allocators] = "";

	for (size_t i = 0, length = 0; i < rs_allocator_count; i++, length = strlen(readers))
		snprintf(readers + length, sizeof readers - length, "%s%s", length ? ", " : "",
			 rs_allocators[i]->name);
	rs_error_set(
		&heap->unreadable, RS_EUNSUPPORTED, 0,
		"process %d (%s) allocates with %s%s%.200s, which rootscan cannot read; run the "
		"program with one that it can: %s",
		image->pid, image->name, name ? name : "an unknown allocator", module ? " in " : "",
		module ? module->path : "", readers);
}

/* musl's is its loader too, and may go by that name. */
static bool is_main_libc(const struct rs_heap *heap, const struct rs_module *module)
{
	return rs_module_is_libc(module) &&
	       (strncmp(module->name, "libc", 4) == 0 ||
		strncmp(module->name, "ld-musl", 7) == 0) &&
	       defines(heap, module, "__libc_start_main");
}

static void note_unused(struct rs_heap *heap)
{
	snprintf(heap->allocators, sizeof heap->allocators, "glibc");
	rs_notes_remark(&heap->notes, "heap-unused", "the process has never called malloc");
}

static void check_without_libc(struct rs_heap *heap, const struct rs_module *program)
{
	const char *name = program ? name_of(heap, program) : NULL;

	if (!name && rs_musl_explain_absence(heap))
		return;
	if (program && !name && rs_module_is_go(heap, program))
		snprintf(heap->allocators, sizeof heap->allocators, RS_NO_ALLOCATOR);
	else if (program && !name && program->tls_size > 0 && rs_glibc_is_unused(heap, program))
		note_unused(heap);
	else
		refuse(heap, name, program);
}

void rs_heap_check_foreign(struct rs_heap *heap)
{
	struct rs_modules *modules = heap->subject->modules;
	const struct rs_module *libc = NULL;
	const struct rs_module *program = NULL;
	bool found = heap->allocators[0] != '\0';

	if (heap->unreadable.code != RS_OK)
		return;
	for (size_t i = 0; i < rs_modules_count(modules); i++) {
		const struct rs_module *module = rs_modules_at(modules, i);

		if (module->executable)
			program = module;
		if (!libc && is_main_libc(heap, module))
			libc = module;
	}
	const struct rs_module *replacement = libc ? find_replacement(heap, program) : NULL;
	const char *name = replacement ? name_of(heap, replacement) : NULL;

	if (replacement && !is_read(heap, name) && (name || heap->blocks.count == 0)) {
		refuse(heap, name, replacement);
	} else if (replacement && !name) {
		rs_notes_gap(
			&heap->notes, "allocator-replaced", 0, 0,
			"%.150s replaces malloc; only the blocks of %s were checked, which are all "
			"if it merely passes calls on",
			replacement->path, heap->allocators);
	} else if (!found && !libc) {
		check_without_libc(heap, program);
	} else if (found || rs_musl_explain_absence(heap)) {
		return;
	} else if (!rs_glibc_is_unused(heap, libc)) {
		rs_error_set(
			&heap->unreadable, RS_EUNSUPPORTED, 0,
			"the main arena of %.200s was not found in process %d; it was overwritten, "
			"or that glibc is not one of 2.28 to 2.43, which rootscan reads",
			libc->path, heap->subject->image->pid);
	} else {
		note_unused(heap);
	}
}
