#include "libheap/findings/core_doubts.h"

#include <elf.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "arch/arch.h"
#include "libheap/words.h"

#define CODE "core-may-lack-roots"
#define FIX "; use `rootscan record`"
/* The kernel puts a new mapping just below another. What points further off is mostly noise. */
#define NEAR (64 * RS_MIB)

enum {
	GUARD_INSTALL = 102,    /* MADV_GUARD_INSTALL, from Linux 6.13 */
	ARGUMENTS_TO_CALL = 32, /* bytes of code */
	FIELDS_APART = 4,       /* an address and its size, in words */
	CODE_PIECE = 32768
};

static uint64_t libc_function(const struct rs_heap *heap, const char *name)
{
	struct rs_modules *modules = heap->subject->modules;
	uint64_t address = 0;

	for (size_t i = 0; address == 0 && i < rs_modules_count(modules); i++)
		if (rs_module_is_libc(rs_modules_at(modules, i)))
			address = rs_modules_export(modules, rs_modules_at(modules, i), name);
	return address;
}

static bool holds_word(const struct rs_heap *heap, struct rs_range range, uint64_t word)
{
	for (struct rs_word_walk walk = rs_word_walk_over(heap, range);
	     word != 0 && rs_word_walk_next(&walk);)
		if (walk.word == word)
			return true;
	return false;
}

/* Whether the loader has bound any module to a function of the C library. With lazy binding, that
 * means that it was called. */
static bool is_bound(const struct rs_heap *heap, const char *name)
{
	const struct rs_modules *modules = heap->subject->modules;
	uint64_t function = libc_function(heap, name);

	for (size_t i = 0; i < rs_modules_count(modules); i++)
		if (!rs_module_is_libc(rs_modules_at(modules, i)) &&
		    holds_word(heap, rs_modules_at(modules, i)->data, function))
			return true;
	return false;
}

static const struct rs_module *module_at_auxv(const struct rs_heap *heap, uint64_t type)
{
	return rs_modules_find(heap->subject->modules, rs_image_auxv(heap->subject->image, type));
}

/* In a static program, or 0. */
static uint64_t own_function(const struct rs_heap *heap, const char *name)
{
	const struct rs_module *program = module_at_auxv(heap, AT_PHDR);
	struct rs_symbol symbol;

	return program && rs_modules_lookup(heap->subject->modules, program, name, &symbol)
		       ? symbol.start
		       : 0;
}

/* ---- The program's code ---- */

static bool leads_to(const struct rs_heap *heap, struct rs_branch branch, uint64_t function)
{
	uint8_t entry[RS_BRANCH_BYTES];

	if (!branch.indirect && branch.address == function)
		return true;
	if (!branch.indirect && (rs_modules_read(heap->subject->modules, branch.address, entry,
						 sizeof entry) < sizeof entry ||
				 !rs_branch_decode(entry, branch.address, &branch)))
		return false;
	return branch.indirect && rs_heap_word(heap, branch.address) == function;
}

static bool hides_memory(const struct rs_heap *heap, const uint8_t *code, uint64_t address,
			 uint64_t madvise_at)
{
	struct rs_branch branch;

	if (!rs_sets_third_argument(code, MADV_DONTDUMP) &&
	    !rs_sets_third_argument(code, GUARD_INSTALL))
		return false;
	for (size_t at = 0; at < ARGUMENTS_TO_CALL; at++)
		if (rs_branch_decode(code + at, address + at, &branch) &&
		    leads_to(heap, branch, madvise_at))
			return true;
	return false;
}

/* Libraries are not searched: many have such a call for a feature that is seldom on. */
static void doubt_program(const struct rs_heap *heap, struct rs_notes *notes)
{
	const struct rs_module *program = module_at_auxv(heap, AT_PHDR);
	uint64_t madvise_at = libc_function(heap, "madvise");

	if (program && !holds_word(heap, program->data, madvise_at))
		madvise_at = own_function(heap, "madvise");
	if (!program || madvise_at == 0)
		return;
	for (uint64_t at = program->range.start; at < program->data.start; at += CODE_PIECE) {
		uint8_t code[CODE_PIECE + ARGUMENTS_TO_CALL + RS_BRANCH_BYTES] = { 0 };

		if (rs_modules_read(heap->subject->modules, at, code, sizeof code) == 0)
			return;
		for (size_t i = 0; i < CODE_PIECE; i++) {
			if (!hides_memory(heap, code + i, at + i, madvise_at))
				continue;
			rs_notes_gap(notes, CODE, 0, 0,
				     "the code at %#" PRIx64 " asks for MADV_DONTDUMP or a guard "
				     "region, and gdb does not say what it left out for that" FIX,
				     at + i);
			return;
		}
	}
}

/* ---- Its pointers ---- */

