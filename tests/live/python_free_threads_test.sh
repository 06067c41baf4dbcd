#!/bin/bash
# Objects that pass between threads, which is where a free-threaded build differs
# (docs/internals/python.md). The answers hold for an ordinary build too.
source tests/support/recordings.sh

python=${PYTHON:-/usr/bin/python3}
targets=$checkout/tests/targets/python

# Usage: assert_answer JQ_CONDITION  Over all records in the file `out`.
assert_answer() {
	jq -es "def summary: map(select(.type == \"summary\"))[0];
		def instances(\$name): map(select(.type == \"block_type\" and .name == \$name).blocks) | add // 0;
		$1" out >/dev/null || fail "not true: $1; $(grep '"summary"\|"finding"\|"block_type".*"name":"__main__' out)"
}

audit() {
	expect 0 '"complete":true' "$rootscan" heap --private --json --top all "$pid"
}

# Usage: assert_case CASE JQ_CONDITION
assert_case() {
	start "$python" "$targets/postponed.py" "$1"
	audit
	assert_answer "$2"
	finish
}

test_drops_that_wait_for_a_sleeping_thread_keep_nothing() {
	assert_case dropped_by_another_thread 'summary | .leaked_bytes == 0'
	assert_answer 'instances("__main__.Parcel") * 1900 <= (summary.garbage_bytes // 0) + 20000'
}

test_arrays_whose_release_is_delayed_hide_no_leak() {
	assert_case left_in_old_arrays 'summary.leaked_bytes > 2e6'
}

test_lost_code_is_a_leak() {
	assert_case lost_code 'summary.leaked_blocks >= 980'
}

test_classes_that_threads_count_apart_are_garbage() {
	assert_case unused_classes 'summary | .leaked_bytes == 0 and .garbage_bytes > 1e6'
}

test_threads_that_start_and_end_give_no_leak_and_exact_counts() {
	await_sleep() { :; }
	if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 13))'; then
		export PYTHONMALLOC=mimalloc
	fi
	start "$python" "$targets/thread_churn.py"
	for _ in $(seq "${BUSY_SCANS:-2}"); do
		audit
		assert_answer 'summary.leaked_bytes == 0 and instances("__main__.Settled") == 4000 and
			instances("__main__.Dropped") == 0 and instances("__main__.Traded") >= 64'
	done
	finish
}

run_cases
