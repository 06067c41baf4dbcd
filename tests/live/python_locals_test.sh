#!/bin/bash
# Python's local variables own what they keep (docs/internals/python.md).
source tests/support/recordings.sh

# Usage: audit MODE  Leaves the first finding in the file `first`.
audit() {
	start "${PYTHON:-/usr/bin/python3}" "$checkout/tests/targets/python/locals.py" "$1"
	expect 0 '"complete":true' "$rootscan" heap --private "$pid" --json
	jq -sc 'map(select(.type == "finding"))[0]' out >first
}

# Usage: assert_first MODE OWNER COUNT WORDS...
assert_first() {
	local words

	audit "$1"
	assert_equal "$(jq -r '"\(.kind) \(.owner) \(.count)"' first)" "retained $2 $3"
	for words in "${@:4}"; do assert_contains "$(cat first)" "$words"; done
	assert_equal "$(jq 'select(.type == "summary").leaked_blocks' out)" 0
}

test_an_outer_local_comes_before_arguments_aliases_and_native_copies() {
	assert_first thread backlog 2000 "worker."
	expect 0 "That is backlog[7]" "$rootscan" why --private "$pid" "$(cut -d ' ' -f 2 facts)"
	assert_contains "$(cat out)" "worker, thread"
	finish
}

test_a_local_is_summed_over_threads() {
	assert_first threads backlog 2000 "sum over 4"
	finish
}

test_a_cell_and_a_value_without_a_name() {
	assert_first cell seen 2000 "of __main__.cell."
	finish
	assert_first temporary "<temporary>" 2000 "of __main__.temporary."
	finish
}

test_one_generator_and_many() {
	assert_first generator history 2000 "of __main__.produce."
	finish
	assert_first generators __main__.STREAMS 500 ".<__main__.produce>.history[].note"
	finish
}

test_stored_exceptions_keep_their_frames() {
	assert_first traceback __main__.ERRORS 500 ".tb_frame.<__main__.load>.rows" with_traceback
	finish
}

test_tasks_that_never_end() {
	assert_first tasks payload 3000 "calls of __main__.handle keep piling up"
	assert_equal "$(jq 'select(.type == "finding" and .owner == "<tasks>").count' out)" 3000
	finish
}

test_a_running_task() {
	assert_first running_task backlog 2000 "consume."
	finish
}

test_slots_above_the_top_keep_nothing() {
	audit stale
	assert_equal "$(jq -r '"\(.kind) \(.count)"' first)" "leak 1"
	finish
}

run_cases
