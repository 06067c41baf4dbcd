/* Which stacks are scanned, how far, and which of their words are roots. */
#include <string.h>

#include "base/util.h"
#include "tests/support/answer.h"
#include "tests/support/daemon.h"
#include "tests/support/target.h"
#include "tests/support/test.h"

enum {
	RED_ZONE = 128,
	WORD = 8
};

static const struct rootscan_stack *stack_of(const struct answer *answer, uint64_t tid,
					     uint32_t kind)
{
	const struct rootscan_stack *stack = find_stack(answer, tid, kind);

	assert_non_null(stack);
	return stack;
}

static void stacks_start_at_the_red_zone(void **state)
{
	struct target *target = target_start("red_zone");
	const struct fact *near = target_fact(target, "root");
	const struct answer *answer = scan(target->pid);
	uint64_t main_tid = (uint64_t)target->pid;
	uint64_t sp = thread_in(answer, near->first)->sp;

	(void)state;
	assert_int_equal(answer->stacks.count, 2);
	assert_int_equal(stack_of(answer, near->first, ROOTSCAN_STACK_PTHREAD)->start,
			 sp - RED_ZONE);
	assert_int_equal(stack_of(answer, main_tid, ROOTSCAN_STACK_MAIN)->start,
			 thread_in(answer, main_tid)->sp - RED_ZONE);
	assert_non_null(find_root_at(answer, sp - RED_ZONE));
	assert_int_equal(find_root(answer, near->first, near->second)->slot, sp - WORD);
}

static void dead_stack_is_not_scanned(void **state)
{
	struct target *target = target_start("dead_stack");
	const struct answer *answer = scan(target->pid);

	(void)state;
	for (size_t i = 0; i < target->facts.count; i++)
		if (strcmp(target->facts.at[i].kind, "leak") == 0)
			for (size_t t = 0; t < answer->threads.count; t++)
				assert_null(find_root(answer, (uint64_t)answer->threads.at[t].tid,
						      target->facts.at[i].first));
}

static const struct answer *roots_up_to(struct rootscan_client *client, pid_t tid, uint64_t address)
{
	struct rootscan_cold_end end = { (uint64_t)tid, address };

	return ask_roots(client, OPTIONS(roots, .cold_ends = &end, .cold_end_count = 1));
}

static void a_cold_end_is_the_first_word_not_scanned(void **state)
{
	struct target *target = target_start("call_chain");
	uint64_t outer = target_fact(target, "outer")->first;
	struct rootscan_client *client = captured(target->pid, NULL);
	const struct answer *answer = roots_up_to(client, target->pid, outer);

	(void)state;
	assert_int_equal(answer->stacks.at[0].end, outer);
	assert_non_null(find_root_at(answer, target_fact(target, "inner")->first));
	assert_null(find_root_at(answer, outer));
	assert_non_null(find_root_at(roots_up_to(client, target->pid, outer + WORD), outer));
}

static void a_cold_end_below_the_stack_pointer_leaves_only_registers(void **state)
{
	struct target *target = target_start("call_chain");
	struct rootscan_client *client = captured(target->pid, NULL);
	uint64_t sp = ask_threads(client, NULL)->threads.at[0].sp;
	const uint64_t depths[] = { WORD, 4096 };

	(void)state;
	for (size_t d = 0; d < RS_COUNT(depths); d++) {
		const struct answer *answer = roots_up_to(client, target->pid, sp - depths[d]);

		assert_complete(answer);
		assert_int_equal(answer->stacks.at[0].start, answer->stacks.at[0].end);
		assert_non_null(find_root(answer, (uint64_t)target->pid,
					  target_fact(target, "unsaved")->first));
		for (size_t i = 0; i < answer->roots.count; i++)
			assert_int_equal(answer->roots.at[i].source, ROOTSCAN_SOURCE_REGISTER);
	}
}

