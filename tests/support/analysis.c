#include "tests/support/analysis.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "libthread/capture.h"
#include "tests/support/test.h"

enum {
	JOBS = 3,
	HELD_EVERY = 7 /* of the extents */
};

struct store {
	struct rs_store base;
	struct rs_memory memory;
	atomic_size_t reads;
	size_t failing_read; /* or 0 */
};

static struct rs_error err;

static bool read_store(struct rs_store *self, uint64_t address, void *into, size_t length)
{
	struct store *store = (struct store *)self;

	return ++store->reads != store->failing_read &&
	       rs_memory_read(&store->memory, address, into, length) == length;
}

static bool stream(struct rs_image *image, struct store *store, enum holding holding)
{
	*store = (struct store){ .base = { .read = read_store,
					   .grain = holding == STREAMED ? RS_PAGE : 2 * RS_PAGE,
					   .loss = "the store is gone" },
				 .memory = image->memory,
				 .failing_read = holding == LOST ? 20 : 0 };
	image->memory = (struct rs_memory){ 0 };
	for (size_t i = 0; i < store->memory.count; i += HELD_EVERY)
		if (!rs_memory_add(&image->memory, store->memory.at[i]))
			return false;
	image->room = RS_MIB;
	if (!rs_image_stream(image, &store->memory, &store->base))
		return false;
	image->room = holding == WITHOUT_LINKS ? RS_MIB : 0;
	return true;
}

static bool answer_to(int fd, struct rs_image *image, enum holding holding,
		      bool (*ask)(struct rs_answer *))
{
	struct rs_channel client;
	const struct rs_handover handover = { .image = image,
					      .client = &client,
					      .open = &(struct rootscan_open_opts){ 0 } };
	struct rs_analysis analysis = { .subject = { .image = image, .jobs = JOBS },
					.handover = &handover,
					.capture.origin = "live",
					.jobs = JOBS };
	struct rs_answer answer = { .analysis = &analysis };
	struct store store;

	return rs_channel_open(&client, fd, &err) == RS_OK &&
	       (holding == WHOLE || stream(image, &store, holding)) &&
	       (ask(&answer) || holding == LOST) && (holding == WHOLE || store.reads > 0);
}

static void free_bytes(void *bytes)
{
	rs_bytes_free(bytes);
}

/* In a process of its own, as an analysis is never freed. */
const struct rs_bytes *records_of(struct rs_image *image, enum holding holding,
				  bool (*ask)(struct rs_answer *))
{
	struct rs_bytes *records = defer(free_bytes, allocate(sizeof *records));
	uint8_t bytes[65536];
	int ends[2];
	int status;

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
	pid_t child = fork();

	if (child == 0) {
		signal(SIGSEGV, SIG_DFL); /* or cmocka would go on to the next test here too */
		_exit(!answer_to(ends[1], image, holding, ask));
	}
	close(ends[1]);
	for (ssize_t got; (got = read(ends[0], bytes, sizeof bytes)) > 0;)
		rs_bytes_append(records, bytes, (size_t)got);
	close(ends[0]);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	return records;
}

void compare_holdings(struct rs_image *image, bool (*ask)(struct rs_answer *))
{
	const struct rs_bytes *whole = records_of(image, WHOLE, ask);

	for (enum holding holding = STREAMED; holding <= WITHOUT_LINKS; holding++) {
		const struct rs_bytes *streamed = records_of(image, holding, ask);

		assert_int_equal(streamed->count, whole->count);
		assert_memory_equal(streamed->at, whole->at, whole->count);
	}
}

static void free_image(void *image)
{
	rs_image_free(image);
}

struct rs_image *new_image(void)
{
	return defer(free_image, allocate(sizeof(struct rs_image)));
}

struct rs_image *image_of(const struct target *started)
{
	struct rs_image *image = new_image();
	RS_CLEANUP(rs_target_close) struct rs_target target;
	RS_CLEANUP(rs_space_close) struct rs_space space = RS_NO_SPACE;
	const struct rs_capture_plan plan = {
		.target = &target, .max_pause_us = 60 * RS_SECOND, .jobs = 1, .all_memory = true
	};

	assert_int_equal(rs_target_open(&target, started->pid, started->pid, 0, &err), RS_OK);
	assert_int_equal(rs_capture(&plan, image, &space, &(struct rs_capture_cost){ 0 }, &err),
			 RS_OK);
	return image;
}
