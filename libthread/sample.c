#include "libthread/sample.h"

#include "arch/arch.h"
#include "libthread/reading.h"

enum {
	PAGES = 256,
	WORDS = RS_PAGE / sizeof(uint64_t),
	SMALLEST_BLOCK = 16
};

struct tally {
	uint64_t pages;
	uint64_t linked_pages; /* with any pointer */
	uint64_t pointers;
	uint64_t distinct; /* within each page, so that a type or a root counts once */
	uint64_t runs;     /* of distinct pointers side by side */
};

static bool is_pointer(const struct rs_space *space, uint64_t word)
{
	const struct rs_mapping *mapping = rs_mappings_find(&space->mappings, word);

	return mapping && (mapping->access & RS_WRITE) && !rs_mapping_has_file(mapping);
}

static void count_page(struct tally *tally, const struct rs_space *space, const uint64_t *words)
{
	uint64_t seen[2 * WORDS] = { 0 };
	uint64_t before = tally->pointers;
	bool in_run = false;

	for (size_t i = 0; i < WORDS; i++) {
		uint64_t *slot = &seen[words[i] / sizeof *words % (RS_COUNT(seen) - 1)];
		bool pointer = is_pointer(space, words[i]);
		bool fresh = pointer && *slot != words[i];

		if (pointer)
			*slot = words[i];
		tally->pointers += pointer;
		tally->distinct += fresh;
		tally->runs += fresh && !in_run;
		in_run = pointer && (fresh || in_run);
	}
	tally->pages++;
	tally->linked_pages += tally->pointers > before;
}

static struct tally count_pages(const struct rs_space *space, const struct rs_memory *outline)
{
	RS_CLEANUP(rs_reading_end) struct rs_reading reading = { .space = space };
	uint64_t stride = rs_max(rs_memory_present_size(outline) / RS_PAGE / PAGES, 1) | 1;
	uint64_t offset = stride / 2 * RS_PAGE;
	struct tally tally = { 0 };
	uint64_t words[WORDS];

	for (size_t i = 0; i < outline->count; i++) {
		struct rs_range range = outline->at[i].range;

		if (outline->at[i].content != RS_PRESENT)
			continue;
		for (; offset < rs_range_size(range); offset += stride * RS_PAGE)
			if (rs_reading_copy(&reading, range.start + offset, words, RS_PAGE) ==
			    RS_PAGE)
				count_page(&tally, space, words);
		offset -= rs_range_size(range);
	}
	return tally;
}

struct rs_guess rs_sample_load(const struct rs_space *space, const struct rs_memory *outline,
			       uint64_t bytes)
{
	struct tally tally = count_pages(space, outline);

	if (tally.pages == 0)
		return (struct rs_guess){ { .bytes = bytes }, rs_load_heavy(bytes) };
	uint64_t scale = bytes / RS_PAGE / tally.pages;

	/* Nearly every block has a pointer to it. A block may have several runs of them, and the
	 * pointers in freed memory are no edges. */
	return (struct rs_guess){
		.low = { bytes, tally.linked_pages * scale * RS_PAGE, tally.runs * scale / 2,
			 tally.pointers * scale / 2 },
		.high = { bytes, bytes,
			  rs_min(tally.distinct * (scale + 1), bytes / SMALLEST_BLOCK),
			  tally.pointers * (scale + 1) },
	};
}
