#include "libheap/allocators/preloaded.h"

#include "libheap/allocators/allocator.h"
#include "libimage/elf/loader.h"
#include "protocol/birth_table.h"

/* It is not exported, lest the loader bind to it; but little lies before it. */
static uint64_t find_table(const struct rs_heap *heap, const struct rs_module *module)
{
	struct rs_range data = module->data;

	if (!RS_BEGINS(module->name, RS_PRELOAD_NAME) || rs_range_size(data) > 4 * RS_MIB)
		return 0;
	for (uint64_t at = rs_align_up(data.start, RS_WORD);
	     at + sizeof(struct rs_birth_table) <= data.end; at += RS_WORD)
		if (rs_heap_word(heap, at) == RS_BIRTH_TABLE_MAGIC)
			return at;
	return 0;
}

int rs_heap_claim_preloaded(struct rs_heap *heap)
{
	const struct rs_modules *modules = heap->subject->modules;

	for (size_t i = 0; heap->birth_table == 0 && i < rs_modules_count(modules); i++)
		heap->birth_table = find_table(heap, rs_modules_at(modules, i));
	if (heap->birth_table == 0)
		return RS_OK;
	int status =
		rs_heap_claim_metadata(heap, rs_modules_find(modules, heap->birth_table)->range);

	for (size_t i = 0; status == RS_OK && i < RS_TABLE_CHUNKS; i++) {
		uint64_t start = rs_heap_word(
			heap,
			heap->birth_table + offsetof(struct rs_birth_table, chunks) + i * RS_WORD);
		struct rs_range chunk = { start, start + RS_TABLE_CHUNK };

		if (start % RS_PAGE == 0 && rs_heap_is_mapped(heap, chunk))
			status = rs_heap_claim_metadata(heap, chunk);
	}
	rs_ranges_normalise(&heap->claimed);
	return status;
}

const struct rs_module *rs_heap_malloc_definer(const struct rs_heap *heap)
{
	struct rs_modules *modules = heap->subject->modules;

	return rs_loader_definer(modules, "malloc", rs_modules_find(modules, heap->birth_table));
}