/* Whether the word is what mmap gives, unlike a number or a pointer that is partly overwritten. */
static bool is_lost_mapping(const struct rs_heap *heap, uint64_t address, uint64_t word)
{
	const struct rs_mappings *mappings = &heap->subject->image->mappings;

	if (word % RS_PAGE != 0 || word >> 32 == 0)
		return false;
	size_t index = rs_array_search(mappings, word);
	const struct rs_mapping *above = index < mappings->count ? &mappings->at[index] : NULL;

	/* Below the vDSO lie the kernel's clocks, and below the stack room to grow. */
	if (!above || above->range.start <= word || above->name[0] == '[')
		return false;
	uint64_t size = above->range.start - word;
	struct rs_range fields = { address - FIELDS_APART * RS_WORD,
				   address + (FIELDS_APART + 1) * RS_WORD };

	/* A large mapping is aligned for huge pages, which leaves some room above it. */
	for (struct rs_word_walk walk = rs_word_walk_over(heap, fields); rs_word_walk_next(&walk);)
		if (walk.word % RS_PAGE == 0 && size - walk.word <= RS_HUGE_PAGE)
			return true;
	return size <= NEAR;
}

static bool doubt_range(const struct rs_heap *heap, struct rs_range range, struct rs_notes *notes)
{
	for (struct rs_word_walk walk = rs_word_walk_over(heap, range); rs_word_walk_next(&walk);) {
		if (!is_lost_mapping(heap, walk.address, walk.word))
			continue;
		rs_notes_gap(notes, CODE, 0, walk.word,
			     "the word at %#" PRIx64 " points to %#" PRIx64
			     ", which is unmapped, or "
			     "which gdb left out under MADV_DONTDUMP" FIX,
			     walk.address, walk.word);
		return true;
	}
	return false;
}

static void doubt_pointers(const struct rs_heap *heap, const struct rs_sources *sources,
			   struct rs_notes *notes)
{
	struct rs_block_walk blocks = { .blocks = &heap->blocks };

	for (size_t i = 0; i < sources->list.count; i++) {
		struct rs_range range = sources->list.at[i].range;
		const struct rs_module *module =
			rs_modules_find(heap->subject->modules, range.start);

		if (!(module && rs_module_is_libc(module)) && doubt_range(heap, range, notes))
			return;
	}
	for (uint64_t start; (start = rs_block_walk_next(&blocks));)
		if (doubt_range(heap, rs_blocks_range(&heap->blocks, start), notes))
			return;
}

static bool is_blank(const struct rs_memory *memory, struct rs_range range)
{
	for (struct rs_extent run; rs_memory_next(memory, &range, &run);)
		if (run.content != RS_ZERO)
			return false;
	return true;
}

static void doubt_stacks_of(const struct rs_heap *heap, const struct rs_module *lister,
			    struct rs_notes *notes)
{
	const struct rs_image *image = heap->subject->image;

	for (struct rs_word_walk walk = rs_word_walk_over(heap, lister->data);
	     rs_word_walk_next(&walk);) {
		const struct rs_mapping *mapping = rs_mappings_find(&image->mappings, walk.word);

		if (mapping && mapping->name[0] == '\0' && walk.word % RS_PAGE != 0 &&
		    !rs_modules_find(heap->subject->modules, mapping->range.start) &&
		    is_blank(&image->memory, mapping->range))
			rs_notes_gap(notes, CODE, 0, mapping->range.start,
				     "the core has zeroes for the stacks at %#" PRIx64
				     ", as gdb writes past a guard region" FIX,
				     mapping->range.start);
	}
}

/* glibc's loader, or libpthread before 2.34, lists the stacks that ended threads have left, and
 * those hold their TLS vectors. */
static void doubt_spare_stacks(const struct rs_heap *heap, struct rs_notes *notes)
{
	const struct rs_module *loader = module_at_auxv(heap, AT_BASE);

	for (size_t i = 0; i < rs_modules_count(heap->subject->modules); i++) {
		const struct rs_module *module = rs_modules_at(heap->subject->modules, i);

		if (module == loader || RS_BEGINS(module->name, "libpthread"))
			doubt_stacks_of(heap, module, notes);
	}
}

static bool is_from_gdb(const struct rs_image *image)
{
	for (size_t i = 0; i < image->notes.count; i++)
		if (strcmp(image->notes.at[i].code, "core-from-gdb") == 0)
			return true;
	return false;
}

void rs_core_doubt_memory(const struct rs_heap *heap, struct rs_notes *notes)
{
	if (!is_from_gdb(heap->subject->image))
		return;
	doubt_spare_stacks(heap, notes);
	doubt_program(heap, notes);
}

void rs_core_doubt_leaks(const struct rs_heap *heap, const struct rs_sources *sources,
			 struct rs_notes *notes)
{
	/* In a process that cannot have given advice, such pointers are merely stale. */
	if (is_from_gdb(heap->subject->image) &&
	    (!module_at_auxv(heap, AT_BASE) || is_bound(heap, "madvise")))
		doubt_pointers(heap, sources, notes);
	if (!heap->subject->image->deposits.listed &&
	    (is_bound(heap, "epoll_ctl") || own_function(heap, "epoll_ctl") != 0 ||
	     rs_mappings_named(&heap->subject->image->mappings, "anon_inode:[io_uring]")))
		rs_notes_gap(
			notes, "kernel-data-unread", 0, 0,
			"the process uses epoll or io_uring, and the file lacks the pointers that "
			"the kernel keeps for those" FIX);
}
