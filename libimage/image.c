#include "libimage/image.h"

#include <string.h>
#include <sys/mman.h>

#include "arch/arch.h"

void rs_image_free(struct rs_image *image)
{
	for (size_t i = 0; i < image->storage.count; i++)
		munmap(image->storage.at[i].base, image->storage.at[i].size);
	rs_mapped_files_free(&image->files);
	rs_mirror_free(&image->mirror);
	rs_array_free(&image->uncopied);
	rs_ranges_free(&image->consulted);
	rs_array_free(&image->attachments);
	rs_array_free(&image->deposits);
	rs_array_free(&image->storage);
	rs_array_free(&image->memory);
	rs_array_free(&image->mappings);
	rs_array_free(&image->threads);
	memset(image, 0, sizeof *image);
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
