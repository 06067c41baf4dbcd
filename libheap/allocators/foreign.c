#include "libheap/allocators/foreign.h"

#include <stdio.h>

#include "libheap/allocators/preloaded.h"
#include "libheap/allocators/table.h"
#include "libheap/words.h"

/* Those that are known, and have no reader. */
static const struct rs_allocator unread[] = {
	{ "AddressSanitizer's allocator", .symbol = "__asan_init" },
	{ "ThreadSanitizer's allocator", .symbol = "__tsan_init" },
	{ "LeakSanitizer's allocator", .symbol = "__lsan_init" },
	{ "Scudo", .symbol = "__scudo_print_stats", .text = "Scudo ERROR" },
	{ "snmalloc", .symbol = "sn_malloc" },
	{ "rpmalloc", .symbol = "rpmalloc" },
};

static bool defines(const struct rs_heap *heap, const struct rs_module *module, const char *name)
{
	struct rs_symbol symbol;

	return rs_modules_lookup(heap->subject->modules, module, name, &symbol);
}

/* The readers come last first: the early ones are those that a program may carry beside its malloc.
 */
static const struct rs_allocator *known(size_t index)
{
	return index < rs_allocator_count ? rs_allocators[rs_allocator_count - 1 - index]
					  : &unread[index - rs_allocator_count];
}

static const char *name_of(const struct rs_heap *heap, const struct rs_module *module)
{
	size_t count = module ? rs_allocator_count + RS_COUNT(unread) : 0;

	for (size_t i = 0; i < count; i++)
		if (known(i)->symbol && defines(heap, module, known(i)->symbol))
			return known(i)->name;
	for (size_t i = 0; i < count; i++)
		if (known(i)->text &&
		    rs_module_has_text(heap->subject->modules, module, known(i)->text))
			return known(i)->name;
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
	const struct rs_module *module = rs_heap_malloc_definer(heap);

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

static void explain_absence(struct rs_heap *heap, const struct rs_module *libc,
			    const struct rs_module *program, bool needs_no_malloc)
{
	const char *name = libc ? NULL : name_of(heap, program);

	for (size_t i = 0; !name && i < rs_allocator_count; i++)
		if (rs_allocators[i]->explain_absence &&
		    rs_allocators[i]->explain_absence(heap, libc, program))
			return;
	if (!name && needs_no_malloc)
		snprintf(heap->allocators, sizeof heap->allocators, "none");
	else
		refuse(heap, name, program);
}

void rs_heap_check_foreign(struct rs_heap *heap, bool needs_no_malloc)
{
	struct rs_modules *modules = heap->subject->modules;
	const struct rs_module *libc = NULL;
	const struct rs_module *program = rs_modules_program(modules);

	for (size_t i = 0; i < rs_modules_count(modules); i++) {
		const struct rs_module *module = rs_modules_at(modules, i);

		if (!libc && is_main_libc(heap, module))
			libc = module;
	}
	const struct rs_module *replacement = libc ? find_replacement(heap, program) : NULL;
	const char *name = name_of(heap, replacement);

	if (replacement && !is_read(heap, name) && (name || heap->blocks.count == 0)) {
		refuse(heap, name, replacement);
	} else if (replacement && !name) {
		rs_notes_gap(
			&heap->notes, "allocator-replaced", 0, 0,
			"%.150s replaces malloc; only the blocks of %s were checked, which are all "
			"if it merely passes calls on",
			replacement->path, heap->allocators);
	} else if (heap->allocators[0] == '\0') {
		explain_absence(heap, libc, program, needs_no_malloc);
	}
}