/* Whether the alternate stack lies above or below that end says nothing about it. */
static void a_cold_end_limits_only_the_stack_that_holds_it(void **state)
{
	struct target *target = target_start("signal_stacks");
	uint64_t tid = target_fact(target, "plain")->first;
	struct rootscan_client *client = captured(target->pid, NULL);
	const struct answer *whole = ask_roots(client, NULL);
	uint64_t end = stack_of(whole, tid, ROOTSCAN_STACK_PTHREAD)->start + RED_ZONE + WORD;
	const struct answer *limited = roots_up_to(client, (pid_t)tid, end);

	(void)state;
	assert_int_equal(stack_of(limited, tid, ROOTSCAN_STACK_PTHREAD)->end, end);
	assert_memory_equal(stack_of(limited, tid, ROOTSCAN_STACK_SIGNAL),
			    stack_of(whole, tid, ROOTSCAN_STACK_SIGNAL),
			    sizeof(struct rootscan_stack));
}

static void alternate_stacks_end_at_their_tops(void **state)
{
	static const char *const threads[] = { "plain", "nested", "main" };
	struct target *target = target_start("signal_stacks");
	const struct answer *answer = scan(target->pid);

	(void)state;
	for (size_t i = 0; i < RS_COUNT(threads); i++) {
		const struct fact *thread = target_fact(target, threads[i]);
		const struct rootscan_stack *stack =
			stack_of(answer, thread->first, ROOTSCAN_STACK_SIGNAL);
		bool is_main = thread->first == (uint64_t)target->pid;

		assert_int_equal(stack->start, thread_in(answer, thread->first)->sp - RED_ZONE);
		assert_int_equal(stack->end, thread->second);
		assert_non_null(find_stack(answer, thread->first,
					   is_main ? ROOTSCAN_STACK_MAIN : ROOTSCAN_STACK_PTHREAD));
	}
}

static void no_slot_is_reported_twice(void **state)
{
	const struct answer *answer = scan(target_start("signal_stacks")->pid);

	(void)state;
	for (size_t i = 0; i < answer->roots.count; i++)
		if (answer->roots.at[i].slot)
			assert_ptr_equal(find_root_at(answer, answer->roots.at[i].slot),
					 &answer->roots.at[i]);
}

static void a_supplied_stack_ends_before_its_neighbour(void **state)
{
	struct target *target = target_start("supplied_stacks");
	const struct fact *lower = target_fact(target, "stack");
	const struct answer *answer = scan(target->pid);

	(void)state;
	assert_in_range(stack_of(answer, lower->first, ROOTSCAN_STACK_PTHREAD)->end,
			thread_in(answer, lower->first)->sp, lower->second);
}

static void a_thread_on_a_fiber_has_two_stacks(void **state)
{
	struct target *target = target_start("fiber_stacks");
	const struct fact *shallow = target_fact(target, "shallow");
	uint64_t deep = target_fact(target, "deep")->first;
	const struct answer *answer = scan(target->pid);

	(void)state;
	assert_in_range(stack_of(answer, (uint64_t)target->pid, ROOTSCAN_STACK_FIBER)->end,
			shallow->first, shallow->second);
	assert_non_null(find_stack(answer, (uint64_t)target->pid, ROOTSCAN_STACK_MAIN));
	assert_non_null(find_stack(answer, deep, ROOTSCAN_STACK_FIBER));
	assert_non_null(find_stack(answer, deep, ROOTSCAN_STACK_PTHREAD));
}

static void a_given_stack_is_scanned(void **state)
{
	struct target *target = target_start("fiber_stacks");
	const struct fact *bounds = target_fact(target, "suspended");
	const struct fact *sleeping = target_fact(target, "sleeping");
	struct rootscan_range stack = { bounds->first, bounds->second };
	struct rootscan_client *client =
		captured(target->pid, OPTIONS(capture, .ranges = &stack, .range_count = 1));
	const struct answer *answer =
		ask_roots(client, OPTIONS(roots, .stacks = &stack, .stack_count = 1));
	const struct rootscan_root *root = find_root_at(answer, sleeping->first);

	(void)state;
	assert_complete(answer);
	assert_int_equal(stack_of(answer, 0, ROOTSCAN_STACK_GIVEN)->start, stack.start);
	assert_non_null(root);
	assert_int_equal(root->value, sleeping->second);
	assert_int_equal(root->tid, 0);
	assert_null(find_root_at(ask_roots(client, NULL), sleeping->first));
}

