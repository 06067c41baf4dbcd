/* `rootscan show`. */
#include <inttypes.h>
#include <string.h>

#include "base/util.h"
#include "tests/support/cli.h"
#include "tests/support/files.h"
#include "tests/support/target.h"
#include "tests/support/test.h"

static const char *arguments(const struct target *target, const char *fact, uint64_t offset,
			     const char *options)
{
	return format("show %d 0x%" PRIx64 " %s", target->pid,
		      target_fact(target, fact)->first + offset, options);
}

static const char *shown(const struct target *target, const char *fact, uint64_t offset,
			 const char *options)
{
	return output(rootscan(arguments(target, fact, offset, options)));
}

/* The first row of this name from `*at` on, which then moves past it. */
static json_t *next_row(const json_t *records, size_t *at, const char *name)
{
	while (*at < json_array_size(records)) {
		json_t *row = json_array_get(records, (*at)++);
		const char *found = json_string_value(json_object_get(row, "name"));

		if (found && strcmp(found, name) == 0)
			return row;
	}
	fail_msg("no row is named %s", name);
	return NULL;
}

static json_t *row_named(const json_t *records, const char *name)
{
	return next_row(records, &(size_t){ 0 }, name);
}

static void members_have_their_values(void **state)
{
	static const char *const values[][2] = { { "id", "-42" },
						 { "open", "true" },
						 { "color", "BLUE (-3)" },
						 { "mode", "READS | WAITS (9)" },
						 { "level", "5" },
						 { "delta", "-9" },
						 { "ratio", "0.1" },
						 { "y", "-4" },
						 { "counts", "100 elements" },
						 { "[99]", "99" } };
	struct target *target = target_start("contents");
	json_t *records = report(arguments(target, "item", 0, ""));
	json_t *object = first_of(records, "object");

	(void)state;
	assert_string_equal(text_field(object, "block_type"), "item");
	assert_string_equal(text_field(object, "state"), "reachable");
	assert_string_equal(text_field(object, "owner"), "items");
	for (size_t i = 0; i < RS_COUNT(values); i++)
		assert_string_equal(text_field(row_named(records, values[i][0]), "value"),
				    values[i][1]);
	assert_string_equal(text_field(row_named(records, "label"), "text"), "secret label");
	assert_string_equal(text_field(row_named(records, "note"), "text"), "secret\tnote");
	assert_int_equal(number_field(row_named(records, "y"), "depth"), 1);
	assert_int_equal(address_field(row_named(records, "y"), "offset"), 0x3a);
	assert_int_equal(number_field(row_named(records, "[1]"), "count"), 98);
	assert_int_equal(address_field(row_named(records, "next"), "target"),
			 address_field(object, "address"));
	assert_string_equal(text_field(row_named(records, "action"), "target_name"),
			    "act in contents");
	target_finish(target);
}

static void words_say_what_they_point_to(void **state)
{
	struct target *target = target_start("contents");
	const char *text = shown(target, "plain", 0, "");

	(void)state;
	assert_contains(text, " -> item\n");
	assert_contains(text, " -> origin in contents\n");
	assert_contains(text, format(" -> stack of thread %d\n", target->pid));
	assert_contains(text, "0x7a69 (31337)\n");
	assert_contains(text, "\"secret words\\x0a\"\n");
	assert_contains(text, "(the stack protector's value)\n");
	assert_null(strstr(text, ESCAPE));
	assert_contains(shown(target, "large", 0, ""), "0  (2,097,662 times)\n");
}

static void what_is_cut_is_marked_and_never_the_address(void **state)
{
	struct target *target = target_start("contents");
	const char *text = shown(target, "squares", 8 * 500 + 1, "--top 4");

	(void)state;
	assert_contains(text, "... 496 elements cut\n> +0xfa0   [500]                 250000");
	assert_contains(text, "raise --top");
	assert_null(strstr(shown(target, "squares", 0, "--top all"), "cut"));
	assert_contains(shown(target, "item", 0, "--top 1"), "\"secret l\"... (cut)");
	assert_contains(shown(target, "large", 0x10000, ""), "KiB cut\n> +0xffe0  0  (");
}

static void other_addresses_get_an_answer(void **state)
{
	struct target *target = target_start("contents");
	const char *text = shown(target, "origin", 2, "");

	(void)state;
	assert_contains(text, "origin (global in contents): point, 4 B\n");
	assert_contains(text, "> +0x2     y                     -8");
	assert_contains(shown(target, "freed", 0, ""),
			format("8 bytes past the end of block 0x%" PRIx64 "\n",
			       target_fact(target, "plain")->first));
	assert_failure(rootscan(format("show %d 0x10", target->pid)), FAILED, "nothing is mapped");
	assert_failure(rootscan(format("show %d item", target->pid)), USAGE, "not an address");
	assert_failure(rootscan(format("show %d", target->pid)), USAGE, "missing");
}

