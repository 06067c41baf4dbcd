/* The shapes that mimalloc's heap can take, sound and corrupt. mk/allocator-mimalloc.mk runs this
 * with other builds; MIMALLOC_REFUSED then has the words with which one must be refused. */
#include <stdlib.h>

#include "tests/support/leaks.h"
#include "tests/support/shapes.h"

#define LIBRARY "libmimalloc.so.2"

static void is_refused_by_name(void **state)
{
	assert_refused(shape_start(*state), getenv("MIMALLOC_REFUSED"));
}

#define PRELOADED(title, test, name) \
	SHAPE_TEST(title, test, "mimalloc_heap", name, LIBRARY, .allocators = "mimalloc")
#define SOUND(name) PRELOADED(name, shape_gives_declared_verdicts, name)
#define DAMAGED(name) PRELOADED(name, shape_has_its_damage_located, name)

int main(void)
{
	const struct CMUnitTest refused[] = { PRELOADED("refused", is_refused_by_name,
							"own_heap") };
	const struct CMUnitTest tests[] = {
		EACH_COMMON_SHAPE(SOUND, SOUND),
		SOUND("all_kinds_of_page"),
		SOUND("stale"),
		SOUND("remote"),
		SOUND("abandoned"),
		SOUND("aligned_inside"),
		SOUND("own_heap"),
		SHAPE_TEST("beside glibc", shape_gives_declared_verdicts, "mimalloc_heap",
			   "beside_another", "libc.so.6:" LIBRARY, .allocators = "mimalloc+glibc"),
		DAMAGED("wild_link"),
		DAMAGED("cut_list"),
		DAMAGED("double_free"),
		DAMAGED("lost_header"),
		PRELOADED("recorded", shape_is_the_same_when_recorded, "freed"),
	};

	if (getenv("MIMALLOC_REFUSED"))
		return cmocka_run_group_tests_name("mimalloc", refused, NULL, NULL);
	/* A static program has one malloc. */
	if (getenv("MIMALLOC_LINKED"))
		cmocka_set_skip_filter("beside glibc");
	return cmocka_run_group_tests_name("mimalloc", tests, NULL, NULL);
}
