#include "librecord/file_store.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <zlib.h>

#include "arch/arch.h"
#include "librecord/sink.h"
#include "librecord/volume.h"

struct piece {
	struct rs_range range;
	struct rs_volume *volume;
	uint64_t position;
	size_t first_checksum;
};

struct rs_file_store {
	struct rs_store base;
	struct {
		RS_ARRAY_OF(struct piece);
	} pieces;
	/* For each page, of its piece up to its end. So a later change to the file shows in any
	 * page, and the first pass computes no more than it would anyway. */
	struct {
		RS_ARRAY_OF(uint32_t);
	} checksums;
	struct rs_volume file;
	struct rs_volume scratch;

	/* While it is filled. */
	struct rs_intake *input;
	const struct rs_file_plan *plan;
	struct rs_sink sink;
};

static bool read_pages(const struct rs_file_store *store, const struct piece *piece,
		       uint64_t address, uint8_t *into, size_t size)
{
	uint64_t offset = address - piece->range.start;
	const uint32_t *checksum = &store->checksums.at[piece->first_checksum + offset / RS_PAGE];

	return rs_volume_read(piece->volume, piece->position + offset, into, size) &&
	       crc32_z(offset > 0 ? checksum[-1] : 0, into, size) == checksum[size / RS_PAGE - 1];
}

/* Gives how many bytes it has read, which are all of one piece; 0 if it failed. */
static size_t read_some(const struct rs_file_store *store, uint64_t address, uint8_t *into,
			size_t length)
{
	size_t index = rs_array_search(&store->pieces, address);
	size_t skipped = address % RS_PAGE;
	uint8_t page[RS_PAGE];

	if (index == store->pieces.count || store->pieces.at[index].range.start > address)
		return 0;
	const struct piece *piece = &store->pieces.at[index];

	if (skipped == 0 && length >= RS_PAGE) {
		length = rs_min(rs_align_down(length, RS_PAGE), piece->range.end - address);
		return read_pages(store, piece, address, into, length) ? length : 0;
	}
	if (!read_pages(store, piece, address - skipped, page, RS_PAGE))
		return 0;
	length = rs_min(length, RS_PAGE - skipped);
	memcpy(into, page + skipped, length);
	return length;
}

static bool read_store(struct rs_store *self, uint64_t address, void *into, size_t length)
{
	for (size_t done = 0, got; done < length; done += got) {
		got = read_some((struct rs_file_store *)self, address + done,
				(uint8_t *)into + done, length - done);
		if (got == 0)
			return false;
	}
	return true;
}

static void free_store(struct rs_store *self)
{
	struct rs_file_store *store = (struct rs_file_store *)self;

	rs_array_free(&store->pieces);
	rs_array_free(&store->checksums);
	rs_sink_free(&store->sink);
	rs_volume_close(&store->file);
	rs_volume_close(&store->scratch);
	free(store);
}

struct rs_file_store *rs_file_store_new(struct rs_intake *input, const struct rs_file_plan *plan)
{
	struct rs_file_store *store = malloc(sizeof *store);

	if (store)
		*store = (struct rs_file_store){
			.base = { .read = read_store,
				  .grain = RS_PAGE,
				  .loss = "the file was changed, or could not be read again, while "
					  "it was in "
					  "use; let its writer finish, or work on a copy",
				  .free = free_store },
			.file = RS_NO_VOLUME,
			.scratch = RS_NO_VOLUME,
			.input = input,
			.plan = plan
		};
	return store;
}

struct rs_store *rs_file_store_base(struct rs_file_store *store)
{
	return &store->base;
}

static int open_scratch(struct rs_file_store *store)
{
	const struct rs_file_plan *plan = store->plan;
	struct rs_error *err = store->input->err;

	store->scratch.fd = plan->open_scratch ? plan->open_scratch(plan->context) : -1;
	if (store->scratch.fd < 0)
		return rs_fail(
			err, RS_ELIMIT,
			"the file does not fit in memory and can be read only from start to "
			"end, and no temporary file could be made on a disk; set TMPDIR to a "
			"folder on one, or save the file there uncompressed");
	int status = rs_sink_open(&store->sink, store->scratch.fd, rs_max(plan->jobs, 1), err);

	store->sink.index = &store->scratch.frames;
	return status;
}

/* The sink's own words are about a recording. */
static int judge_scratch(const struct rs_file_store *store, int status)
{
	if (status != RS_ELIMIT)
		return status;
	return rs_fail(store->input->err, RS_ELIMIT,
		       "the file does not fit in memory, and its temporary copy has no more room "
		       "after %.1f MiB; free some, or set TMPDIR to a folder on another disk",
		       (double)store->sink.written / RS_MIB);
}

int rs_file_store_add(struct rs_file_store *store, uint64_t address, uint64_t position,
		      const uint8_t *bytes, size_t size, uint32_t *checksum)
{
	size_t whole = rs_align_down(size, RS_PAGE);
	struct piece piece = {
		{ address, address + whole }, &store->file, position, store->checksums.count
	};
	struct rs_error *err = store->input->err;

	*checksum = 0;
	for (size_t at = 0; at < size; at += RS_PAGE) {
		*checksum = (uint32_t)crc32_z(*checksum, bytes + at, rs_min(size - at, RS_PAGE));
		if (!rs_array_push(&store->checksums, *checksum))
			return rs_fail_memory(err);
	}
	if (whole == 0)
		return RS_OK;
	if (!rs_intake_can_return(store->input, (struct rs_range){ position, position + whole })) {
		if (store->scratch.fd < 0 && open_scratch(store) < 0)
			return err->code;
		piece.volume = &store->scratch;
		piece.position = store->sink.position;
		if (judge_scratch(store,
				  rs_sink_write_memory(&store->sink, address, bytes, whole)) < 0)
			return err->code;
	}
	return rs_array_push(&store->pieces, piece) ? RS_OK : rs_fail_memory(err);
}

int rs_file_store_finish(struct rs_file_store *store)
{
	struct rs_intake *input = store->input;

	if (judge_scratch(store, rs_sink_finish(&store->sink)) < 0)
		return input->err->code;
	rs_sink_free(&store->sink);
	rs_array_sort(&store->pieces, rs_range_compare);
	store->file.frames = input->frames;
	input->frames = (struct rs_zstd_frames){ 0 };
	input->most_frames = 0;
	input->listing = false;
	if (store->file.frames.count + store->scratch.frames.count > 0)
		store->base.grain = RS_FRAME_BYTES;
	store->file.fd = fcntl(input->fd, F_DUPFD_CLOEXEC, 0);
	return store->file.fd < 0 ? rs_fail_os(input->err, errno, "cannot keep the file open")
				  : RS_OK;
}

uint64_t rs_file_store_size(const struct rs_file_store *store)
{
	return store->pieces.count * sizeof(struct piece) +
	       store->checksums.count * sizeof(uint32_t) +
	       (store->input->frames.count + store->scratch.frames.count) *
		       sizeof(struct rs_zstd_frame);
}
