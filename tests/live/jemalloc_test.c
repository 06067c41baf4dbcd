/* The shapes that jemalloc's heap can take, sound and corrupt. JEMALLOC_STRIDE=1 scans after every
 * instruction of a series of calls. */
#include "tests/support/allocators.h"
#include "tests/support/daemon.h"
#include "tests/support/files.h"
#include "tests/support/leaks.h"
#include "tests/support/shapes.h"
#include "tests/support/threads.h"

#define SHARED "libjemalloc.so.2"

enum {
	QUICK_STRIDE = 1499
};

static void a_double_free_is_named(void **state)
{
	assert_contains(assert_damaged(shape_start(*state), "heap-corrupt")->message,
			"freed twice");
}

static void no_instruction_shows_a_leak(void **state)
{
	assert_no_step_shows_a_leak(shape_start(*state), repeats("JEMALLOC_STRIDE", QUICK_STRIDE));
}

static void a_thread_in_its_clock_is_inside_it(void **state)
{
	struct target *target = target_start_command(ARGV("env", format("LD_PRELOAD=%s", SHARED),
							  target_path("clock_in_malloc"), *state));
	const struct answer *answer = scan_heap(connect_private(), target->pid);

	assert_declared_leaks(answer, target);
	target_finish(target);
}

static void another_layout_is_refused(void **state)
{
	assert_refused(shape_start(*state), "allocates with jemalloc");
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

#define PRELOADED(title, test, ...) \
	SHAPE_TEST(title, test, "jemalloc_heap", __VA_ARGS__, .preload = SHARED)
#define VERDICTS(title, suffix, ...) \
	SHAPE_TEST(title, shape_gives_declared_verdicts, "jemalloc_heap" suffix, __VA_ARGS__)
#define IN_EACH_BUILD(name, when_prefixed)                                           \
	VERDICTS(name, "", name, SHARED, .allocators = "jemalloc"),                  \
		VERDICTS(name " static", "_static", name, .allocators = "jemalloc"), \
		VERDICTS(name " prefixed", "_prefixed", name, .allocators = (when_prefixed))
#define SOUND(name) IN_EACH_BUILD(name, "jemalloc")
/* The C library allocates for a thread with its own malloc. */
#define THREADED(name) IN_EACH_BUILD(name, "jemalloc+glibc")
#define TUNED(name, text) VERDICTS(name " " text, "", name, SHARED, "MALLOC_CONF=" text, "jemalloc")
#define BESIDE(title, suffix, preload, names) \
	VERDICTS(title, suffix, "beside_another", preload, NULL, names)
#define DAMAGED(name) PRELOADED(name, shape_has_its_damage_located, name)

int main(void)
{
	const struct CMUnitTest tests[] = {
		EACH_COMMON_SHAPE(SOUND, THREADED),
		SOUND("aligned"),
		SOUND("resized"),
		SOUND("stale"),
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
		VERDICTS("wide_tree", "", "wide_tree", SHARED, .allocators = "jemalloc"),
		BESIDE("after glibc", "", "libc.so.6:" SHARED, "jemalloc+glibc"),
		BESIDE("beside glibc", "_prefixed", "", "jemalloc+glibc"),
		BESIDE("beside mimalloc", "_prefixed", "libmimalloc.so.2", "mimalloc+jemalloc"),
		BESIDE("beside tcmalloc", "_prefixed", "libtcmalloc_minimal.so.4",
		       "tcmalloc+jemalloc"),
		BESIDE("two copies", "_prefixed", SHARED, "jemalloc"),
		VERDICTS("two copies in threads", "_prefixed", "in_threads", SHARED,
			 .allocators = "jemalloc"),
		PRELOADED("double_free", a_double_free_is_named, "double_free"),
		DAMAGED("slab_bitmap"),
		DAMAGED("extent_bits"),
		DAMAGED("extent_size"),
		PRELOADED("stepped", no_instruction_shows_a_leak, "stepped"),
		PRELOADED("recorded", shape_is_the_same_when_recorded, "freed"),
		PRELOADED("other layout", another_layout_is_refused, "other_layout"),
		SHAPE_TEST("other layout prefixed", another_layout_is_refused,
			   "jemalloc_heap_prefixed", .name = "other_layout"),
		live_test_with("in the vDSO", a_thread_in_its_clock_is_inside_it, "vdso"),
		live_test_with("a hook waits", a_thread_in_its_clock_is_inside_it, "waits"),
		live_test_with("a hook sleeps", a_thread_in_its_clock_is_inside_it, "sleeps"),
		live_test_with("a hook runs", a_thread_in_its_clock_is_inside_it, "runs"),
		live_test(what_was_last_copied_hides_no_leak),
	};

	cmocka_set_test_filter(getenv("JEMALLOC_ONLY"));
	return cmocka_run_group_tests_name("jemalloc", tests, NULL, NULL);
}
