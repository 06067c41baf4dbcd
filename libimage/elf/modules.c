#include "libimage/elf/modules.h"

#include <string.h>

#include "arch/arch.h"
#include "libimage/elf/module_state.h"

enum {
	FETCH_SIZE = 16 * RS_PAGE, /* each fetch is a round trip to the tracer */
};

/* Without memory for this, a recording merely lacks some frames. */
void rs_module_note_consulted(struct rs_image *image, uint64_t address, size_t length)
{
	struct rs_range pages = { rs_align_down(address, RS_PAGE),
				  rs_align_up(address + length, RS_PAGE) };

	if (length > 0 && pages.start < pages.end)
		rs_ranges_insert(&image->consulted, pages);
}

size_t rs_modules_count(const struct rs_modules *modules)
{
	return modules->count;
}

const struct rs_module *rs_modules_at(const struct rs_modules *modules, size_t index)
{
	return &modules->at[index].module;
}

const struct rs_module *rs_modules_find(const struct rs_modules *modules, uint64_t address)
{
	size_t index = rs_array_search(modules, address);

	if (index >= modules->count || !rs_range_holds(modules->at[index].module.range, address))
		return NULL;
	return &modules->at[index].module;
}

const struct rs_module *rs_modules_find_code(const struct rs_modules *modules, uint64_t address)
{
	uint64_t index = address / RS_UNLOADED_STEP - 1;

	return index < modules->unloaded_count ? &modules->unloaded[index]->module
					       : rs_modules_find(modules, address);
}

const struct rs_module *rs_modules_program(const struct rs_modules *modules)
{
	for (size_t i = 0; i < rs_modules_count(modules); i++)
		if (rs_modules_at(modules, i)->executable)
			return rs_modules_at(modules, i);
	return NULL;
}

size_t rs_modules_index(const struct rs_modules *modules, const struct rs_module *module)
{
	return (size_t)((const struct rs_module_state *)module - modules->at);
}

static size_t read_file(Elf *elf, uint64_t offset, void *into, size_t length)
{
	size_t size = 0;
	const char *bytes = elf ? elf_rawfile(elf, &size) : NULL;
	struct rs_cursor file = rs_cursor_over(bytes, size);

	if (!bytes || !rs_cursor_skip(&file, offset))
		return 0;
	length = rs_min(length, file.left);
	return rs_cursor_copy(&file, into, length) ? length : 0;
}

size_t rs_module_read_missing(struct rs_image *image, struct rs_module_state *state,
			      const struct rs_mapping *mapping, uint64_t address, void *into,
			      size_t length)
{
	uint64_t offset = mapping->offset + (address - mapping->range.start);
	/* Data, even if read-only by now, is known to be as in the file only where an image of all
	 * memory left it out. */
	bool written = (mapping->access & RS_WRITE) || rs_range_holds(state->module.data, address);
	bool as_in_file = rs_mappings_share_file(mapping, state->first_mapping) &&
			  (!written || image->all_memory);
	size_t got = 0;

	length = rs_min(length, mapping->range.end - address);
	if (as_in_file && !written)
		got = read_file(rs_module_binary(image, state, false), offset, into, length);
	if (got > 0) {
		rs_module_note_consulted(image, address, got);
		return got;
	}
	struct rs_range wanted = { address, address + length };

	if (!written && address != state->first_mapping->range.start) {
		wanted.start = rs_align_down(address, FETCH_SIZE);
		wanted.end = rs_align_up(wanted.end, FETCH_SIZE);
	}
	rs_image_fetch(image, rs_range_overlap(wanted, mapping->range));
	got = rs_memory_read(&image->memory, address, into, length);
	if (got == 0 && as_in_file)
		got = read_file(rs_module_binary(image, state, true), offset, into, length);
	rs_module_note_consulted(image, address, got);
	return got;
}

static size_t read_missing(struct rs_modules *modules, uint64_t address, void *into, size_t length)
{
	struct rs_image *image = modules->image;
	const struct rs_mapping *mapping = rs_mappings_find(&image->mappings, address);
	const struct rs_module *module =
		mapping ? rs_modules_find(modules, rs_align_down(address, RS_PAGE)) : NULL;
	struct rs_range rest = { address, address + length };
	struct rs_extent run;

	if (!module || !rs_memory_next(&image->memory, &rest, &run))
		return 0;
	return rs_module_read_missing(image, rs_module_state(modules, module), mapping, address,
				      into, rs_range_size(run.range));
}

size_t rs_modules_read(struct rs_modules *modules, uint64_t address, void *into, size_t length)
{
	size_t done = 0;

	length = rs_min(length, UINT64_MAX - address);
	while (done < length) {
		uint8_t *next = (uint8_t *)into + done;
		size_t got = rs_memory_read(&modules->image->memory, address + done, next,
					    length - done);

		if (got > 0 && rs_modules_find(modules, address + done))
			rs_module_note_consulted(modules->image, address + done, got);
		if (got == 0)
			got = read_missing(modules, address + done, next, length - done);
		if (got == 0)
			break;
		done += got;
	}
	return done;
}

static size_t read_code(void *modules, uint64_t address, void *into, size_t length)
{
	return rs_modules_read(modules, address, into, length);
}

struct rs_code rs_modules_code(struct rs_modules *modules)
{
	return (struct rs_code){ read_code, modules };
}
