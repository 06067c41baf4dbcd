#include "libheap/sites/recorded.h"

#include <limits.h>

#include "base/map.h"
#include "libheap/graph/counts.h"
#include "libimage/elf/loader.h"
#include "protocol/birth_table.h"

struct reader {
	const struct rs_heap *heap;
	struct rs_births *births;
	struct rs_map traces;  /* by name, the index */
	struct rs_map modules; /* by name, the bias of an unloaded one */
	bool failed;           /* for lack of memory */
};

/* Any name will do: what lies nowhere reads as zeroes. */
static uint64_t place_of(const struct rs_heap *heap, uint32_t name)
{
	uint64_t chunk =
		rs_heap_word(heap, heap->birth_table + offsetof(struct rs_birth_table, chunks) +
					   name / RS_TABLE_CHUNK_UNITS * RS_WORD);

	return name && chunk ? chunk + name % RS_TABLE_CHUNK_UNITS * RS_TABLE_UNIT : 0;
}

static uint32_t name_at(const struct rs_heap *heap, uint64_t array, uint64_t index)
{
	return array ? (uint32_t)rs_heap_bits(heap, array + index * sizeof(uint32_t)) : 0;
}

static uint32_t trace_of(const struct rs_heap *heap, uint64_t block)
{
	uint64_t array = heap->birth_table + offsetof(struct rs_birth_table, root);
	uint32_t name = 0;

	for (unsigned level = 0; level < RS_TABLE_LEVELS; level++) {
		name = name_at(heap, array, rs_table_index(block, level));
		array = place_of(heap, name);
	}
	return name & RS_TABLE_NAMES_MODULE ? 0 : name;
}

/* Of the block, or of the aligned address in it that `*address` then gets. */
static uint32_t find_trace(const struct rs_heap *heap, struct rs_range block, uint64_t *address)
{
	uint32_t name = 0;

	for (uint64_t alignment = RS_WORD; name == 0; alignment *= 2) {
		*address = rs_align_up(block.start, alignment);
		if (!rs_range_holds(block, *address))
			return 0;
		name = trace_of(heap, *address);
		if (!rs_ranges_hold(&heap->padded, block.start))
			break;
	}
	return name;
}

/* Its bias among the modules. Without room there, it is one that leads to none. */
static uint64_t place_unloaded(struct reader *reader, uint32_t name,
			       const struct rs_table_module *record)
{
	const struct rs_subject *subject = reader->heap->subject;
	const uint64_t *known = rs_map_find(&reader->modules, &name, sizeof name);

	if (known)
		return *known;
	char path[PATH_MAX] = "";

	rs_memory_read(&subject->image->memory, place_of(reader->heap, name) + sizeof *record, path,
		       sizeof path - 1);
	const struct rs_module *module = rs_modules_add_unloaded(
		subject->modules, path,
		rs_cursor_over(record->build_id,
			       rs_min(record->build_id_size, sizeof record->build_id)));
	uint64_t bias = module ? module->bias : UINT64_C(1) << 62;

	reader->failed |= !rs_map_add(&reader->modules, &name, sizeof name, &bias, sizeof bias);
	return bias;
}

static uint64_t read_return(struct reader *reader, uint32_t name)
{
	const struct rs_heap *heap = reader->heap;
	const struct rs_memory *memory = &heap->subject->image->memory;
	struct rs_table_call call = { 0 };
	struct rs_table_module module = { 0 };

	rs_memory_read(memory, place_of(heap, name), &call, sizeof call);
	if (call.module != 0)
		rs_memory_read(memory, place_of(heap, call.module), &module, sizeof module);
	return module.unloaded ? call.returns_to - module.bias +
					 place_unloaded(reader, call.module, &module)
			       : call.returns_to;
}

