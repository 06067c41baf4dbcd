/* Short forms of C++ names. */
#include "libheap/types/types.h"
#include "tests/support/test.h"

static void default_arguments_go_and_parameters_stay(void **state)
{
	char name[] = "std::vector<long, std::allocator<long> >::vector(unsigned long, "
		      "std::allocator<long> const&, std::set<int, std::less<int> >)";

	(void)state;
	rs_cxx_shorten(name);
	assert_string_equal(name, "std::vector<long>::vector(unsigned long, "
				  "std::allocator<long> const&, std::set<int>)");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(default_arguments_go_and_parameters_stay),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
