/* A streamed image gives the records of a whole one, byte for byte. Its cache here is a few pages,
 * so that nearly every read evicts one. */
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "analyser/analysis.h"
#include "base/bytes.h"
#include "librecord/read.h"
#include "libthread/capture.h"
#include "tests/support/allocators.h"

enum {
	JOBS = 3,
	HELD_EVERY = 7, /* of the extents */
	SHOWN_BLOCKS = 3,
	EVERY_STATE = (1 << RS_STATES) - 1
};

enum holding {
	WHOLE,
	STREAMED,
	WITHOUT_LINKS, /* no room for them */
	LOST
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

#define ASK(answer, question, ...)                                                           \
	(rs_answer_begin(answer, (answer)->analysis),                                        \
	 status = rs_answer_##question(answer,                                               \
				       &(struct rootscan_##question##_opts){ __VA_ARGS__ }), \
	 rs_answer_end(answer, status) == RS_OK && status == RS_OK)

static bool ask_all(struct rs_answer *answer)
{
	const struct rs_blocks *blocks = &answer->analysis->heap.blocks;
	int status;
	bool done = ASK(answer, threads, .flags = ROOTSCAN_ASK_FRAMES) &&
		    ASK(answer, roots, .flags = ROOTSCAN_ASK_ALL_SOURCES) &&
		    ASK(answer, leaks, .block_states = EVERY_STATE, .suppressions = "") &&
		    ASK(answer, heap, .flags = ROOTSCAN_ASK_PATHS);

	for (uint64_t i = 0; done && i < SHOWN_BLOCKS; i++) {
		uint64_t start =
			rs_blocks_select(blocks, (uint32_t)(blocks->count * i / SHOWN_BLOCKS));

		done = ASK(answer, why, .flags = ROOTSCAN_ASK_REFERRERS, .type = "",
			   .address = start) &&
		       ASK(answer, show, .address = start);
	}
	return done;
}

static bool ask_precise_roots(struct rs_answer *answer)
{
	int status;

	return ASK(answer, roots, .flags = ROOTSCAN_ASK_PRECISE);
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
static const struct rs_bytes *records_of(struct rs_image *image, enum holding holding,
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

static void compare(struct rs_image *image, bool (*ask)(struct rs_answer *))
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

static struct rs_image *image_of(const struct target *started)
{
	struct rs_image *image = defer(free_image, allocate(sizeof *image));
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

static void random_heaps(void **state)
{
	for (unsigned seed = 0; seed < repeats("HEAP_SEEDS", 1); seed++) {
		compare(image_of(allocator_start("random_heap", format("%u", seed), "3")), ask_all);
		clean_up(state);
	}
}

static void named_target(void **state)
{
	compare(image_of(target_start(*state)), ask_all);
}

static void python(void **state)
{
	const char *program = getenv("PYTHON") ? getenv("PYTHON") : "/usr/bin/python3";

	compare(image_of(
			target_start_command(ARGV("env", *state, program, "-S",
						  "tests/targets/python/objects.py", "/dev/null"))),
		ask_all);
}

static void dotnet(void **state)
{
	struct rs_image *image = defer(free_image, allocate(sizeof *image));
	RS_AUTO_CLOSE int fd = open("tests/dotnet/parked.core.zst", O_RDONLY | O_CLOEXEC);
	struct rs_file_facts facts;

	(void)state;
	assert_int_equal(rs_file_read(&(struct rs_file_plan){ .fd = fd, .room = RS_GIB }, image,
				      &facts, &err),
			 RS_OK);
	compare(image, ask_precise_roots);
}

/* Also when later reads would succeed. */
static void one_failed_read_fails_the_answer(void **state)
{
	static const char loss[] = "the store is gone";
	const struct rs_bytes *records =
		records_of(image_of(target_start("cycles")), LOST, ask_all);

	(void)state;
	assert_non_null(memmem(records->at, records->count, loss, sizeof loss - 1));
}

#define NAMED(name) live_test_with(name, named_target, name)

int main(void)
{
	const struct CMUnitTest of_each[] = { live_test(random_heaps) };
	const struct CMUnitTest tests[] = {
		NAMED("containers"),
		NAMED("disguises"),
		NAMED("leftover_links"),
		NAMED("signal_stacks"),
		NAMED("piles"),
		live_test_with("python", python, "PYTHONMALLOC="),
		live_test_with("python_on_malloc", python, "PYTHONMALLOC=malloc"),
		live_test(dotnet),
		live_test(one_failed_read_fails_the_answer),
	};

	return run_under_allocators("streamed", of_each, RS_COUNT(of_each)) +
	       cmocka_run_group_tests_name("streamed", tests, NULL, NULL);
}
