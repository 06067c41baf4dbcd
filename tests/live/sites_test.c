/* From births to sites. The target reports its own registers and stacks, so this needs no probe. */
#include <fcntl.h>
#include <stdio.h>

#include "tests/support/analysis.h"
#include "tests/support/files.h"
#include "tests/support/test.h"
#include "tests/targets/births.h"

#define SOURCE "tests/targets/births.cc"

enum {
	MOST_SITES = 32,
	WEIGHT = 10
};

struct sites {
	struct rootscan_site at[MOST_SITES];
	size_t count;
	struct rootscan_summary summary;
};

static const char *suppressions;

static int compare_births(const void *left, const void *right)
{
	return rs_compare(((const struct rs_birth *)left)->address,
			  ((const struct rs_birth *)right)->address);
}

static struct rs_image *watched_image(const char *program)
{
	const char *path = format("%s/births", temporary_folder());
	struct rs_image *image = image_of(target_start_command(ARGV(target_path(program), path)));
	struct rs_births *births = &image->births;
	RS_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct reported_birth reported;

	while (read(fd, &reported, sizeof reported) == sizeof reported) {
		uint64_t words[RS_OWN_WORDS] = { 0 };
		uint8_t *stack = allocate(BIRTH_STACK);

		assert_int_equal(read(fd, stack, BIRTH_STACK), BIRTH_STACK);
		memcpy(words, reported.registers, sizeof reported.registers);
		assert_true(rs_array_push(births,
					  (struct rs_birth){ .address = ~reported.hidden_address,
							     .size = reported.size,
							     .trace = (uint32_t)births->count,
							     .weight = WEIGHT }));
		assert_true(rs_array_push(&births->traces,
					  (struct rs_trace){ .context = rs_context_of_own(words),
							     .stack = stack,
							     .stack_size = BIRTH_STACK }));
	}
	rs_array_sort(births, compare_births);
	births->watched = true;
	suppressions = "";
	return image;
}

static bool ask_sites(struct rs_answer *answer)
{
	int status;

	return ASK(answer, sites, .suppressions = suppressions);
}

static const struct sites *sites_in(struct rs_image *image)
{
	const struct rs_bytes *records = records_of(image, WHOLE, ask_sites);
	struct sites *sites = allocate(sizeof *sites);
	struct rs_header header;
	struct rs_error err;

	for (size_t at = 0; at < records->count; at += header.length) {
		memcpy(&header, records->at + at, sizeof header);
		assert_true(sites->count < MOST_SITES);
		void *body = header.type == ROOTSCAN_RECORD_SITE      ? &sites->at[sites->count++]
			     : header.type == ROOTSCAN_RECORD_SUMMARY ? (void *)&sites->summary
								      : allocate(RS_MAX_BODY);

		assert_int_equal(rs_decode(rs_wire_table(header.type), records->at + at,
					   header.length, body, &err),
				 RS_OK);
	}
	return sites;
}

static uint32_t line_of(const char *remark)
{
	const char *source = read_file(SOURCE);
	const char *found = strstr(source, format("; // %s\n", remark));
	uint32_t line = 1;

	assert_non_null(found);
	for (; source < found; source++)
		line += *source == '\n';
	return line;
}

/* The first, and the number of all. */
static const struct rootscan_site *of_size(const struct sites *sites, uint64_t size, uint32_t state,
					   size_t count)
{
	const struct rootscan_site *first = NULL;

	for (size_t i = sites->count; i-- > 0;)
		if (sites->at[i].least_size == size && sites->at[i].state == state) {
			first = &sites->at[i];
			count--;
		}
	assert_int_equal(count, 0);
	if (!first)
		abort();
	return first;
}

#define LEAK(sites, size) of_size(sites, size, ROOTSCAN_STATE_LEAKED, 1)
#define KEPT(sites, size) of_size(sites, size, ROOTSCAN_STATE_REACHABLE, 1)

static const char *functions_of(const struct rootscan_site *site)
{
	const char *all = "";

	for (size_t i = 0; i < site->stack.caller_count; i++)
		all = format("%s%s%s ", all, site->stack.names + site->stack.callers[i].function,
			     site->stack.callers[i].flags & ROOTSCAN_CALLER_INLINED ? "*" : "");
	return all;
}

static void assert_says(const struct rootscan_site *site, const char *verdict, const char *function,
			const char *remark)
{
	assert_string_equal(site->message, format("%s, allocated at %s (births.cc:%u)", verdict,
						  function, line_of(remark)));
}

static void each_block_is_blamed_on_its_line(void **state)
{
	const struct sites *sites = sites_in(watched_image(*state));
	const struct rootscan_site *inlined = LEAK(sites, 200);

	assert_says(LEAK(sites, 100), "leaked", "through_wrapper", "wrapped");
	assert_says(KEPT(sites, 100), "kept by sessions", "remember", "kept");
	assert_says(inlined, "leaked", "folded", "inlined");
	assert_says(of_size(sites, 300, ROOTSCAN_STATE_LEAKED, 3), "leaked", "careless",
		    "careless");
	assert_says(KEPT(sites, 400), "kept by cached", "find_or_make", "stored");
	assert_says(KEPT(sites, 4000), "kept by numbers", "grow", "vector");
	assert_says(LEAK(sites, 600), "leaked", "deepest", "deep");
	assert_says(LEAK(sites, 800), "leaked", "session_alloc", "refused");
	assert_says(LEAK(sites, 700), "leaked", "on_signal", "handler");

	assert_contains(functions_of(inlined), "watched take_memory* folded* around allocate_all ");
	assert_int_equal(inlined->stack.callers[3].line, line_of("around"));
	assert_contains(inlined->stack.names + inlined->stack.callers[3].file, "/" SOURCE);
	assert_contains(functions_of(LEAK(sites, 700)), " signalled allocate_all ");
	assert_contains(functions_of(KEPT(sites, 4000)),
			"std::vector<long>::resize(unsigned long)");
}

