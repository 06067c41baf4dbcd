#include "libimage/sample.h"

#include "arch/arch.h"
#include "base/util.h"

enum {
	PAGES = 256,
	WORDS = RS_PAGE / RS_WORD,
	SMALLEST_BLOCK = 16,
	LARGEST_SIZE = 1024,
	TARGETS_SHARE = 8 /* of an array's pointers, at least one in so many has its own block */
};

struct tally {
	uint64_t pages;
	uint64_t linked_pages; /* with any pointer */
	uint64_t pointers;
	uint64_t distinct;  /* within each page, so that a type or a root counts once */
	uint64_t runs;      /* of distinct pointers side by side */
	uint64_t in_arrays; /* the distinct ones of pages that hold nothing else */
	uint64_t sizes;     /* small odd numbers just below an aligned address, as in a header */
};

static bool is_pointer(const struct rs_mappings *mappings, uint64_t word)
{
	const struct rs_mapping *mapping = rs_mappings_find(mappings, word);

	return mapping && (mapping->access & RS_WRITE) && !rs_mapping_has_file(mapping);
}

static void count_page(struct tally *tally, const struct rs_mappings *mappings,
		       const uint64_t *words)
{
	uint64_t seen[2 * WORDS] = { 0 };
	uint64_t pointers = 0;
	uint64_t distinct = 0;
	bool in_run = false;

	for (size_t i = 0; i < WORDS; i++) {
		uint64_t word = words[i];
		uint64_t *slot = &seen[word / RS_WORD % (RS_COUNT(seen) - 1)];
		bool pointer = is_pointer(mappings, word);
		bool fresh = pointer && *slot != word;

		if (pointer)
			*slot = word;
		pointers += pointer;
		distinct += fresh;
		tally->runs += fresh && !in_run;
		tally->sizes += i % 2 && word % 2 && word > SMALLEST_BLOCK && word < LARGEST_SIZE;
		in_run = pointer && (fresh || in_run);
	}
	tally->pages++;
	tally->linked_pages += pointers > 0;
	tally->pointers += pointers;
	tally->distinct += distinct;
	tally->in_arrays += pointers == WORDS ? distinct : 0;
}

static struct tally count_pages(const struct rs_sampler *sampler)
{
	const struct rs_memory *outline = sampler->outline;
	uint64_t stride = rs_memory_present_size(outline) / RS_PAGE / PAGES | 1;
	uint64_t offset = stride / 2 * RS_PAGE;
	struct tally tally = { 0 };
	uint64_t words[WORDS];

	for (size_t i = 0; i < outline->count; i++) {
		struct rs_range range = outline->at[i].range;

		if (outline->at[i].content != RS_PRESENT)
			continue;
		for (; offset < rs_range_size(range); offset += stride * RS_PAGE) {
			uint64_t at = range.start + offset;

			if ((sampler->read
				     ? sampler->read(sampler->context, at, words, RS_PAGE)
				     : rs_memory_read(outline, at, words, RS_PAGE)) == RS_PAGE)
				count_page(&tally, sampler->mappings, words);
		}
		offset -= rs_range_size(range);
	}
	return tally;
}

struct rs_guess rs_sample_load(const struct rs_sampler *sampler, uint64_t bytes)
{
	struct tally tally = count_pages(sampler);

	if (tally.pages == 0)
		return (struct rs_guess){ { .bytes = bytes }, rs_load_heavy(bytes) };
	uint64_t scale = bytes / RS_PAGE / tally.pages;
	/* Nearly every block has a pointer to it, or else a header. */
	uint64_t most_blocks = rs_max(tally.distinct, tally.sizes) * (scale + 1);

	/* A block may have several runs of pointers, and those in freed memory are no edges. */
	return (struct rs_guess){
		.low = { bytes, tally.linked_pages * scale * RS_PAGE,
			 (tally.runs / 2 + tally.in_arrays / TARGETS_SHARE) * scale,
			 tally.distinct * scale / 2, 0 },
		.high = { bytes, bytes, rs_min(most_blocks, bytes / SMALLEST_BLOCK),
			  tally.pointers * (scale + 1), 0 },
	};
}
