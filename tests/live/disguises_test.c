/* A block that only a disguised pointer keeps is possible, with the reason, in every answer. */
#include <inttypes.h>
#include <string.h>

#include "base/util.h"
#include "tests/support/allocators.h"
#include "tests/support/cli.h"
#include "tests/support/daemon.h"
#include "tests/support/files.h"
#include "tests/support/leaks.h"

static bool is_reason(const struct fact *fact)
{
	return strcmp(fact->kind, "live") != 0 && strcmp(fact->kind, "leak") != 0;
}

static json_t *leaks_of(const char *subject)
{
	return parse_json_lines(
		output_with(LEAKS, rootscan(format("leaks --json --blocks=all %s", subject))));
}

static json_t *block_in(const json_t *records, uint64_t address)
{
	json_t *blocks = records_of_type(records, "block");

	for (size_t i = 0; i < json_array_size(blocks); i++)
		if (address_field(json_array_get(blocks, i), "address") == address)
			return json_array_get(blocks, i);
	fail_msg("no block is at 0x%" PRIx64, address);
	return NULL;
}

static void assert_reasons(const json_t *records, const struct target *target)
{
	for (const struct fact *fact = target->facts.at; fact < rs_array_end(&target->facts);
	     fact++) {
		json_t *block = block_in(records, fact->first);

		assert_string_equal(text_field(block, "state"), is_reason(fact) ? "possible"
								: strcmp(fact->kind, "live") == 0
									? "reachable"
									: "leaked");
		if (is_reason(fact))
			assert_string_equal(text_field(block, "reason"), fact->kind);
		else
			assert_null(json_object_get(block, "reason"));
	}
}

static void each_has_its_reason(void **state)
{
	struct target *target = allocator_start("disguises", NULL, NULL);

	(void)state;
	assert_reasons(leaks_of(target->pid_text), target);
	target_finish(target);
}

static void reasons_hold_live_and_recorded(void **state)
{
	struct target *target = target_start(*state);
	const char *file = format("%s/recording", temporary_folder());

	assert_reasons(leaks_of(target->pid_text), target);
	assert_reasons(leaks_of(format("%d --snapshot fork", target->pid)), target);
	output(rootscan(format("record %d -o %s", target->pid, file)));
	output(rootscan(format("record %d --stream -o %s.streamed", target->pid, file)));
	target_finish(target);
	assert_reasons(leaks_of(file), target);
	assert_reasons(leaks_of(format("%s.streamed", file)), target);
}

static void gives_declared_verdicts(void **state)
{
	struct target *target = target_start(*state);
	const struct answer *answer = scan_heap(connect_private(), target->pid);

	assert_complete(answer);
	assert_declared_leaks(answer, target);
	target_finish(target);
}

static void a_jmp_buf_is_named(void **state)
{
	struct target *target = target_start("mangled_jmpbuf");

	(void)state;
	assert_contains(output_with(LEAKS, rootscan(format("leaks %d --possible", target->pid))),
			"only by way of a mangled pointer");
	target_finish(target);
}

static void why_follows_them(void **state)
{
	struct target *target = target_start("disguises");

	(void)state;
	for (const struct fact *fact = target->facts.at; fact < rs_array_end(&target->facts);
	     fact++) {
		if (!is_reason(fact))
			continue;
		json_t *records = report(format("why %d 0x%" PRIx64, target->pid, fact->first));
		json_t *steps = records_of_type(records, "step");

		assert_int_equal(count_of(records, "root"), 1);
		assert_string_equal(
			text_field(json_array_get(steps, json_array_size(steps) - 1), "reason"),
			fact->kind);
	}
	assert_contains(output(rootscan(format("why %d 0x%" PRIx64, target->pid,
					       target_fact(target, "kernel")->first))),
			"the kernel\n  epoll descriptor ");
	assert_contains(output(rootscan(format("why %d 0x%" PRIx64, target->pid,
					       target_fact(target, "tagged")->first))),
			"tagged_list (global in disguises)");
	target_finish(target);
}

/* Every block counts for one owner, and the leaks for theirs alone. */
static void the_audit_agrees(void **state)
{
	struct target *target = target_start(*state);
	json_t *records = report(format("heap %d --top all", target->pid));
	json_t *owners = records_of_type(records, "owner");
	int64_t all = 0;
	int64_t leaked = 0;

	for (size_t i = 0; i < json_array_size(owners); i++) {
		json_t *owner = json_array_get(owners, i);
		int64_t blocks = number_field(owner, "retained_blocks") +
				 number_field(owner, "shared_blocks");

		all += blocks;
		leaked += strcmp(text_field(owner, "name"), "leaked") == 0 ? blocks : 0;
	}
	assert_int_equal(all, number_field(summary_of(records), "blocks"));
	assert_int_equal(leaked, number_field(summary_of(records), "leaked_blocks"));
	target_finish(target);
}

static void requests_that_nothing_shows_are_admitted(void **state)
{
	struct target *target = target_start_command(ARGV(target_path("uring_requests"), "wrap"));

	(void)state;
	allow_gap("kernel-data-unread");
	gap_in(scan_heap(connect_private(), target->pid), "kernel-data-unread");
	target_finish(target);
}

#define WITH(test, name) live_test_with(#test " " #name, test, #name)

int main(void)
{
	const struct CMUnitTest of_each_allocator[] = { live_test(each_has_its_reason) };
	const struct CMUnitTest tests[] = {
		WITH(reasons_hold_live_and_recorded, disguises),
		WITH(reasons_hold_live_and_recorded, disguises_no_pie),
		WITH(reasons_hold_live_and_recorded, uring_requests),
		WITH(gives_declared_verdicts, counted_pointers),
		WITH(gives_declared_verdicts, epoll_data),
		WITH(gives_declared_verdicts, mangled_jmpbuf),
		WITH(gives_declared_verdicts, packed_pointers),
		WITH(gives_declared_verdicts, past_the_end),
		WITH(the_audit_agrees, disguises),
		WITH(the_audit_agrees, leftover_links),
		live_test(a_jmp_buf_is_named),
		live_test(why_follows_them),
		live_test(requests_that_nothing_shows_are_admitted),
	};

	return cmocka_run_group_tests_name("disguises", tests, NULL, NULL) +
	       run_under_allocators("disguises", of_each_allocator, RS_COUNT(of_each_allocator));
}
