/* The shapes that jemalloc's heap can take, sound and corrupt. JEMALLOC_STRIDE=1 scans after every
 * instruction of a series of calls. */
#include <string.h>

#include "tests/support/allocators.h"
#include "tests/support/cli.h"
#include "tests/support/daemon.h"
#include "tests/support/files.h"
#include "tests/support/leaks.h"
#include "tests/support/threads.h"

#define SHARED "libjemalloc.so.2"

enum {
	QUICK_STRIDE = 1499
};

struct setting {
	const char *shape;
	const char *preload;
	const char *options;
	const char *suffix;     /* of a target that has jemalloc linked in */
	const char *allocators; /* if the summary is to name others too */
};

static struct target *start(const struct setting *setting)
{
	const char *program =
		target_path(format("jemalloc_heap%s", setting->suffix ? setting->suffix : ""));

	return target_start_command(
		ARGV("env", format("LD_PRELOAD=%s", setting->preload ? setting->preload : ""),
		     format("MALLOC_CONF=%s", setting->options ? setting->options : ""), program,
		     setting->shape));
}

static void gives_declared_verdicts(void **state)
{
	const struct setting *setting = *state;
	struct target *target = start(setting);
	bool forks = strcmp(setting->shape, "forked") == 0;
	pid_t pid = forks ? (pid_t)target_fact(target, "child")->first : target->pid;
	const struct answer *answer = scan_heap(connect_private(), pid);

	assert_complete(answer);
	assert_contains(answer->summary.allocator,
			setting->allocators ? setting->allocators : "jemalloc");
	assert_declared_leaks(answer, target);
	for (size_t i = 0; i < target->facts.count; i++) {
		const struct fact *fact = &target->facts.at[i];

		if (strcmp(fact->kind, "freed") == 0)
			assert_null(find_block(answer, fact->first));
		if (strcmp(fact->kind, "usable") == 0)
			assert_int_equal(find_block(answer, fact->first)->size, fact->second);
	}
	target_finish(target);
}

static void damage_is_located_and_accuses_nothing(void **state)
{
	const struct setting *setting = *state;
	struct target *target = start(setting);
	const struct answer *answer = scan_heap(connect_private(), target->pid);
	const struct rootscan_note *note = find_note(answer, "heap-corrupt");

	assert_declared_leaks(answer, target);
	assert_false(answer->summary.complete);
	assert_non_null(note);
	if (strcmp(setting->shape, "double_free") == 0)
		assert_contains(note->message, "freed twice");
	else
		assert_int_equal(note->address, target_fact(target, "damage")->first);
	target_finish(target);
}

static void no_instruction_shows_a_leak(void **state)
{
	assert_no_step_shows_a_leak(start(*state), repeats("JEMALLOC_STRIDE", QUICK_STRIDE));
}

static void a_recording_gives_the_same_verdicts(void **state)
{
	assert_recording_has_leaks(start(*state), 2);
}

static void a_thread_in_its_clock_is_inside_it(void **state)
{
	struct target *target = target_start_command(ARGV("env", format("LD_PRELOAD=%s", SHARED),
							  target_path("clock_in_malloc"), *state));
	const struct answer *answer = scan_heap(connect_private(), target->pid);

	assert_complete(answer);
	assert_declared_leaks(answer, target);
	target_finish(target);
}

static void another_layout_is_refused(void **state)
{
	assert_refused(start(*state), "allocates with jemalloc");
}

/* jemalloc moves the addresses in its caches with memmove. */
static void what_was_last_copied_hides_no_leak(void **state)
{
	struct target *target = target_start_command(ARGV(target_path("vector_leftovers")));

	(void)state;
	await_all_threads(target->pid, 'S');
	assert_declared_leaks(scan_heap(connect_private(), target->pid), target);
	target_finish(target);
}

#define CASE(name, test, ...) live_test_with(name, test, (&(struct setting){ __VA_ARGS__ }))
#define SOUND(name)                                                                       \
	CASE(name, gives_declared_verdicts, name, .preload = SHARED),                     \
		CASE(name " static", gives_declared_verdicts, name, .suffix = "_static"), \
		CASE(name " prefixed", gives_declared_verdicts, name, .suffix = "_prefixed")
