/* Older versions make a default MallocExtension at start-up, and lose it when they register their
 * own. That is no leak of the program's. */
#include "libheap/survey.h"
#include "libheap/tcmalloc/tcmalloc.h"

/* It is among the first blocks of its span. The limit bounds the reading of modules' files. */
enum {
	FIRST_BLOCKS = 64,
	MOST_LOOKUPS = 4096
};

/* By the C++ ABI: the word before a virtual table leads to the type, and that to its name. */
static bool is_table_of_extension(struct rs_modules *modules, uint64_t table)
{
	static const char wanted[] = "15MallocExtension";
	char name[sizeof wanted] = "";
	uint64_t type = 0;
	uint64_t name_at = 0;

	rs_modules_read(modules, table - RS_WORD, &type, sizeof type);
	rs_modules_read(modules, type + RS_WORD, &name_at, sizeof name_at);
	rs_modules_read(modules, name_at, name, sizeof name);
	return memcmp(name, wanted, sizeof name) == 0;
}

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
		if (is_table_of_extension(heap->subject->modules, walk.word)) {
			tcmalloc->type_lookups = MOST_LOOKUPS;
			return rs_heap_hold(heap, walk.address);
		}
	}
	return RS_OK;
}
