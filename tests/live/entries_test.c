/* The entry points of each allocator: preloaded, linked in, prefixed and stripped. */
#include "libheap/allocators/entries/entries.h"
#include "libheap/allocators/entries/functions.h"
#include "tests/support/analysis.h"
#include "tests/support/files.h"
#include "tests/support/test.h"

enum {
	MOST_POINTS = 40, /* each takes time to remove */
	STEPS_TO_JUMP = 12
};

struct found {
	struct rs_subject subject;
	struct rs_probe_points points;
	struct rs_coverage coverage;
	struct rs_error err;
	int status;
};

static void free_found(void *found)
{
	rs_array_free(&((struct found *)found)->points);
	rs_subject_close(&((struct found *)found)->subject);
}

static struct found *find(const struct target *target)
{
	struct rs_image *image = image_of(target);
	struct found *found = defer(free_found, allocate(sizeof *found));

	found->subject.image = image;
	found->status = rs_entries_find(&found->subject, NULL, &found->points, &found->coverage,
					&found->err);
	return found;
}

static uint64_t role_at(const struct found *found, uint64_t address)
{
	for (size_t i = 0; i < found->points.count; i++)
		if (found->points.at[i].address == address)
			return found->points.at[i].role;
	return RS_PROBE_ROLES;
}

/* Of the first point that a call gets to, if it takes each jump and no branch. musl's calloc has
 * nothing to be known by, but calls malloc. */
static uint64_t role_of_call(const struct found *found, uint64_t address, bool into_calls)
{
	struct rs_modules *modules = found->subject.modules;
	struct rs_instruction it;

	for (int step = 0; step < STEPS_TO_JUMP && role_at(found, address) == RS_PROBE_ROLES &&
			   rs_instruction_at(modules, address, &it);
	     step++)
		address = it.action == RS_DO_JUMP || (into_calls && it.action == RS_DO_CALL)
				  ? rs_destination_of(modules, &it)
				  : address + it.length;
	return role_at(found, address);
}

static struct found *check(const char *build, const char *preload)
{
	static const char *const kinds[] = { [RS_PROBE_MALLOC] = "malloc",
					     [RS_PROBE_CALLOC] = "calloc",
					     [RS_PROBE_REALLOC] = "realloc",
					     [RS_PROBE_MEMALIGN] = "memalign",
					     [RS_PROBE_POSIX_MEMALIGN] = "posix_memalign",
					     [RS_PROBE_FREE] = "free",
					     [RS_PROBE_ROLES] = "idle" };
	struct target *target =
		target_start_command(ARGV("env", format("LD_PRELOAD=%s", preload), "LD_BIND_NOW=1",
					  target_path(format("allocation_calls%s", build))));
	struct found *found = find(target);

	if (found->status < 0)
		fail_msg("%s%s: %s", build, preload, found->err.message);
	assert_in_range(found->points.count, 3, MOST_POINTS);
	assert_int_equal(found->coverage.missed, 0);
	assert_true(target->facts.count >= 6);
	for (size_t i = 0; i < target->facts.count; i++) {
		const struct fact *fact = &target->facts.at[i];
		const char *kind =
			kinds[role_of_call(found, fact->first, strcmp(fact->kind, "idle") != 0)];

		if (strcmp(build, "_with_musl.stripped") == 0 && strcmp(fact->kind, "calloc") == 0)
			continue;
		if (strcmp(kind, fact->kind) != 0)
			fail_msg("%s%s: function %zu is taken for %s, not %s", build, preload, i,
				 kind, fact->kind);
	}
	target_finish(target);
	return found;
}

static void only_the_library_that_serves_is_probed(void **state)
{
	static const char *const libraries[] = { "", "libjemalloc.so.2", "libtcmalloc_minimal.so.4",
						 "libmimalloc.so.2" };

	(void)state;
	check("_musl", "");
	for (size_t i = 0; i < RS_COUNT(libraries); i++) {
		const struct found *found = check("", libraries[i]);

		for (size_t k = 0; k < found->points.count; k++)
			assert_true(RS_BEGINS(
				rs_modules_find(found->subject.modules, found->points.at[k].address)
					->name,
				i == 0 ? "libc" : libraries[i]));
	}
}

static void a_stripped_program_gets_the_starts_of_its_twin(void **state)
{
	static const char *const builds[] = { "glibc", "musl", "jemalloc", "tcmalloc", "prefix" };

	(void)state;
	for (size_t i = 0; i < RS_COUNT(builds); i++) {
		const struct found *named = check(format("_with_%s", builds[i]), "");
		const struct found *stripped = check(format("_with_%s.stripped", builds[i]), "");
		const struct rs_module *program = rs_modules_program(stripped->subject.modules);
		uint64_t shift = rs_modules_program(named->subject.modules)->bias - program->bias;
		struct rs_symbol symbol;

		assert_int_equal(named->coverage.searched, 0);
		assert_int_not_equal(stripped->coverage.searched, 0);
		for (size_t k = 0; k < stripped->points.count; k++) {
			uint64_t address = stripped->points.at[k].address;

			if (!rs_range_holds(program->range, address))
				continue;
			assert_true(rs_modules_symbol(named->subject.modules, address + shift,
						      &symbol));
			assert_int_equal(symbol.start, address + shift);
		}
	}
}

static void a_program_without_malloc_is_refused(void **state)
{
	const struct found *found = find(target_start("no_malloc_with_musl"));

	(void)state;
	assert_int_equal(found->status, RS_EUNSUPPORTED);
	assert_non_null(strstr(found->err.message, "cannot be sampled"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(only_the_library_that_serves_is_probed),
		live_test(a_stripped_program_gets_the_starts_of_its_twin),
		live_test(a_program_without_malloc_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