#define TUNED(name, text) \
	CASE(name " " text, gives_declared_verdicts, name, .preload = SHARED, .options = (text))
#define DAMAGED(name) CASE(name, damage_is_located_and_accuses_nothing, name, .preload = SHARED)

int main(void)
{
	const struct CMUnitTest tests[] = {
		SOUND("all_sizes"),
		SOUND("aligned"),
		SOUND("resized"),
		SOUND("freed"),
		SOUND("purged"),
		SOUND("stale"),
		SOUND("in_threads"),
		SOUND("forked"),
		SOUND("cache_off"),
		SOUND("own_arenas"),
		TUNED("all_sizes", "cache_oblivious:false"),
		TUNED("all_sizes", "san_guard_small:2,san_guard_large:2"),
		TUNED("aligned", "dss:primary"),
		TUNED("freed", "tcache:false"),
		TUNED("freed", "lg_tcache_max:22"),
		TUNED("freed", "tcache_nslots_small_max:2000,lg_tcache_nslots_mul:3"),
		TUNED("freed", "junk:true,bin_shards:1-2048:4"),
		TUNED("freed", "hpa:true"),
		TUNED("freed", "prof:true,lg_prof_sample:14"),
		TUNED("forked", "prof:true,lg_prof_sample:0,prof_accum:true"),
		TUNED("profiled", "prof:true,prof_active:false,lg_prof_sample:0,narenas:1"),
		TUNED("purged", "retain:false"),
		TUNED("in_threads", "background_thread:true"),
		TUNED("in_threads", "percpu_arena:percpu"),
		TUNED("in_threads", "metadata_thp:always,narenas:2"),
		CASE("wide_tree", gives_declared_verdicts, "wide_tree", .preload = SHARED),
		CASE("after glibc", gives_declared_verdicts, "beside_another",
		     .preload = "libc.so.6:" SHARED, .allocators = "jemalloc+glibc"),
		CASE("beside glibc", gives_declared_verdicts, "beside_another",
		     .suffix = "_prefixed", .allocators = "jemalloc+glibc"),
		CASE("beside mimalloc", gives_declared_verdicts, "beside_another",
		     .suffix = "_prefixed", .preload = "libmimalloc.so.2",
		     .allocators = "mimalloc+jemalloc"),
		CASE("beside tcmalloc", gives_declared_verdicts, "beside_another",
		     .suffix = "_prefixed", .preload = "libtcmalloc_minimal.so.4",
		     .allocators = "tcmalloc+jemalloc"),
		CASE("two copies", gives_declared_verdicts, "beside_another", .suffix = "_prefixed",
		     .preload = SHARED),
		CASE("two copies in threads", gives_declared_verdicts, "in_threads",
		     .suffix = "_prefixed", .preload = SHARED),
		DAMAGED("double_free"),
		DAMAGED("slab_bitmap"),
		DAMAGED("extent_bits"),
		DAMAGED("extent_size"),
		CASE("stepped", no_instruction_shows_a_leak, "stepped", .preload = SHARED),
		CASE("recorded", a_recording_gives_the_same_verdicts, "freed", .preload = SHARED),
		CASE("other layout", another_layout_is_refused, "other_layout", .preload = SHARED),
		CASE("other layout prefixed", another_layout_is_refused, "other_layout",
		     .suffix = "_prefixed"),
		live_test_with("in the vDSO", a_thread_in_its_clock_is_inside_it, "vdso"),
		live_test_with("a hook waits", a_thread_in_its_clock_is_inside_it, "waits"),
		live_test_with("a hook sleeps", a_thread_in_its_clock_is_inside_it, "sleeps"),
		live_test_with("a hook runs", a_thread_in_its_clock_is_inside_it, "runs"),
		live_test(what_was_last_copied_hides_no_leak),
	};

	cmocka_set_test_filter(getenv("JEMALLOC_ONLY"));
	return cmocka_run_group_tests_name("jemalloc", tests, NULL, NULL);
}