static void locals_have_types_and_give_them(void **state)
{
	struct target *target = target_start("contents");
	json_t *records = report(arguments(target, "local", 2, ""));

	(void)state;
	assert_string_equal(text_field(first_of(records, "object"), "place"),
			    format("local (local of main, thread %d)", target->pid));
	assert_string_equal(text_field(row_named(records, "y"), "value"), "-6");
	for (const char *const *name = ARGV("stale", "copy"); *name; name++)
		assert_string_equal(text_field(row_named(records, *name), "value"),
				    "(the stack protector's value)");
	assert_contains(shown(target, "only_mine", 0, ""),
			"item, 888 B, reachable\nOwner: only_mine\n");
}

static void an_unknown_allocator_costs_only_blocks(void **state)
{
	struct target *target = target_start_command(
		ARGV("env", format("LD_PRELOAD=%s", target_path("own_malloc.so")),
		     target_path("contents")));
	json_t *records = report(arguments(target, "origin", 0, ""));

	(void)state;
	assert_string_equal(text_field(row_named(records, "y"), "value"), "-8");
	assert_string_equal(text_field(first_of(records, "note"), "code"), "heap-unread");
	assert_contains(shown(target, "local", 0, ""), "local (local of main");
	assert_contains(shown(target, "plain", 0, ""), "secret words");
}

static void no_contents_withholds_numbers_and_text(void **state)
{
	struct target *target = target_start("contents");

	(void)state;
	for (const char *const *fact = ARGV("item", "plain"); *fact; fact++) {
		json_t *rows = records_of_type(report(arguments(target, *fact, 0, "--no-contents")),
					       "member");

		assert_true(json_array_size(rows) >= 4);
		for (size_t i = 0; i < json_array_size(rows); i++) {
			assert_null(json_object_get(json_array_get(rows, i), "value"));
			assert_null(json_object_get(json_array_get(rows, i), "text"));
		}
		assert_contains(shown(target, *fact, 0, "--no-contents"), " -> item");
	}
}

static void a_recording_gives_the_same_rows(void **state)
{
	struct target *target = target_start("contents");
	const char *path = format("%s/core", temporary_folder());

	(void)state;
	output(rootscan(format("record %d -o %s", target->pid, path)));
	assert_true(json_equal(records_of_type(report(arguments(target, "item", 0, "")), "member"),
			       records_of_type(report(format("show %s %" PRIx64, path,
							     target_fact(target, "item")->first)),
					       "member")));
}

static void containers_have_their_length_and_first_elements(void **state)
{
	struct target *target = target_start_command(ARGV(target_path("containers")));
	json_t *step = first_of(report(format("why %d --type Holder", target->pid)), "step");
	json_t *records =
		report(format("show %d %s --top 8", target->pid, text_field(step, "address")));
	size_t at = 0;

	(void)state;
	for (const char *const *name = ARGV("list", "vector", "deque", "chain", "map", "table");
	     *name; name++)
		assert_string_equal(text_field(row_named(records, *name), "value"), "10 elements");
	assert_string_equal(text_field(row_named(records, "no_list"), "value"), "0 elements");
	assert_string_equal(text_field(row_named(records, "disengaged"), "value"), "(empty)");
	assert_string_equal(text_field(row_named(records, "text"), "value"), "100 bytes");
	assert_string_equal(text_field(row_named(records, "variant"), "target_name"), "InVariant");
	next_row(records, &at, "deque");
	assert_string_equal(text_field(next_row(records, &at, "[7]"), "target_name"), "InDeque");
	assert_int_equal(number_field(json_array_get(records, at), "count"), 2);
	next_row(records, &at, "multimap");
	assert_string_equal(text_field(next_row(records, &at, "first"), "text"), "short");
	at = 0;
	next_row(records, &at, "vector");
	records = report(format("show %d %s", target->pid,
				text_field(next_row(records, &at, "[0]"), "address")));
	assert_contains(text_field(row_named(records, "(in use)"), "value"), "10 elements;");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(members_have_their_values),
		live_test(words_say_what_they_point_to),
		live_test(what_is_cut_is_marked_and_never_the_address),
		live_test(other_addresses_get_an_answer),
		live_test(locals_have_types_and_give_them),
		live_test(an_unknown_allocator_costs_only_blocks),
		live_test(no_contents_withholds_numbers_and_text),
		live_test(a_recording_gives_the_same_rows),
		live_test(containers_have_their_length_and_first_elements),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
