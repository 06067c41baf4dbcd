/* A file that is streamed gives the bytes that it gives whole, or an error. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <zstd.h>

#include "arch/arch.h"
#include "librecord/read.h"
#include "librecord/sink.h"
#include "tests/support/test.h"

#define LITTLE_ROOM (2 * RS_MIB)
#define LARGEST (16 * RS_MIB)

enum form {
	PLAIN,
	IN_FRAMES,
	IN_ONE_FRAME
};

struct kind {
	enum form form;
	bool as_core;
};

static unsigned scratch_files;

static int open_scratch(void *context)
{
	(void)context;
	scratch_files++;
	return memfd_create("scratch", MFD_CLOEXEC);
}

static void release_image(void *image)
{
	rs_image_free(image);
}

static int make_file(const struct kind *kind)
{
	RS_AUTO_CLOSE int kept = open("tests/recordings/version-1.core.zst", O_RDONLY | O_CLOEXEC);
	RS_CLEANUP(rs_sink_free) struct rs_sink sink = { 0 };
	int fd = memfd_create("file", MFD_CLOEXEC);
	uint8_t *packed = allocate(LARGEST);
	uint8_t *bytes = allocate(LARGEST);
	size_t size = ZSTD_decompress(bytes, LARGEST, packed, (size_t)read(kept, packed, LARGEST));
	struct rs_error err;

	assert_false(ZSTD_isError(size));
	for (uint8_t *at = bytes;
	     kind->as_core &&
	     (at = memmem(at, size - (size_t)(at - bytes), RS_NOTE_OWNER, sizeof RS_NOTE_OWNER));)
		*at = '?';
	if (kind->form == IN_ONE_FRAME) {
		size = ZSTD_compress(packed, LARGEST, bytes, size, 1);
		bytes = packed;
	}
	assert_int_equal(rs_sink_open(&sink, fd, kind->form == IN_FRAMES ? 2 : 0, &err), RS_OK);
	assert_int_equal(rs_sink_write(&sink, bytes, size), RS_OK);
	assert_int_equal(rs_sink_finish(&sink), RS_OK);
	return fd;
}

static struct rs_image *image_of(int fd, uint64_t room, struct rs_file_facts *facts)
{
	const struct rs_file_plan plan = { .fd = fd, .room = room, .open_scratch = open_scratch };
	struct rs_image *image = defer(release_image, allocate(sizeof *image));
	struct rs_error err;

	if (rs_file_read(&plan, image, facts, &err) < 0)
		fail_msg("%s", err.message);
	assert_int_equal(image->store != NULL, room == LITTLE_ROOM);
	return image;
}

/* In reads that are not aligned. What the store gives is right; false if it has refused any. */
static bool gives_all(struct rs_store *store, const struct rs_memory *whole)
{
	uint8_t bytes[3 * RS_PAGE - 7];
	bool all = true;

	for (const struct rs_extent *extent = whole->at; extent < rs_array_end(whole); extent++)
		for (size_t at = 0;
		     extent->content == RS_PRESENT && at < rs_range_size(extent->range);
		     at += sizeof bytes) {
			size_t size = rs_min(sizeof bytes, rs_range_size(extent->range) - at);

			if (store->read(store, extent->range.start + at, bytes, size))
				assert_memory_equal(bytes, extent->bytes + at, size);
			else
				all = false;
		}
	return all;
}

/* Gives the store, and the same memory held whole. */
static struct rs_store *assert_alike(int fd, const struct rs_memory **memory)
{
	struct rs_file_facts facts[2];
	const struct rs_image *whole = image_of(fd, RS_GIB, &facts[0]);
	const struct rs_image *streamed = image_of(fd, LITTLE_ROOM, &facts[1]);

	assert_int_equal(facts[0].content_hash, facts[1].content_hash);
	assert_int_equal(rs_memory_present_size(&streamed->memory),
			 rs_memory_present_size(&whole->memory));
	assert_int_equal(streamed->notes.count, whole->notes.count);
	assert_true(gives_all(streamed->store, &whole->memory));
	*memory = &whole->memory;
	return streamed->store;
}

static void is_streamed(void **state)
{
	const struct kind *kind = *state;
	RS_AUTO_CLOSE int fd = make_file(kind);
	off_t size = lseek(fd, 0, SEEK_END);
	const struct rs_memory *whole;
	bool copied = kind->form == IN_ONE_FRAME;
	uint8_t byte;

	scratch_files = 0;
	struct rs_store *store = assert_alike(fd, &whole);

	assert_int_equal(scratch_files, copied);
	for (int flips = 1; flips <= 2; flips++) {
		for (off_t at = size / 4; at < size / 2; at += 1000) {
			assert_int_equal(pread(fd, &byte, 1, at), 1);
			assert_int_equal(pwrite(fd, &(uint8_t){ byte ^ 1 }, 1, at), 1);
		}
		assert_int_equal(gives_all(store, whole), copied || flips == 2);
	}
	assert_int_equal(ftruncate(fd, size / 2 + 123), 0);
	assert_int_equal(gives_all(store, whole), copied);
	assert_alike(fd, &whole);
}

static int append_and_open_scratch(void *context)
{
	const int *fd = context;

	assert_int_equal(pwrite(*fd, "", 1, LARGEST), 1);
	return open_scratch(NULL);
}

/* A core has no checksums that would tell. */
static void a_change_during_the_first_pass_fails(void **state)
{
	RS_AUTO_CLOSE int fd = make_file(&(struct kind){ IN_ONE_FRAME, true });
	const struct rs_file_plan plan = { .fd = fd,
					   .room = LITTLE_ROOM,
					   .open_scratch = append_and_open_scratch,
					   .context = &fd };
	struct rs_image *image = defer(release_image, allocate(sizeof *image));
	struct rs_file_facts facts;
	struct rs_error err;

	(void)state;
	assert_int_equal(rs_file_read(&plan, image, &facts, &err), RS_ECORRUPT);
	assert_contains(err.message, "changed while");
}

#define KIND(name, ...) live_test_with(name, is_streamed, (&(struct kind){ __VA_ARGS__ }))

int main(void)
{
	const struct CMUnitTest tests[] = {
		KIND("a plain recording", PLAIN, false),
		KIND("a recording in small frames", IN_FRAMES, false),
		KIND("a recording in one frame", IN_ONE_FRAME, false),
		KIND("a plain core", PLAIN, true),
		KIND("a core in small frames", IN_FRAMES, true),
		KIND("a core in one frame", IN_ONE_FRAME, true),
		live_test(a_change_during_the_first_pass_fails),
	};

	return cmocka_run_group_tests_name("file_store", tests, NULL, NULL);
}