static void sites_are_counted_and_ordered(void **state)
{
	struct rs_image *image = watched_image("births");
	const struct sites *sites = sites_in(image);
	const struct rootscan_site *wrapped = LEAK(sites, 100);

	(void)state;
	assert_int_equal(wrapped->blocks, 3);
	assert_int_equal(wrapped->address_count, 3);
	assert_int_equal(wrapped->estimated_blocks, 3 * WEIGHT);
	assert_int_equal(wrapped->estimated_bytes, wrapped->bytes * WEIGHT);
	assert_int_equal(sites->summary.sampled_blocks, image->births.count);
	/* Its owner has no other block for the weight to stand for. */
	assert_int_equal(KEPT(sites, 4000)->estimated_blocks, 1);
	/* Five depths of one cut stack. */
	assert_ptr_equal(LEAK(sites, 600), &sites->at[0]);
	assert_int_equal(sites->at[0].blocks, 5);
	assert_true(sites->at[0].stack.cut);
	for (const struct rootscan_site *site = sites->at + 1; site < rs_array_end(sites); site++)
		assert_true(site->state == site[-1].state
				    ? site->estimated_bytes <= site[-1].estimated_bytes
				    : site->state == ROOTSCAN_STATE_REACHABLE);
	compare_holdings(image, ask_sites);

	suppressions = "leak size=100-128";
	sites = sites_in(image);
	assert_ptr_equal(of_size(sites, 100, ROOTSCAN_STATE_SUPPRESSED, 1),
			 &sites->at[sites->count - 1]);
	assert_int_equal(sites->summary.suppressed_blocks, 3);
}

static void a_stripped_program_is_blamed_on_the_same_places(void **state)
{
	const struct sites *named = sites_in(watched_image("births"));
	const struct sites *stripped = sites_in(watched_image("births_stripped"));
	const struct rootscan_site *pairs[][2] = {
		{ LEAK(named, 100), LEAK(stripped, 100) },
		{ KEPT(named, 100), KEPT(stripped, 100) },
		{ LEAK(named, 200), LEAK(stripped, 200) },
		{ LEAK(named, 800), LEAK(stripped, 800) },
		{ KEPT(named, 400), KEPT(stripped, 400) },
		{ of_size(named, 300, ROOTSCAN_STATE_LEAKED, 3),
		  of_size(stripped, 300, ROOTSCAN_STATE_LEAKED, 3) },
	};

	(void)state;
	for (size_t i = 0; i < RS_COUNT(pairs); i++) {
		const struct rootscan_backtrace *stack = &pairs[i][0]->stack;

		assert_contains(pairs[i][1]->message,
				format("allocated at births_stripped+0x%lx",
				       stack->callers[stack->blamed].module_offset));
	}
}

static struct rs_birth *birth_of(struct rs_image *image, uint64_t size)
{
	struct rs_birth *birth = image->births.at;

	while (birth->size != size)
		birth++;
	return birth;
}

static void births_that_do_not_fit_their_block_are_dropped(void **state)
{
	struct rs_image *image = watched_image("births");

	(void)state;
	birth_of(image, 200)->size = 201 + 2 * RS_WORD;
	birth_of(image, 700)->address += 40;
	birth_of(image, 700)->size = 640;
	birth_of(image, 400)->trace = UINT32_MAX;
	const struct sites *sites = sites_in(image);

	assert_int_equal(sites->summary.dropped_samples, 3);
	assert_int_equal(sites->summary.sampled_blocks, image->births.count - 3);
}

/* The image has a stack at those addresses too, but of a later time. */
static void nothing_is_read_beyond_a_copy(void **state)
{
	struct rs_image *image = watched_image("births");

	(void)state;
	for (size_t i = 0; i < image->births.traces.count; i++)
		image->births.traces.at[i].stack_size = RS_WORD;
	const struct sites *sites = sites_in(image);

	assert_string_equal(functions_of(LEAK(sites, 100)), "watched obtain ");
	assert_true(LEAK(sites, 100)->stack.cut);
	assert_contains(KEPT(sites, 4000)->message,
			"allocated by an unseen caller of operator new");
}

static void unwound_traces_give_the_same(void **state)
{
	struct rs_image *image = watched_image("births");
	const struct rootscan_site *site = LEAK(sites_in(image), 200);
	const uint64_t returns[] = { site->stack.callers[1].address,
				     site->stack.callers[4].address };

	(void)state;
	image->births.traces.at[birth_of(image, 200)->trace] =
		(struct rs_trace){ .returns = returns, .return_count = RS_COUNT(returns) };
	site = LEAK(sites_in(image), 200);
	assert_string_equal(functions_of(site), "take_memory* folded* around allocate_all ");
	assert_says(site, "leaked", "folded", "inlined");
	assert_false(site->stack.cut);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test_with("optimised", each_block_is_blamed_on_its_line, "births"),
		live_test_with("unoptimised", each_block_is_blamed_on_its_line, "births_O0"),
		live_test(sites_are_counted_and_ordered),
		live_test(a_stripped_program_is_blamed_on_the_same_places),
		live_test(births_that_do_not_fit_their_block_are_dropped),
		live_test(nothing_is_read_beyond_a_copy),
		live_test(unwound_traces_give_the_same),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
