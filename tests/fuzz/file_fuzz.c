/* The input chooses a file of tests/recordings/, whether it is taken for a plain core, and where it
 * ends, and edits its words, before or after compression; or it is the file itself. What can be
 * read is then recorded again, which unwinds and names every frame. Streamed, it must be the same.
 */
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <zlib.h>

#include "arch/arch.h"
#include "librecord/intake.h"
#include "librecord/read.h"
#include "librecord/sink.h"
#include "librecord/write.h"
#include "tests/fuzz/fuzz.h"

#define LARGEST_SPECIMEN RS_MIB
#define LITTLE_ROOM (256 * RS_KIB)

static const char *const paths[] = { "tests/recordings/call-chain.core.zst",
				     "tests/recordings/signal-stacks.core.zst" };

static struct specimen {
	uint8_t bytes[LARGEST_SPECIMEN];
	size_t size;
	size_t head_size;
} specimens[2 * RS_COUNT(paths)];

struct plan {
	uint8_t specimen; /* past the last: the rest of the input is the file */
	uint8_t cut;
	uint8_t form;
	uint8_t unused;
	uint16_t cut_at; /* in 65,536ths */
};

enum form {
	PLAIN,
	IN_FRAMES,
	IN_ONE_FRAME,
	EDITED_FRAMES,
	FORMS
};

struct edit {
	uint32_t place;
	uint8_t in_head;
	uint8_t adds;
	int16_t small;
	uint64_t large;
};

/* In place of zlib's, so that an edit gets past the checksums. */
uLong crc32_z(uLong crc, const Bytef *buf, z_size_t len)
{
	(void)crc;
	(void)buf;
	(void)len;
	return 0;
}

static void load(struct specimen *specimen, const char *path, bool as_core)
{
	static struct rs_intake input;
	RS_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct rs_error err;
	Elf64_Ehdr header;
	Elf64_Phdr notes;

	memset(&input, 0, sizeof input);
	require(rs_intake_open(&input, fd, &err) == RS_OK);
	specimen->size = (size_t)rs_intake_read(&input, 0, specimen->bytes, LARGEST_SPECIMEN);
	require(specimen->size < LARGEST_SPECIMEN);
	rs_intake_free(&input);
	memcpy(&header, specimen->bytes, sizeof header);
	memcpy(&notes, specimen->bytes + header.e_phoff, sizeof notes);
	specimen->head_size = notes.p_offset + notes.p_filesz;
	uint8_t *end = specimen->bytes + specimen->size;
	uint8_t *last = NULL;

	for (uint8_t *at = specimen->bytes;
	     (at = memmem(at, (size_t)(end - at), RS_NOTE_OWNER, sizeof RS_NOTE_OWNER)); at++) {
		*at = as_core ? '?' : *at;
		last = at;
	}
	require(last);
	uint8_t *seal = last + rs_align_up(sizeof RS_NOTE_OWNER, 4);

	memset(seal, 0, (size_t)(end - seal));
}

static int open_scratch(void *context)
{
	(void)context;
	return memfd_create("scratch", MFD_CLOEXEC);
}

static bool streamed; /* the last file was */

static void compare_streamed(int fd, const struct rs_image *whole, uint64_t content_hash)
{
	static struct rs_window window;
	RS_CLEANUP(rs_image_free) struct rs_image image = { 0 };
	const struct rs_file_plan plan = { .fd = fd,
					   .room = LITTLE_ROOM,
					   .open_scratch = open_scratch };
	struct rs_range all = { 0, UINT64_MAX };
	struct rs_error err = { 0 };
	struct rs_file_facts facts;
	int status = rs_file_read(&plan, &image, &facts, &err);

	require(status == RS_OK || status == RS_ELIMIT);
	streamed = status == RS_OK && image.store;
	if (!streamed)
		return;
	for (struct rs_extent run; rs_memory_next_bytes(&image.memory, &all, &run, &window);)
		for (struct rs_extent part; rs_memory_next(&whole->memory, &run.range, &part);) {
			require(part.content == run.content);
			if (part.content != RS_PRESENT)
				continue;
			require(memcmp(part.bytes, run.bytes, rs_range_size(part.range)) == 0);
			run.bytes += rs_range_size(part.range);
		}
	require(facts.content_hash == content_hash && rs_image_check_store(&image, &err) == RS_OK);
}

