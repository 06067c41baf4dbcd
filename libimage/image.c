#include "libimage/image.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "arch/arch.h"

/* Most of the struct is room for notes, which is seldom used. */
#define NOTES_START offsetof(struct rs_image, notes.at)
#define NOTES_END (NOTES_START + RS_NOTES_MAX * sizeof(struct rs_note))

void rs_image_assign(struct rs_image *to, const struct rs_image *from)
{
	memcpy(to, from, NOTES_START + from->notes.count * sizeof *from->notes.at);
	memcpy((char *)to + NOTES_END, (const char *)from + NOTES_END, sizeof *to - NOTES_END);
}

void rs_image_forget(struct rs_image *image)
{
	memset(image, 0, NOTES_START);
	memset((char *)image + NOTES_END, 0, sizeof *image - NOTES_END);
}

void rs_image_free(struct rs_image *image)
{
	for (size_t i = 0; i < image->storage.count; i++)
		munmap(image->storage.at[i].base, image->storage.at[i].size);
	rs_mapped_files_free(&image->files);
	rs_mirror_free(&image->mirror);
	if (image->store && image->store->free)
		image->store->free(image->store);
	rs_array_free(&image->uncopied);
	rs_ranges_free(&image->consulted);
	rs_array_free(&image->attachments);
	rs_array_free(&image->deposits);
	rs_array_free(&image->births.traces);
	rs_array_free(&image->births);
	rs_array_free(&image->storage);
	rs_array_free(&image->memory);
	rs_array_free(&image->mappings);
	rs_array_free(&image->threads);
	rs_image_forget(image);
}

bool rs_image_fits_whole(const struct rs_image *image, uint64_t bytes)
{
	return image->room == 0 ||
	       rs_load_ample(rs_load_heavy(bytes), image->purpose, false) <= image->room;
}

