/* The input chooses a file of tests/recordings/, whether it is taken for a plain core, and where it
 * ends, and edits its words; or it is the file itself. What can be read is then recorded again,
 * which unwinds and names every frame. */
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <zlib.h>

#include "arch/arch.h"
#include "librecord/intake.h"
#include "librecord/read.h"
#include "librecord/write.h"
#include "tests/fuzz/fuzz.h"

#define LARGEST_SPECIMEN RS_MIB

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
	uint16_t cut_at; /* in 65,536ths */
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
	int status = rs_file_read(&(struct rs_file_plan){ .fd = in, .room = 64 * RS_MIB }, &image, &facts, &err);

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
		require(read_and_record(specimens[i].bytes, specimens[i].size));
		fuzz_add_seed(seed, sizeof seed);
	}
	uint8_t head[2048] = { RS_COUNT(specimens) };

	memcpy(head + sizeof(struct plan), specimens[0].bytes, sizeof head - sizeof(struct plan));
	fuzz_add_seed(head, sizeof head);
}

static void apply(const struct edit *edit, const struct specimen *specimen, uint8_t *bytes)
{
	size_t span = (edit->in_head % 2 ? specimen->head_size : specimen->size) - RS_WORD;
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

	memcpy(bytes, specimen->bytes, specimen->size);
	for (struct edit edit; rs_cursor_copy(&in, &edit, sizeof edit);)
		apply(&edit, specimen, bytes);
	read_and_record(bytes, plan.cut % 2 ? specimen->size * plan.cut_at >> 16 : specimen->size);
}
