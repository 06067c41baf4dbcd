#include "libheap/runtimes/probe.h"

#include "base/clock.h"

#define MOST_BYTES_READ (64 * RS_MIB)
/* These are copied while the process is stopped. */
#define MOST_PAGES_BROUGHT (16 * RS_MIB / RS_PAGE)

struct page {
	bool readable;
	uint8_t bytes[RS_PAGE];
};

static bool bring(struct rs_probe *probe, uint64_t address, uint8_t *into)
{
	struct rs_image *image = probe->subject->image;

	if (probe->brought++ >= MOST_PAGES_BROUGHT || probe->reach == RS_REACH_IMAGE ||
	    (probe->deadline_us && rs_now_us() > probe->deadline_us))
		return false;
	if (probe->reach == RS_REACH_PEEK)
		return image->source->peek(image->source, address, into, RS_PAGE) == RS_PAGE;
	return rs_image_fetch(image, (struct rs_range){ address, address + RS_PAGE }) &&
	       rs_memory_read(&image->memory, address, into, RS_PAGE) == RS_PAGE;
}

static bool load(struct rs_probe *probe, uint64_t address, uint8_t *into)
{
	const struct rs_subject *subject = probe->subject;
	const struct rs_image *image = subject->image;
	const struct rs_module *module =
		subject->modules ? rs_modules_find(subject->modules, address) : NULL;

	/* A module's file has its constants, and what an image of all memory found untouched. */
	if (image->all_memory || (module && address + RS_PAGE <= module->data.start))
		return rs_modules_read(subject->modules, address, into, RS_PAGE) == RS_PAGE;
	if (rs_memory_read(&image->memory, address, into, RS_PAGE) == RS_PAGE)
		return true;
	bool brought = bring(probe, address, into);

	probe->lacking |= !brought || probe->reach == RS_REACH_PEEK;
	return brought;
}

static const uint8_t *page_at(struct rs_probe *probe, uint64_t address)
{
	static const struct page unread;
	struct page *page = rs_map_find(&probe->seen, &address, sizeof address);

	if (page) {
		probe->misses += !page->readable;
		return page->readable ? page->bytes : NULL;
	}
	const struct rs_mapping *mapping =
		rs_mappings_find(&probe->subject->image->mappings, address);

	if (!mapping || !(mapping->access & RS_READ) || rs_mapping_is_device(mapping))
		return NULL;
	page = rs_map_add(&probe->seen, &address, sizeof address, &unread, sizeof unread);
	probe->failed |= !page;
	if (!page || !load(probe, address, page->bytes)) {
		probe->misses++;
		return NULL;
	}
	page->readable = true;
	probe->failed |=
		!rs_ranges_add(&probe->pages, (struct rs_range){ address, address + RS_PAGE });
	return page->bytes;
}

bool rs_probe_read(struct rs_probe *probe, uint64_t address, void *into, size_t size)
{
	if (size > MOST_BYTES_READ - probe->bytes_read ||
	    rs_map_count(&probe->seen) > MOST_BYTES_READ / RS_PAGE) {
		probe->lacking = true;
		probe->misses++;
		return false;
	}
	probe->bytes_read += size;
	for (size_t done = 0, part; done < size; done += part) {
		uint64_t at = address + done;
		const uint8_t *bytes = page_at(probe, rs_align_down(at, RS_PAGE));

		if (!bytes)
			return false;
		part = rs_min(size - done, RS_PAGE - at % RS_PAGE);
		memcpy((uint8_t *)into + done, bytes + at % RS_PAGE, part);
	}
	return true;
}

void rs_probe_free(struct rs_probe *probe)
{
	rs_ranges_free(&probe->pages);
	rs_map_free(&probe->seen);
}