/* Gives its index. `returns` gets its return addresses, at which it does not point yet. */
static uint32_t read_trace(struct reader *reader, uint32_t name, struct rs_addresses *returns)
{
	const struct rs_heap *heap = reader->heap;
	const uint32_t *known = rs_map_find(&reader->traces, &name, sizeof name);
	uint32_t index = (uint32_t)reader->births->traces.count;
	uint64_t place = place_of(heap, name);
	struct rs_table_trace head = { 0 };

	if (known)
		return *known;
	rs_memory_read(&heap->subject->image->memory, place, &head, sizeof head);
	struct rs_trace trace = { .return_count = rs_min(head.count, RS_TABLE_DEPTH),
				  .cut = head.cut != 0 };

	for (size_t i = 0; i < trace.return_count; i++) {
		uint64_t address = read_return(reader, name_at(heap, place + sizeof head, i));

		reader->failed |= !rs_array_push(returns, address);
	}
	reader->failed |= !rs_array_push(&reader->births->traces, trace) ||
			  !rs_map_add(&reader->traces, &name, sizeof name, &index, sizeof index);
	return index;
}

static bool keep_returns(struct rs_image *image, const struct rs_addresses *returns)
{
	uint64_t *kept = rs_image_allocate(image, (returns->count + 1) * sizeof *kept);

	if (kept && returns->count > 0)
		memcpy(kept, returns->at, returns->count * sizeof *kept);
	for (size_t i = 0; kept && i < image->births.traces.count; i++) {
		image->births.traces.at[i].returns = kept;
		kept += image->births.traces.at[i].return_count;
	}
	return kept != NULL;
}

int rs_births_read_recorded(const struct rs_heap *heap, const struct rs_heads *heads,
			    struct rs_error *err)
{
	struct rs_births *births = &heap->subject->image->births;
	struct reader reader = { .heap = heap, .births = births };
	RS_AUTO_FREE struct rs_addresses returns = { 0 };

	if (heap->birth_table == 0 || births->count > 0 || births->watched)
		return RS_OK;
	for (size_t i = 0; !reader.failed && i < heads->count; i++) {
		struct rs_range block = rs_blocks_range(&heap->blocks, heads->at[i].start);
		struct rs_birth birth = { .weight = 1 };
		uint32_t name = find_trace(heap, block, &birth.address);

		if (name == 0)
			continue;
		birth.trace = read_trace(&reader, name, &returns);
		birth.size = block.end - birth.address; /* the table does not keep what was asked */
		reader.failed |= !rs_array_push(births, birth);
	}
	rs_map_free(&reader.traces);
	rs_map_free(&reader.modules);
	if (!reader.failed && keep_returns(heap->subject->image, &returns))
		return RS_OK;
	births->count = births->traces.count = 0;
	return rs_fail_memory(err);
}

const char *rs_births_why_unrecorded(const struct rs_heap *heap)
{
	struct rs_modules *modules = heap->subject->modules;
	const struct rs_module *first = rs_loader_definer(modules, "malloc", NULL);

	if (!first)
		return "the program is linked statically, so nothing can be preloaded; link it "
		       "dynamically for this run, or use `rootscan blame` while it runs";
	if (heap->birth_table == 0)
		return "the process did not load the library that records them; let it keep the "
		       "LD_PRELOAD that it is given, let its user enter TMPDIR, and make it "
		       "neither set-uid nor set-gid";
	if (first->executable)
		return "the program has a malloc of its own, which passes by what is preloaded; "
		       "link the allocator as a shared library for this run, or use `rootscan "
		       "blame` while it runs";
	if (!rs_range_holds(first->range, heap->birth_table))
		return "an allocator is preloaded before the library that records them; put it at "
		       "the end of LD_PRELOAD, or set that for rootscan itself";
	if (rs_heap_word(heap, heap->birth_table + offsetof(struct rs_birth_table, full)))
		return "the process had no more memory to record them in; raise its `ulimit -v`";
	if (rs_heap_has_counts(heap))
		return "they did not come from malloc; for Python's objects, set "
		       "PYTHONMALLOC=malloc";
	return "they did not come from malloc, new or their kin, but from an allocator's own "
	       "functions, such as mallocx; allocate them with malloc for this run";
}
