/* Threads that are stopped inside the allocator cause no false leak, and seldom an incomplete
 * answer. BUSY_SCANS=1000 gives the full run; BUSY_ONLY=mixed_4 picks loads by a pattern. */
#include <inttypes.h>
#include <unistd.h>

#include "base/util.h"
#include "tests/support/allocators.h"
#include "tests/support/answer.h"
#include "tests/support/daemon.h"

enum {
	QUICK_SCANS = 10,
	HUNG_AFTER_S = 60
};

struct load {
	const char *threads;
	const char *mode;
};

static void show(const struct answer *answer)
{
	for (size_t i = 0; i < answer->notes.count; i++)
		print_message("%s: %s\n", answer->notes.at[i].code, answer->notes.at[i].message);
	for (size_t i = 0; i < answer->blocks.count; i++)
		if (answer->blocks.at[i].state == ROOTSCAN_STATE_LEAKED)
			print_message("false leak: %" PRIu64 " bytes at 0x%" PRIx64 "\n",
				      answer->blocks.at[i].size, answer->blocks.at[i].address);
}

static void scan_busy(void **state)
{
	const struct load *load = *state;
	unsigned scans = repeats("BUSY_SCANS", QUICK_SCANS);
	struct target *target = allocator_start("busy_heap", load->threads, load->mode);
	struct rootscan_client *client = connect_private();
	unsigned incomplete = 0;
	unsigned wrong = 0;
	uint64_t stops = 0;

	allow_gap("heap-unsettled");
	for (unsigned i = 0; i < scans; i++) {
		alarm(HUNG_AFTER_S);
		const struct answer *answer = scan_heap(client, target->pid);

		if (!answer->summary.complete || answer->summary.leaked_blocks > 0)
			show(answer);
		if (answer->summary.complete)
			assert_non_null(find_block(answer, target_fact(target, "live")->first));
		incomplete += !answer->summary.complete;
		wrong += answer->summary.leaked_blocks > 0;
		stops += answer->summary.stops;
	}
	print_message(
		"%s, %s threads: %u scans, %u with false leaks, %u incomplete, %.2f stops each\n",
		load->mode, load->threads, scans, wrong, incomplete, (double)stops / scans);
	assert_int_equal(wrong, 0);
	assert_in_range(incomplete, 0, (scans + 99) / 100);
	target_finish(target);
}

#define LOAD(mode, threads) \
	live_test_with(#mode "_" #threads, scan_busy, (&(struct load){ #threads, #mode }))

int main(void)
{
	const struct CMUnitTest tests[] = {
		LOAD(mixed, 0),   LOAD(mixed, 1),   LOAD(mixed, 4),  LOAD(mixed, 16),
		LOAD(small, 0),   LOAD(small, 4),   LOAD(shared, 4), LOAD(passing, 4),
		LOAD(trimmed, 0), LOAD(trimmed, 4), LOAD(mapped, 0), LOAD(mapped, 4),
		LOAD(heaps, 1),
	};

	cmocka_set_test_filter(getenv("BUSY_ONLY"));
	return run_under_allocators("busy", tests, RS_COUNT(tests));
}
