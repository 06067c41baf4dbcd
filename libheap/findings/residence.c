#include "libheap/findings/residence.h"

#include "libheap/findings/usage.h"

uint64_t rs_block_resident(const struct rs_heap *heap, uint64_t start)
{
	struct rs_range block = rs_blocks_range(&heap->blocks, start);
	uint64_t size = rs_range_size(block);

	return size < RS_PAGE ? size : rs_present_in(heap->subject->image, block);
}

void rs_folds_unwritten(const struct rs_heap *heap, const struct rs_retention *retention,
			uint64_t *unwritten)
{
	const struct rs_blocks *blocks = &heap->blocks;
	uint64_t done = 0;

	for (size_t i = 0; i < heap->claimed.count; i++) {
		struct rs_range rest = heap->claimed.at[i];

		for (struct rs_extent run;
		     rs_memory_next(&heap->subject->image->memory, &rest, &run);) {
			while (run.content != RS_PRESENT && done < run.range.end) {
				struct rs_range gap = { rs_max(run.range.start, done),
							run.range.end };
				uint64_t start = rs_blocks_find(blocks, gap.start);

				if (start == 0 && (start = rs_blocks_next(blocks, gap)) == 0)
					break;
				uint64_t size = rs_blocks_size(blocks, start);

				unwritten[retention->fold_of[rs_blocks_rank(blocks, start)]] +=
					size - rs_block_resident(heap, start);
				done = start + size;
			}
		}
	}
}
