/* The shapes that tcmalloc's heap can take, sound and corrupt. TCMALLOC_STRIDE=1 scans after every
 * instruction of a series of calls. */
#include "tests/support/allocators.h"
#include "tests/support/cli.h"
#include "tests/support/leaks.h"
#include "tests/support/shapes.h"

#define MINIMAL "libtcmalloc_minimal.so.4"
#define FULL "libtcmalloc.so.4"

enum {
	QUICK_STRIDE = 503
};

static void no_instruction_shows_a_leak(void **state)
{
	assert_no_step_shows_a_leak(shape_start(*state), repeats("TCMALLOC_STRIDE", QUICK_STRIDE));
}

static void the_debugging_build_is_refused(void **state)
{
	struct target *target = shape_start(*state);

	assert_failure(rootscan(format("leaks %d", target->pid)), FAILED,
		       "allocates with tcmalloc");
	target_finish(target);
}

#define PRELOADED(title, test, name, library) \
	SHAPE_TEST(title, test, "tcmalloc_heap", name, .preload = (library))
#define VERDICTS(title, suffix, ...) \
	SHAPE_TEST(title, shape_gives_declared_verdicts, "tcmalloc_heap" suffix, __VA_ARGS__)
#define SOUND(name)                                                               \
	VERDICTS(name, "", name, MINIMAL, .allocators = "tcmalloc"),              \
		VERDICTS(name " full", "", name, FULL, .allocators = "tcmalloc"), \
		VERDICTS(name " static", "_static", name, .allocators = "tcmalloc")
#define TUNED(name, library, setting) VERDICTS(setting, "", name, library, setting, "tcmalloc")
#define DAMAGED(name) PRELOADED(name, shape_has_its_damage_located, name, MINIMAL)

int main(void)
{
	const struct CMUnitTest tests[] = {
		EACH_COMMON_SHAPE(SOUND, SOUND),
		SOUND("aligned"),
		SOUND("stale"),
		TUNED("all_sizes", MINIMAL, "TCMALLOC_SKIP_SBRK=1"),
		TUNED("freed", MINIMAL, "TCMALLOC_AGGRESSIVE_DECOMMIT=1"),
		TUNED("freed", MINIMAL, "TCMALLOC_TRANSFER_NUM_OBJ=512"),
		TUNED("freed", FULL, "TCMALLOC_SAMPLE_PARAMETER=4096"),
		TUNED("sampled", FULL, "TCMALLOC_SAMPLE_PARAMETER=1"),
		TUNED("in_threads", FULL, "HEAPPROFILE=/dev/null/unwritten"),
		TUNED("on_top", FULL, "HEAPCHECK=local"),
		VERDICTS("beside glibc", "", "beside_another", "libc.so.6:" MINIMAL,
			 .allocators = "tcmalloc+glibc"),
		DAMAGED("wild_link"),
		DAMAGED("cut_list"),
		DAMAGED("looped_list"),
		DAMAGED("span_link"),
		PRELOADED("stepped", no_instruction_shows_a_leak, "stepped", MINIMAL),
		PRELOADED("recorded", shape_is_the_same_when_recorded, "freed", MINIMAL),
		PRELOADED("debugging build", the_debugging_build_is_refused, "freed",
			  "libtcmalloc_minimal_debug.so.4"),
	};

	return cmocka_run_group_tests_name("tcmalloc", tests, NULL, NULL);
}