void *rs_image_allocate(struct rs_image *image, size_t size)
{
	struct rs_storage storage = { .size = rs_max(size, 1) };

	if (!rs_array_reserve(&image->storage, image->storage.count + 1))
		return NULL;
	storage.base = mmap(NULL, storage.size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (storage.base == MAP_FAILED)
		return NULL;
	image->storage.at[image->storage.count++] = storage;
	return storage.base;
}

static bool merge_outline(struct rs_memory *merged, const struct rs_memory *held,
			  const struct rs_memory *outline)
{
	struct rs_range all = { 0, UINT64_MAX };

	for (struct rs_extent run; rs_memory_next(held, &all, &run);) {
		if (run.content != RS_MISSING && !rs_memory_add(merged, run))
			return false;
		for (struct rs_extent part;
		     run.content == RS_MISSING && rs_memory_next(outline, &run.range, &part);)
			if (part.content != RS_MISSING &&
			    !rs_memory_add(merged,
					   (struct rs_extent){ part.range, part.content, NULL }))
				return false;
	}
	return true;
}

bool rs_image_stream(struct rs_image *image, const struct rs_memory *outline,
		     struct rs_store *store)
{
	struct rs_mirror *mirror = &image->mirror;
	struct rs_memory merged = { 0 };

	if (merge_outline(&merged, &image->memory, outline))
		merged.pager = rs_pager_open(&merged, store,
					     rs_min(rs_stream_cache_size(image->room),
						    2 * rs_memory_present_size(&merged)));
	if (!merged.pager) {
		rs_array_free(&merged);
		return false;
	}
	rs_array_free(&image->memory);
	image->memory = merged;
	image->store = store;
	mirror->pager = merged.pager;
	for (size_t i = 0; i < merged.count; i++)
		for (uint64_t at = merged.at[i].range.start;
		     rs_is_stored(merged.at[i]) && at < merged.at[i].range.end;
		     at = rs_tile_end(at))
			if (rs_mirror_at(mirror, at) && !rs_tile_map_put(&mirror->frames, at, NULL))
				return false;
	return true;
}

uint64_t rs_image_held_size(const struct rs_image *image)
{
	uint64_t size = image->store ? rs_stream_cache_size(image->room) : 0;

	for (size_t i = 0; i < image->memory.count; i++)
		if (image->memory.at[i].bytes)
			size += rs_range_size(image->memory.at[i].range);
	return size;
}

uint64_t rs_image_debug_size(const struct rs_image *image)
{
	const struct rs_mappings *mappings = &image->mappings;
	uint64_t size = 0;
	uint64_t mapped = 0;
	struct stat file;

	for (size_t i = 0; i < image->attachments.count; i++)
		size += image->attachments.at[i].size;
	for (size_t i = 0; i < image->files.count; i++)
		if (fstat(image->files.at[i].fd, &file) == 0)
			size += rs_min((uint64_t)file.st_size, UINT32_MAX);
	for (const struct rs_mapping *mapping = mappings->at; mapping < rs_array_end(mappings);
	     mapping++)
		if (mapping->inode != 0 && (mapping->access & RS_READ) &&
		    rs_mapped_files_find(&image->files, mapping) >= 0)
			mapped += rs_range_size(mapping->range);
	return size - rs_min(size, mapped);
}

int rs_image_check_store(const struct rs_image *image, struct rs_error *err)
{
	if (!image->mirror.pager || !rs_pager_failed(image->mirror.pager))
		return RS_OK;
	return rs_fail(err, RS_EMISSING, "%s", image->store->loss);
}

static bool fetch_run(struct rs_image *image, struct rs_range run)
{
	size_t size = rs_range_size(run);
	uint8_t *bytes = rs_image_allocate(image, size);

	if (!bytes)
		return false;
	size_t got =
		rs_align_down(image->source->read(image->source, run.start, bytes, size), RS_PAGE);

	if (got == 0) {
		munmap(bytes, size);
		image->storage.count--;
		return false;
	}
	run.end = run.start + got;
	return rs_memory_add(&image->memory, (struct rs_extent){ run, RS_PRESENT, bytes }) &&
	       got == size;
}

bool rs_image_fetch(struct rs_image *image, struct rs_range range)
{
	if (range.start >= range.end)
		return true;
	if (range.end > UINT64_MAX - RS_PAGE)
		return false;
	struct rs_range rest = { rs_align_down(range.start, RS_PAGE),
				 rs_align_up(range.end, RS_PAGE) };

	for (struct rs_extent run; rs_memory_next(&image->memory, &rest, &run);)
		if (run.content == RS_MISSING &&
		    (!image->source || !image->source->read || !fetch_run(image, run.range)))
			return false;
	return true;
}

uint64_t rs_image_auxv(const struct rs_image *image, uint64_t type)
{
	for (size_t i = 0; i < RS_COUNT(image->auxv) && image->auxv[i] != 0; i += 2)
		if (image->auxv[i] == type)
			return image->auxv[i + 1];
	return 0;
}

const struct rs_thread *rs_image_thread(const struct rs_image *image, pid_t tid)
{
	for (size_t i = 0; i < image->threads.count; i++)
		if (image->threads.at[i].tid == tid)
			return &image->threads.at[i];
	return NULL;
}

int rs_mapped_files_find(const struct rs_mapped_files *files, const struct rs_mapping *mapping)
{
	for (size_t i = 0; i < files->count; i++)
		if (files->at[i].device == mapping->device && files->at[i].inode == mapping->inode)
			return files->at[i].fd;
	return -1;
}

void rs_mapped_files_free(struct rs_mapped_files *files)
{
	if (files->borrowed)
		return;
	for (size_t i = 0; i < files->count; i++)
		rs_close(&files->at[i].fd);
	rs_array_free(files);
}

struct rs_cursor rs_image_attachment(const struct rs_image *image, uint64_t module,
				     enum rs_attachment_kind kind)
{
	for (size_t i = 0; i < image->attachments.count; i++)
		if (image->attachments.at[i].module == module &&
		    image->attachments.at[i].kind == kind)
			return rs_cursor_over(image->attachments.at[i].bytes,
					      image->attachments.at[i].size);
	return rs_cursor_over(NULL, 0);
}