/* In place, and gives the new size. */
static size_t compress_file(uint8_t *bytes, size_t size, enum form form)
{
	static uint8_t packed[LARGEST_SPECIMEN];
	RS_AUTO_CLOSE int fd = memfd_create("frames", MFD_CLOEXEC);
	RS_CLEANUP(rs_sink_free) struct rs_sink sink = { 0 };
	struct rs_error err;

	if (form == IN_ONE_FRAME) {
		size = ZSTD_compress(packed, sizeof packed, bytes, size, 1);
		require(!ZSTD_isError(size));
		memcpy(bytes, packed, size);
		return size;
	}
	require(rs_sink_open(&sink, fd, 1, &err) == RS_OK &&
		rs_sink_write(&sink, bytes, size) == RS_OK && rs_sink_finish(&sink) == RS_OK);
	return (size_t)pread(fd, bytes, LARGEST_SPECIMEN, 0);
}

static bool read_and_record(const uint8_t *bytes, size_t size)
{
	RS_AUTO_CLOSE int in = memfd_create("file", MFD_CLOEXEC);
	RS_AUTO_CLOSE int out = open("/dev/null", O_WRONLY | O_CLOEXEC);
	RS_CLEANUP(rs_image_free) struct rs_image image = { 0 };
	RS_CLEANUP(rs_subject_close) struct rs_subject subject = { .image = &image };
	struct rs_recording_plan plan = { .fd = out, .only_roots = true, .notes = &image.notes };
	struct rs_error err = { 0 };
	struct rs_file_facts facts;
	uint64_t written;

	require(write(in, bytes, size) == (ssize_t)size);
	int status = rs_file_read(&(struct rs_file_plan){ .fd = in, .room = 64 * RS_MIB }, &image,
				  &facts, &err);

	if (status == RS_OK)
		compare_streamed(in, &image, facts.content_hash);
	plan.provenance = facts.provenance;
	if (status == RS_OK)
		status = rs_recording_write(&subject, &plan, &written, &err);
	require(status == RS_OK || (status == err.code && err.message[0]));
	return status == RS_OK;
}

void fuzz_prepare(void)
{
	for (size_t i = 0; i < RS_COUNT(specimens); i++) {
		uint8_t seed[sizeof(struct plan) + 4 * sizeof(struct edit)] = { (uint8_t)i };

		load(&specimens[i], paths[i / 2], i % 2);
		require(read_and_record(specimens[i].bytes, specimens[i].size) && streamed);
		for (int form = 0; form < FORMS; form++) {
			seed[offsetof(struct plan, form)] = (uint8_t)form;
			fuzz_add_seed(seed, sizeof seed);
		}
	}
	uint8_t head[2048] = { RS_COUNT(specimens) };

	memcpy(head + sizeof(struct plan), specimens[0].bytes, sizeof head - sizeof(struct plan));
	fuzz_add_seed(head, sizeof head);
}

static void apply(const struct edit *edit, size_t head_size, size_t size, uint8_t *bytes)
{
	size_t span = (edit->in_head % 2 ? rs_min(head_size, size) : size) - RS_WORD;
	uint8_t *place = bytes + (uint64_t)edit->place * 4 % span / 4 * 4;
	uint64_t word;

	memcpy(&word, place, sizeof word);
	word = edit->adds % 2 ? word + ((uint64_t)edit->small << edit->large % 64)
			      : word ^ edit->large;
	memcpy(place, &word, sizeof word);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	static uint8_t bytes[LARGEST_SPECIMEN];
	struct rs_cursor in = rs_cursor_over(data, size);
	struct plan plan;

	if (!rs_cursor_copy(&in, &plan, sizeof plan))
		return;
	if (plan.specimen % (RS_COUNT(specimens) + 1) == RS_COUNT(specimens)) {
		read_and_record(in.at, in.left);
		return;
	}
	const struct specimen *specimen = &specimens[plan.specimen % (RS_COUNT(specimens) + 1)];

	enum form form = plan.form % FORMS;

	size = specimen->size;
	memcpy(bytes, specimen->bytes, size);
	if (form == EDITED_FRAMES)
		size = compress_file(bytes, size, form);
	for (struct edit edit; rs_cursor_copy(&in, &edit, sizeof edit);)
		apply(&edit, specimen->head_size, size, bytes);
	if (form == IN_FRAMES || form == IN_ONE_FRAME)
		size = compress_file(bytes, size, form);
	read_and_record(bytes, plan.cut % 2 ? size * plan.cut_at >> 16 : size);
}