static void a_given_stack_that_was_not_captured_makes_the_answer_incomplete(void **state)
{
	struct target *target = target_start("call_chain");
	uint64_t block = target_fact(target, "live")->first;
	struct rootscan_range stack = { block, block + 48 };

	(void)state;
	allow_gap("memory-not-captured");
	const struct answer *answer = ask_roots(captured(target->pid, NULL),
						OPTIONS(roots, .stacks = &stack, .stack_count = 1));

	gap_in(answer, "memory-not-captured");
	assert_declared_roots(answer, target);
}

struct tagging {
	uint64_t scanner;
	uint64_t mask;
	uint64_t pattern;
	/* For each word of tagged_words.c: the root's offset from the block, or '-' for no root. */
	const char *roots;
};

static void scanner_picks_its_words(void **state)
{
	const struct tagging *tagging = *state;
	struct target *target = target_start("tagged_words");
	const struct fact *words = target_fact(target, "words");
	const struct answer *answer =
		ask_roots(captured(target->pid, NULL),
			  OPTIONS(roots, .scanner = tagging->scanner, .tag_mask = tagging->mask,
				  .tag_pattern = tagging->pattern));
	char found[] = "------";

	for (size_t i = 0; found[i]; i++) {
		const struct rootscan_root *root = find_root_at(answer, words->first + i * WORD);

		if (root)
			found[i] = (char)('0' + rs_min(root->value - words->second, 9));
	}
	assert_string_equal(found, tagging->roots);
}

static void only_words_in_the_callers_ranges_are_roots(void **state)
{
	struct target *target = target_start("tagged_words");
	const struct fact *words = target_fact(target, "words");
	struct rootscan_range range = { words->second + 1, words->second + 3 };
	const struct answer *answer = ask_roots(
		captured(target->pid, NULL), OPTIONS(roots, .targets = &range, .target_count = 1));

	(void)state;
	assert_non_null(find_root(answer, (uint64_t)target->pid, range.start));
	assert_non_null(find_root(answer, (uint64_t)target->pid, range.end - 1));
	for (size_t i = 0; i < answer->roots.count; i++)
		assert_in_range(answer->roots.at[i].value, range.start, range.end - 1);
}

#define TOP_BYTE (UINT64_C(0xff) << 56)
#define SCANNER(name, scanner, ...)                   \
	live_test_with(name, scanner_picks_its_words, \
		       &((struct tagging){ ROOTSCAN_SCAN_##scanner, __VA_ARGS__ }))

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(stacks_start_at_the_red_zone),
		live_test(dead_stack_is_not_scanned),
		live_test(a_cold_end_is_the_first_word_not_scanned),
		live_test(a_cold_end_below_the_stack_pointer_leaves_only_registers),
		live_test(a_cold_end_limits_only_the_stack_that_holds_it),
		live_test(alternate_stacks_end_at_their_tops),
		live_test(no_slot_is_reported_twice),
		live_test(a_supplied_stack_ends_before_its_neighbour),
		live_test(a_thread_on_a_fiber_has_two_stacks),
		live_test(a_given_stack_is_scanned),
		live_test(a_given_stack_that_was_not_captured_makes_the_answer_incomplete),
		live_test(only_words_in_the_callers_ranges_are_roots),
		SCANNER("plain", PLAIN, 0, 0, "0123--"),
		SCANNER("masked", MASKED, 3, 0, "0000--"),
		SCANNER("masked_top_byte", MASKED, TOP_BYTE, 0, "01230-"),
		SCANNER("tagged", TAGGED, 3, 1, "-0----"),
		SCANNER("tagged_or_zero", TAGGED_OR_ZERO, 3, 2, "0-0---"),
	};

	return cmocka_run_group_tests_name("roots", tests, NULL, NULL);
}
