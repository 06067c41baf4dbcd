/* `leaks`, `heap`, `why` and `diff` give a block of any target the same name and verdict. */
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/util.h"
#include "tests/support/allocators.h"
#include "tests/support/answer.h"
#include "tests/support/cases.h"
#include "tests/support/cli.h"
#include "tests/support/daemon.h"
#include "tests/support/files.h"

enum {
	BLOCKS_PER_STATE = 24 /* that are asked about, beside those that an answer names */
};

#define NOT_REACHABLE \
	(ROOTSCAN_STATE_BIT(ROOTSCAN_STATE_LEAKED) | ROOTSCAN_STATE_BIT(ROOTSCAN_STATE_POSSIBLE))

static const char *const state_names[] = { "reachable", "possible", "indirect", "leaked" };

/* What one answer says of one block. */
struct claim {
	uint64_t address;
	const char *name; /* NULL if it gives none */
	bool of_group;    /* a group has no name where others describe a block's look */
};

struct views {
	struct rootscan_client *client;
	ANSWER_RECORDS(struct claim) claims;
	const struct answer *leaks;
	json_t *heap_types; /* an object, for its keys */
	const json_t *diff;
};

static void free_views(void *object)
{
	struct views *views = object;

	rs_array_free(&views->claims);
	json_decref(views->heap_types);
}

static void add_claim(struct views *views, uint64_t address, const char *name, bool of_group)
{
	struct claim claim = { address, name ? format("%s", name) : NULL, of_group };

	assert_true(rs_array_push(&views->claims, claim));
}

static const struct rootscan_record *next(const struct views *views)
{
	const struct rootscan_record *record;
	int status = rootscan_next(views->client, &record);

	assert_ok(views->client, status < 0 ? status : ROOTSCAN_OK);
	return status > 0 ? record : NULL;
}

/* The first question, as for the command, so that it gains nothing from the others' work. */
static void ask_leaks(struct views *views)
{
	uint64_t seen[RS_COUNT(state_names)] = { 0 };

	assert_ok(views->client,
		  rootscan_ask_leaks(views->client, OPTIONS(leaks, .group_states = NOT_REACHABLE)));
	for (const struct rootscan_record *record; (record = next(views));)
		for (size_t i = 0;
		     record->type == ROOTSCAN_RECORD_GROUP && i < record->group->address_count; i++)
			add_claim(views, record->group->addresses[i], record->group->type, true);
	views->leaks = ask_blocks(views->client);
	for (size_t i = 0; i < views->leaks->blocks.count; i++)
		if (seen[views->leaks->blocks.at[i].state]++ < BLOCKS_PER_STATE)
			add_claim(views, views->leaks->blocks.at[i].address, NULL, false);
}

/* Its owners come from the stored edges, and the verdicts of `leaks` from marking. */
static void ask_heap(struct views *views)
{
	uint64_t blocks[2] = { 0 };

	assert_ok(views->client, rootscan_ask_heap(views->client, OPTIONS(heap, .limit = 100000)));
	for (const struct rootscan_record *record; (record = next(views));) {
		if (record->type == ROOTSCAN_RECORD_HOLDER)
			add_claim(views, record->holder->address, record->holder->type, false);
		else if (record->type == ROOTSCAN_RECORD_OWNER)
			blocks[record->owner->leaked] +=
				record->owner->retained_blocks + record->owner->shared_blocks;
		else if (record->type == ROOTSCAN_RECORD_TYPE)
			json_object_set_new(views->heap_types, record->block_type->name,
					    json_true());
	}
	assert_int_equal(blocks[true], views->leaks->summary.leaked_blocks);
	assert_int_equal(blocks[false] + blocks[true], views->leaks->summary.blocks);
}

static struct rootscan_step ask_why(const struct views *views, uint64_t address)
{
	struct rootscan_step last = { .type = "" };

	assert_ok(views->client,
		  rootscan_ask_why(views->client, OPTIONS(why, .address = address,
							  .flags = ROOTSCAN_ASK_REFERRERS)));
	for (const struct rootscan_record *record; (record = next(views));)
		if (record->type == ROOTSCAN_RECORD_STEP) {
			last = *record->step;
			last.type = format("%s", last.type);
		}
	assert_int_equal(last.address, address);
	return last;
}

