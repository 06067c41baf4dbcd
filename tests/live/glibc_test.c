/* The shapes that glibc's heap and threads can take, sound and corrupt. */
#include <inttypes.h>
#include <string.h>

#include "tests/support/daemon.h"
#include "tests/support/files.h"
#include "tests/support/leaks.h"
#include "tests/support/target.h"
#include "tests/support/test.h"

struct setting {
	const char *target;
	const char *argument;
	const char *tunables;
};

static struct target *start(const struct setting *setting)
{
	return target_start_command(
		ARGV("env", format("GLIBC_TUNABLES=%s", setting->tunables ? setting->tunables : ""),
		     target_path(setting->target), setting->argument));
}

static void check_verdicts(struct target *target, pid_t pid)
{
	const struct answer *answer = scan_heap(connect_private(), pid);

	assert_complete(answer);
	assert_string_equal(answer->summary.allocator, "glibc");
	assert_declared_leaks(answer, target);
	target_finish(target);
}

static void gives_declared_verdicts(void **state)
{
	struct target *target = start(*state);

	check_verdicts(target, target->pid);
}

static void ended_threads_leave_only_their_result(void **state)
{
	(void)state;
	gives_declared_verdicts(&(void *){ &(struct setting){
		.target = "ended_threads", .argument = target_path("tls_dlopen.so") } });
}

static void a_forked_child_has_lost_the_other_threads(void **state)
{
	struct target *target = target_start("forked_child");

	(void)state;
	check_verdicts(target, (pid_t)target_fact(target, "pid")->first);
}

static void reports_the_damaged_address(void **state)
{
	struct target *target = start(*state);
	const struct rootscan_note *note = assert_damaged(target, "heap-corrupt");
	uint64_t damage = target_fact(target, "damage")->first;

	assert_int_equal(note->address, damage);
	assert_contains(note->message, format("0x%" PRIx64, damage));
}

/* Nothing lists these chunks, so only the count can tell that one is missing. */
static void misses_a_damaged_mapped_chunk_aloud(void **state)
{
	(void)state;
	assert_damaged(start(&(struct setting){ .target = "corrupt_heap", .argument = "mapped" }),
		       "mapped-chunks-differ");
}

static void names_the_source_of_each_root(void **state)
{
	struct target *target = target_start("root_sources");
	const struct answer *answer = assert_declared_sources(target);
	const struct rootscan_root *global =
		find_root(answer, 0, target_fact(target, "global")->second);

	(void)state;
	assert_string_equal(global->symbol, "in_globals");
	assert_int_equal(global->offset, 16);
	assert_contains(global->module, "root_sources");
	target_finish(target);
}

#define RUN(test, name, ...) \
	live_test_with(name, test, (&(struct setting){ .target = __VA_ARGS__ }))
#define PLAIN(name) RUN(gives_declared_verdicts, #name, #name)
#define MODE(name, mode) RUN(gives_declared_verdicts, #name " " #mode, #name, .argument = #mode)
#define TUNED(name, tunable) \
	RUN(gives_declared_verdicts, #name " " tunable, #name, .tunables = "glibc.malloc." tunable)
#define DAMAGE(kind) \
	RUN(reports_the_damaged_address, "damaged " #kind, "corrupt_heap", .argument = #kind)

int main(void)
{
	const struct CMUnitTest tests[] = {
		PLAIN(aligned_chunks),
		PLAIN(arena_heaps),
		PLAIN(broken_arena),
		PLAIN(cached_sizes),
		PLAIN(cached_sizes_static_pie),
		PLAIN(ended_threads_static_pie),
		PLAIN(chunk_lookalike),
		PLAIN(ends_and_links),
		PLAIN(heap_stacks),
		PLAIN(leftover_links),
		PLAIN(low_heap),
		PLAIN(many_lookalikes),
		PLAIN(no_malloc),
		PLAIN(root_sources),
		MODE(aligned_chunks, locked),
		MODE(broken_arena, foreign),
		MODE(broken_arena, blocked),
		MODE(broken_arena, never),
		MODE(odd_pages, protected),
		MODE(odd_pages, guard),
		MODE(odd_pages, truncated),
		TUNED(cached_sizes, "tcache_count=0"),
		TUNED(cached_sizes, "tcache_count=100"),
		TUNED(cached_sizes, "tcache_max=0"),
		TUNED(cached_sizes, "tcache_max=100"),
		TUNED(cached_sizes, "tcache_max=1000000"),
		TUNED(cached_sizes, "mxfast=0"),
		TUNED(cached_sizes, "arena_max=1"),
		TUNED(cached_sizes, "mmap_max=0"),
		TUNED(cached_sizes, "mmap_threshold=4096"),
		TUNED(cached_sizes, "top_pad=0"),
		TUNED(cached_sizes, "hugetlb=1"),
		TUNED(cached_sizes, "hugetlb=2"),
		TUNED(aligned_chunks, "hugetlb=1"),
		TUNED(broken_arena, "top_pad=0"),
		DAMAGE(size),
		DAMAGE(zero),
		DAMAGE(top),
		DAMAGE(cache),
		DAMAGE(forward),
		DAMAGE(backward),
		DAMAGE(twice),
		live_test(misses_a_damaged_mapped_chunk_aloud),
		live_test(ended_threads_leave_only_their_result),
		live_test(a_forked_child_has_lost_the_other_threads),
		live_test(names_the_source_of_each_root),
	};

	return cmocka_run_group_tests_name("glibc", tests, NULL, NULL);
}
