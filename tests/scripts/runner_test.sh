#!/bin/bash
# No way for a test program to go wrong may count as a pass.
source tests/support/cases.sh

unset CI
passing_case='echo "test: a"; echo "success: a"'

# Usage: run_program SHELL_CODE [NAME]  Sets `output`, and `result` to the status and summary.
run_program() {
	local status=0 program=./${2:-program}

	printf '#!/bin/sh\n%s\n' "$1" >"$program"
	chmod +x "$program"
	output=$("$checkout/scripts/run-tests.sh" logs "$program") || status=$?
	result="$status: ${output##*$'\n'}"
}

test_counts_the_cases_of_cmocka() {
	cat >cases.c <<-'END'
		#include <setjmp.h>
		#include <stdarg.h>
		#include <stddef.h>
		#include <stdint.h>
		#include <cmocka.h>
		static void passes(void **state) { assert_non_null(state); }
		static void fails(void **state) { assert_null(state); }
		static void skips(void **state) { skip(); }
		int main(void) {
			const struct CMUnitTest tests[] = { cmocka_unit_test(passes),
				cmocka_unit_test(fails), cmocka_unit_test(skips), cmocka_unit_test(passes) };
			return cmocka_run_group_tests(tests, NULL, NULL);
		}
	END
	cc cases.c -lcmocka -o cases
	run_program 'exec ./cases'
	assert_equal "$result" "1: 2 passed, 1 failed, 1 skipped"
}

test_pass() {
	run_program "$passing_case"
	assert_equal "$result" "0: 1 passed, 0 failed, 0 skipped"
}

test_in_ci_only_listed_cases_may_skip() {
	local listed='echo "test: avx512_kernel_sifts"; echo "skip: avx512_kernel_sifts"'

	CI=true run_program "$passing_case; $listed" kernel_test
	assert_equal "$result" "0: 1 passed, 0 failed, 1 skipped"
	CI=true run_program "$passing_case; $listed" another_test
	assert_equal "$result" "1: 1 passed, 1 failed, 0 skipped"
	CI=true run_program "$listed; echo 'test: avx512'; echo 'skip: avx512'" kernel_test
	assert_equal "$result" "1: 0 passed, 1 failed, 1 skipped"
	assert_contains "$output" "does not let CI skip: avx512"
}

test_bad_endings_fail() {
	local ending

	for ending in 'exit 3' 'kill -KILL $$' 'echo "test: unfinished"' \
		'echo "==7==ERROR: AddressSanitizer: SEGV" >&2' 'echo "a.c:1:2: runtime error: shift" >&2'; do
		run_program "$passing_case; $ending"
		assert_equal "$result" "1: 1 passed, 1 failed, 0 skipped"
	done
}

test_program_without_cases_fails() {
	run_program true
	assert_equal "$result" "1: 0 passed, 1 failed, 0 skipped"
}

test_hang_fails() {
	TEST_TIMEOUT=1 run_program 'echo "test: hangs"; sleep 100'
	assert_equal "$result" "1: 0 passed, 1 failed, 0 skipped"
	assert_contains "$output" "not done after 1 s"
}

test_hang_fails_though_it_talks_and_ends_well() {
	TEST_TIMEOUT=1 run_program "trap 'exit 0' TERM; $passing_case; while sleep 0.1; do echo on; done"
	assert_equal "$result" "1: 1 passed, 1 failed, 0 skipped"
	assert_contains "$output" "not done after 1 s"
}

test_cases_may_together_take_longer_than_the_limit() {
	TEST_TIMEOUT=3 run_program "for _ in \$(seq 20); do $passing_case; sleep 0.25; done"
	assert_equal "$result" "0: 20 passed, 0 failed, 0 skipped"
}

run_cases