static bool is_look(const char *name)
{
	return strstr(name, " block [") || strstr(name, "block with &") == name ||
	       strstr(name, "text") == name;
}

static bool diff_has(const json_t *rows, const struct rootscan_step *step, const char *name)
{
	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *row = json_array_get(rows, i);

		if (strcmp(text_field(row, "by"), "group") == 0 &&
		    (uint64_t)number_field(row, "size") == step->size &&
		    strcmp(text_field(row, "state"), state_names[step->state]) == 0 &&
		    strcmp(json_object_get(row, "block_type") ? text_field(row, "block_type") : "",
			   name) == 0)
			return true;
	}
	return false;
}

static void check(const struct views *views, const struct claim *claim)
{
	const struct rootscan_block *block = find_block(views->leaks, claim->address);
	struct rootscan_step step = ask_why(views, claim->address);
	const char *in_group = is_look(step.type) ? "" : step.type;

	assert_non_null(block);
	assert_int_equal(step.state, block->state);
	assert_int_equal(step.reason, block->reason);
	if (claim->name)
		assert_string_equal(claim->name, claim->of_group ? in_group : step.type);
	/* `heap` counts nodes that differ by a tail under the first one's look. */
	if (!is_look(step.type) && !json_object_get(views->heap_types, step.type))
		fail_msg("`heap` has no %s", step.type);
	if (!diff_has(views->diff, &step, in_group))
		fail_msg("`diff` has no %s %s of %" PRIu64 " bytes", state_names[step.state],
			 step.type, step.size);
}

static const char *record_and_finish(struct target *target)
{
	const char *path = format("%s/recording", temporary_folder());

	output(rootscan(format("record %d -o %s", target->pid, path)));
	target_finish(target);
	return path;
}

static const struct views *compare_views(struct target *target)
{
	const char *path = record_and_finish(target);
	const char *empty = record_and_finish(target_start("no_malloc"));
	struct views *views = defer(free_views, allocate(sizeof *views));
	int fd = open(path, O_RDONLY);

	views->heap_types = json_object();
	views->client = connect_private();
	assert_ok(views->client, rootscan_open(views->client, fd, NULL));
	close(fd);
	ask_leaks(views);
	ask_heap(views);
	struct outcome diff = rootscan(format("diff --json %s %s", empty, path));

	views->diff =
		records_of_type(parse_json_lines(output_with(
					views->leaks->summary.leaked_blocks ? LEAKS : 0, diff)),
				"growth");
	assert_true(views->claims.count > 0);
	for (size_t i = 0; i < views->claims.count; i++)
		check(views, &views->claims.at[i]);
	return views;
}

static void views_agree(void **state)
{
	compare_views(target_start(*state));
}

static void views_agree_on_disguises(void **state)
{
	(void)state;
	compare_views(allocator_start("disguises", NULL, NULL));
}

static void leaks_names_a_block_by_its_container_too(void **state)
{
	const struct views *views =
		compare_views(target_start_command(ARGV(target_path("stripped/shop"), "basket")));
	size_t named = 0;

	(void)state;
	for (size_t i = 0; i < views->claims.count; i++)
		named += views->claims.at[i].of_group &&
			 strcmp(views->claims.at[i].name, "std::vector storage?") == 0;
	assert_int_equal(named, 1);
}

#define CASE(name) live_test_with(#name, views_agree, #name)

int main(void)
{
	const struct CMUnitTest of_each_allocator[] = { live_test(views_agree_on_disguises) };
	const struct CMUnitTest tests[] = {
		EACH_CASE(CASE),
		CASE(counted_pointers),
		CASE(ends_and_links),
		CASE(epoll_data),
		CASE(forgotten_cache),
		CASE(heap_stacks),
		CASE(leak_kinds),
		CASE(leftover_links),
		CASE(low_heap),
		CASE(mangled_jmpbuf),
		CASE(packed_pointers),
		CASE(past_the_end),
		CASE(root_sources),
		live_test_with("shop", views_agree, "debug/shop"),
		live_test(leaks_names_a_block_by_its_container_too),
	};

	return cmocka_run_group_tests_name("one graph", tests, NULL, NULL) +
	       run_under_allocators("one graph", of_each_allocator, RS_COUNT(of_each_allocator));
}
