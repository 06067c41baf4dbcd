/* The shapes that tcmalloc's heap can take, sound and corrupt. TCMALLOC_STRIDE=1 scans after every
 * instruction of a series of calls. */
#include <string.h>

#include "tests/support/allocators.h"
#include "tests/support/cli.h"
#include "tests/support/daemon.h"
#include "tests/support/files.h"
#include "tests/support/leaks.h"

#define MINIMAL "libtcmalloc_minimal.so.4"
#define FULL "libtcmalloc.so.4"

enum {
	QUICK_STRIDE = 503
};

struct setting {
	const char *shape;
	const char *preload;
	const char *variable;
	const char *suffix; /* of a target that has tcmalloc linked in */
};

static struct target *start(const struct setting *setting)
{
	const char *program =
		target_path(format("tcmalloc_heap%s", setting->suffix ? setting->suffix : ""));

	return target_start_command(
		ARGV("env", format("LD_PRELOAD=%s", setting->preload ? setting->preload : ""),
		     setting->variable ? setting->variable : "UNUSED=", program, setting->shape));
}

static void gives_declared_verdicts(void **state)
{
	const struct setting *setting = *state;
	struct target *target = start(setting);
	bool forks = strcmp(setting->shape, "forked") == 0;
	pid_t pid = forks ? (pid_t)target_fact(target, "child")->first : target->pid;
	const struct answer *answer = scan_heap(connect_private(), pid);

	assert_complete(answer);
	assert_string_equal(answer->summary.allocator, strcmp(setting->shape, "beside_glibc") == 0
							       ? "tcmalloc+glibc"
							       : "tcmalloc");
	assert_declared_leaks(answer, target);
	for (size_t i = 0; i < target->facts.count; i++)
		if (strcmp(target->facts.at[i].kind, "freed") == 0)
			assert_null(find_block(answer, target->facts.at[i].first));
	target_finish(target);
}

static void damage_is_located_and_accuses_nothing(void **state)
{
	struct target *target = start(*state);
	const struct answer *answer = scan_heap(connect_private(), target->pid);

	assert_declared_leaks(answer, target);
	assert_false(answer->summary.complete);
	assert_non_null(find_note(answer, "heap-corrupt"));
	assert_int_equal(find_note(answer, "heap-corrupt")->address,
			 target_fact(target, "damage")->first);
	target_finish(target);
}

static void no_instruction_shows_a_leak(void **state)
{
	assert_no_step_shows_a_leak(start(*state), repeats("TCMALLOC_STRIDE", QUICK_STRIDE));
}

static void a_recording_gives_the_same_verdicts(void **state)
{
	assert_recording_has_leaks(start(*state), 2);
}

static void the_debugging_build_is_refused(void **state)
{
	struct target *target = start(*state);

	assert_failure(rootscan(format("leaks %d", target->pid)), FAILED,
		       "allocates with tcmalloc");
	target_finish(target);
}

#define CASE(name, test, ...) live_test_with(name, test, (&(struct setting){ __VA_ARGS__ }))
#define SOUND(name)                                                                 \
	CASE(name, gives_declared_verdicts, name, .preload = MINIMAL),              \
		CASE(name " full", gives_declared_verdicts, name, .preload = FULL), \
		CASE(name " static", gives_declared_verdicts, name, .suffix = "_static")
#define TUNED(name, library, setting) \
	CASE(setting, gives_declared_verdicts, name, .preload = (library), .variable = (setting))
#define DAMAGED(name) CASE(name, damage_is_located_and_accuses_nothing, name, .preload = MINIMAL)

int main(void)
{
	const struct CMUnitTest tests[] = {
		SOUND("all_sizes"),
		SOUND("aligned"),
		SOUND("freed"),
		SOUND("released"),
		SOUND("stale"),
		SOUND("in_threads"),
		SOUND("forked"),
		TUNED("all_sizes", MINIMAL, "TCMALLOC_SKIP_SBRK=1"),
		TUNED("freed", MINIMAL, "TCMALLOC_AGGRESSIVE_DECOMMIT=1"),
		TUNED("freed", MINIMAL, "TCMALLOC_TRANSFER_NUM_OBJ=512"),
		TUNED("freed", FULL, "TCMALLOC_SAMPLE_PARAMETER=4096"),
		TUNED("sampled", FULL, "TCMALLOC_SAMPLE_PARAMETER=1"),
		TUNED("in_threads", FULL, "HEAPPROFILE=/dev/null/unwritten"),
		TUNED("on_top", FULL, "HEAPCHECK=local"),
		CASE("beside glibc", gives_declared_verdicts, "beside_glibc",
		     .preload = "libc.so.6:" MINIMAL),
		DAMAGED("wild_link"),
		DAMAGED("cut_list"),
		DAMAGED("looped_list"),
		DAMAGED("span_link"),
		CASE("stepped", no_instruction_shows_a_leak, "stepped", .preload = MINIMAL),
		CASE("recorded", a_recording_gives_the_same_verdicts, "freed", .preload = MINIMAL),
		CASE("debugging build", the_debugging_build_is_refused, "aligned",
		     .preload = "libtcmalloc_minimal_debug.so.4"),
	};

	return cmocka_run_group_tests_name("tcmalloc", tests, NULL, NULL);
}
