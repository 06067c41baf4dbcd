/* The runtime's memory, page by page: from the image, a module's file or the tracer. */
#include <string.h>

#include "arch/arch.h"
#include "libclr/runtime.h"

/* Stands for the bytes of a page that is in the image's store. */
static const uint8_t stored;

static const uint8_t *captured(const struct rs_memory *memory, uint64_t page)
{
	static const uint8_t zeroes[RS_PAGE];
	struct rs_range rest = { page, page + RS_PAGE };
	struct rs_extent run;

	if (!rs_memory_next(memory, &rest, &run) || run.content == RS_MISSING ||
	    rs_range_size(run.range) < RS_PAGE)
		return NULL;
	if (run.content == RS_ZERO)
		return zeroes;
	return run.bytes ? run.bytes : &stored;
}

static size_t read_module(struct rs_clr *clr, uint64_t page, uint8_t *into)
{
	return rs_modules_read(clr->subject->modules, page, into, RS_PAGE);
}

static size_t read_later(struct rs_clr *clr, uint64_t page, uint8_t *into)
{
	struct rs_image_source *source = clr->subject->image->source;

	clr->fetched++;
	return source->peek(source, page, into, RS_PAGE);
}

/* An image of all memory leaves out only those pages of a private mapping that are the file's. */
static size_t read_file(struct rs_clr *clr, uint64_t page, uint8_t *into)
{
	const struct rs_image *image = clr->subject->image;
	const struct rs_mapping *mapping = rs_mappings_find(&image->mappings, page);
	int fd = image->all_memory && !(mapping->access & RS_SHARED)
			 ? rs_mapped_files_find(&image->files, mapping)
			 : -1;
	ssize_t got = fd < 0 ? 0
			     : pread(fd, into, RS_PAGE,
				     (off_t)(mapping->offset + (page - mapping->range.start)));

	return got < 0 ? 0 : (size_t)got;
}

static const uint8_t *keep(struct rs_clr *clr, struct rs_image *keeper, uint64_t page,
			   size_t (*read)(struct rs_clr *, uint64_t, uint8_t *))
{
	uint8_t bytes[RS_PAGE] = { 0 };

	if (read(clr, page, bytes) == 0) /* less than a page is the end of a file */
		return NULL;
	uint8_t *kept = rs_image_allocate(keeper, RS_PAGE);

	if (kept && rs_memory_add(&keeper->memory,
				  (struct rs_extent){ { page, page + RS_PAGE }, RS_PRESENT, kept }))
		return memcpy(kept, bytes, RS_PAGE);
	clr->out_of_memory = true;
	return NULL;
}

static const uint8_t *find_page(struct rs_clr *clr, uint64_t page)
{
	struct rs_image *image = clr->subject->image;
	const struct rs_mapping *mapping = rs_mappings_find(&image->mappings, page);
	const uint8_t *bytes = captured(&image->memory, page);

	if (bytes || (bytes = captured(&clr->later.memory, page)))
		return bytes;
	if (!mapping || !(mapping->access & RS_READ))
		return NULL;
	if (clr->reach == RS_CLR_LATER && image->source && image->source->peek &&
	    (bytes = keep(clr, &clr->later, page, read_later)))
		return bytes;
	if (rs_modules_find(clr->subject->modules, page))
		return keep(clr, &clr->later, page, read_module);
	if (!rs_image_fetch(image, (struct rs_range){ page, page + RS_PAGE }))
		return keep(clr, image, page, read_file);
	clr->fetched++;
	return captured(&image->memory, page);
}

static const uint8_t *page_at(struct rs_clr *clr, uint64_t page)
{
	struct rs_clr_page *recent = &clr->recent[page / RS_PAGE % RS_CLR_RECENT_PAGES];

	if (recent->address == page)
		return recent->bytes;
	*recent = (struct rs_clr_page){ page, page <= INT64_MAX ? find_page(clr, page) : NULL };
	if (clr->consulted.count == clr->consulted.capacity) {
		rs_ranges_normalise(&clr->consulted);
		clr->out_of_memory |= !rs_array_reserve(&clr->consulted, 2 * clr->consulted.count);
	}
	if (recent->bytes &&
	    !rs_ranges_add(&clr->consulted, (struct rs_range){ page, page + RS_PAGE }))
		clr->out_of_memory = true;
	return recent->bytes;
}

static size_t read_within_page(void *context, uint64_t address, void *into, size_t length)
{
	struct rs_clr *clr = context;
	const uint8_t *bytes = page_at(clr, rs_align_down(address, RS_PAGE));

	if (!bytes)
		return 0;
	if (bytes == &stored)
		return rs_memory_read(&clr->subject->image->memory, address, into, length);
	memcpy(into, bytes + address % RS_PAGE, length);
	return length;
}

struct rs_input rs_clr_input(struct rs_clr *clr)
{
	return (struct rs_input){ read_within_page, clr };
}

bool rs_clr_copy(struct rs_clr *clr, uint64_t address, void *into, size_t length)
{
	struct rs_input input = rs_clr_input(clr);
	bool whole = rs_input_copy(&input, address, into, length);

	clr->faults += !whole;
	return whole;
}

uint64_t rs_clr_number(struct rs_clr *clr, uint64_t address, size_t width)
{
	uint64_t number = 0;

	return rs_clr_copy(clr, address, &number, width) ? number : 0;
}
