#!/bin/bash
# Leaks and garbage among Python's objects (docs/internals/python.md).
source tests/support/recordings.sh

python=${PYTHON:-/usr/bin/python3}

start_case() {
	start "$python" "$checkout/tests/targets/python/verdicts.py" "$@"
}

# Usage: pick TYPE EXPRESSION  From the first such record in the file `out`.
pick() {
	jq -rs "map(select(.type == \"$1\"))[0] | $2" out
}

assert_within() {
	(($1 >= $2 && $1 <= $3)) || fail "got $1, not $2 to $3"
}

# Usage: assert_first KIND LEAST MOST  A stale word on a stack may keep a few.
assert_first() {
	expect 0 '"complete":true' "$rootscan" heap --json "$pid"
	assert_equal "$(pick finding .kind)" "$1"
	assert_within "$(pick finding .count)" "$2" "$3"
	assert_equal "$(pick summary '.leaked_bytes + .possible_bytes + .reachable_bytes - .bytes')" 0
}

assert_no_leak() {
	expect 0 '"complete":true' "$rootscan" leaks --json --possible "$pid"
	assert_equal "$(pick summary .unchecked_heaps)" null
}

test_a_missing_decref_leaks_all_that_hangs_from_it() {
	local name

	for name in missing missing_in_cycles weakly_held stale_slots stale_file; do
		start_case "$name"
		assert_first leak 980 1000
		assert_contains "$(pick finding .message)" Message
		assert_contains "$(pick finding .advice)" Py_DECREF
		assert_within "$(pick summary .leaked_bytes)" 3000000 4000000
		finish
	done
}

test_an_address_in_data_makes_its_block_possible() {
	start_case packed 100
	assert_no_leak
	assert_within "$(jq -s 'map(select(.type == "group" and .reason == "number").blocks) |
		add' out)" 290 300
	finish
}

test_one_large_object_is_a_leak() {
	start_case one_large
	assert_first leak 1 1
	expect 1 list "$rootscan" leaks "$pid"
	finish
}

test_a_handful_is_possible() {
	start_case missing 8
	assert_no_leak
	assert_within "$(jq -s 'map(select(.reason == "counted" and .block_type == "__main__.Message")
		.blocks) | add' out)" 5 8
	finish
}

test_cycles_are_garbage_with_their_native_blocks() {
	local name

	for name in garbage:gc.enable frozen:gc.unfreeze; do
		start_case "${name%:*}"
		assert_first garbage 980 1000
		assert_contains "$(pick finding .advice)" "${name#*:}"
		assert_contains "$(pick finding .evidence)" 'Message.peer -> '
		assert_within "$(pick summary .garbage_bytes)" 3000000 4000000
		assert_within "$(jq 'select(.type == "usage" and .kind == "garbage").bytes' out)" 3000000 4000000
		expect 0 'waits for the collector' "$rootscan" why "$pid" "$(pick finding .address)"
		assert_no_leak
		finish
	done
}

test_odd_moments_give_no_leak() {
	local name

	for name in interned collecting in_trashcan; do
		start_case "$name"
		assert_no_leak
		finish
	done
}

test_a_fork_that_left_threads_behind_gives_no_leak() {
	local parent

	start "$python" -W ignore "$checkout/tests/targets/python/verdicts.py" forked
	parent=$pid
	pid=$(pgrep -P "$parent")
	assert_no_leak
	pid=$parent
	finish
}

run_cases
