/* The collector's memory, and what it would take to get the free part back. */
#include "libheap/runtimes/dotnet/dotnet.h"
#include "libheap/runtimes/runtime.h"

static const struct rs_keeper keeper = {
	.name = "the .NET collector",
	.unit = "page",
	.apart = "with GC.AllocateArray if they must be pinned. The collector moves the others "
		 "together itself, with DOTNET_GCConserveMemory=5",
};

static const struct rs_release holes = {
	.keeper = &keeper,
	.why_not_yet = "It lies between objects. The collector seldom compacts old objects, and by "
		       "default never large ones.",
	.advice = "Set DOTNET_GCConserveMemory=5, which compacts a heap that has many holes; or "
		  "take large arrays from an ArrayPool.",
};

static const struct rs_release spare = {
	.keeper = &keeper,
	.why_not_yet =
		"The collector keeps it committed for the objects to come, and gives it back "
		"bit by bit after later collections.",
	.advice = "After a burst, call GC.Collect(2, GCCollectionMode.Aggressive). To keep less "
		  "for good, lower DOTNET_GCgen0size, or set DOTNET_GCHeapHardLimit.",
};

static int claim_spare(struct rs_heap *heap, struct rs_range range)
{
	heap->committed_bytes += rs_memory_present_in(&heap->subject->image->memory, range);
	return rs_heap_add_tract(heap, range, 0, &spare);
}

/* Divides `range` among the regions in it and the room between them. */
static int divide(struct rs_dn *dn, struct rs_range range)
{
	const struct rs_clr_regions *regions = &dn->regions;
	struct rs_heap *heap = dn->heap;

	for (size_t i = rs_array_search(regions, range.start);
	     i < regions->count && regions->at[i].objects.start < range.end; i++) {
		const struct rs_clr_region *region = &regions->at[i];
		struct rs_range used = { region->reserved.start, region->objects.end };

		if (claim_spare(heap, (struct rs_range){ range.start, used.start }) < 0 ||
		    rs_heap_add_tract(heap, used, 0, &holes) < 0)
			return heap->err->code;
		range.start = used.end;
	}
	return claim_spare(heap, range);
}

int rs_dn_claim(struct rs_dn *dn)
{
	struct rs_heap *heap = dn->heap;
	const struct rs_ranges *reserved = &dn->regions.reserved;
	struct rs_range tables = dn->regions.tables;

	for (size_t i = 0; i < reserved->count; i++) {
		struct rs_range range = reserved->at[i];
		size_t next = rs_array_search(&heap->claimed, range.start);

		if (next < heap->claimed.count && heap->claimed.at[next].start < range.end)
			return rs_dn_refuse(dn, "a region lies in malloc's memory", range.start);
	}
	for (size_t i = 0; i < reserved->count; i++) {
		if (!rs_ranges_insert(&heap->traced, reserved->at[i]))
			return rs_fail_memory(heap->err);
		if (rs_heap_claim(heap, reserved->at[i]) < 0 || divide(dn, reserved->at[i]) < 0)
			return heap->err->code;
	}
	return tables.end != 0 ? rs_heap_claim_metadata(heap, tables) : RS_OK;
}
