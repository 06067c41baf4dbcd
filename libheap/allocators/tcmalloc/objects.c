/* The objects of the allocator's own that only their C++ type gives away. */
#include "libheap/allocators/tcmalloc/tcmalloc.h"
#include "libheap/words.h"

/* It is among the first blocks of its span. The limit bounds the reading of modules' files. */
enum {
	FIRST_BLOCKS = 64,
	MOST_LOOKUPS = 4096
};

/* By the C++ ABI: the word before a virtual table leads to the type, and that to its name. */
bool rs_tcmalloc_is_table_of(const struct tcmalloc *tcmalloc, uint64_t table, const char *type_name)
{
	struct rs_modules *modules = tcmalloc->heap->subject->modules;
	char name[64] = "";
	uint64_t type = 0;
	uint64_t name_at = 0;

	rs_modules_read(modules, table - RS_WORD, &type, sizeof type);
	rs_modules_read(modules, type + RS_WORD, &name_at, sizeof name_at);
	rs_modules_read(modules, name_at, name, sizeof name - 1);
	return strstr(name, type_name) != NULL;
}

/* Older versions make a default MallocExtension at start-up, and lose it when they register their
 * own. That is no leak of the program's. */
int rs_tcmalloc_hold_extension(struct tcmalloc *tcmalloc, uint64_t span_start)
{
	struct rs_heap *heap = tcmalloc->heap;
	struct rs_range first = { span_start, span_start + FIRST_BLOCKS * RS_WORD };
	uint64_t last_table = 0;

	for (struct rs_word_walk walk = rs_word_walk_over(heap, first);
	     tcmalloc->type_lookups < MOST_LOOKUPS && rs_word_walk_next(&walk);) {
		if (walk.word == last_table || !rs_range_holds(tcmalloc->module->range, walk.word))
			continue;
		last_table = walk.word;
		tcmalloc->type_lookups++;
		if (rs_tcmalloc_is_table_of(tcmalloc, walk.word, "15MallocExtension")) {
			tcmalloc->type_lookups = MOST_LOOKUPS;
			return rs_heap_hold(heap, walk.address);
		}
	}
	return RS_OK;
}

/* Newer versions remember where the last mapping ends, which is where another may begin. */
int rs_tcmalloc_claim_hint(struct tcmalloc *tcmalloc)
{
	struct rs_heap *heap = tcmalloc->heap;
	unsigned lookups = 0;

	for (struct rs_word_walk walk = rs_word_walk_over(heap, tcmalloc->module->data);
	     lookups < MOST_LOOKUPS && rs_word_walk_next(&walk);) {
		if (walk.word == 0 || walk.word % RS_PAGE != 0)
			continue;
		uint64_t table = rs_heap_word(heap, walk.address - RS_WORD);

		if (!rs_range_holds(tcmalloc->module->range, table) ||
		    !rs_heap_is_mapped(heap, (struct rs_range){ walk.word, walk.word + RS_WORD }))
			continue;
		lookups++;
		if (rs_tcmalloc_is_table_of(tcmalloc, table, "16MmapSysAllocator"))
			return rs_heap_claim_metadata(
				heap, (struct rs_range){ walk.address, walk.address + RS_WORD });
	}
	return RS_OK;
}
