#!/bin/bash
# pymalloc's blocks are those that the target was given, and has not freed (docs/internals/python.md).
source tests/support/recordings.sh

python=${PYTHON:-/usr/bin/python3}
pools=$checkout/tests/targets/python/pools.py

# A free-threaded build has no pymalloc.
if "$python" -c 'import sys; sys.exit("t" not in sys.abiflags)'; then
	python=/usr/bin/python3
fi

declared() {
	awk -v kind="$1" '$1 == kind { print $2 }' facts | sort
}

# Usage: reported STATE_PATTERN
reported() {
	grep -E "^\\{\"type\":\"block\".*\"state\":\"$1" out | grep -oE '0x[0-9a-f]+' | sort
}

# Usage: assert_blocks COMMAND...
assert_blocks() {
	start "$@" "$pools" blocks
	expect 1 '"complete":true' "$rootscan" leaks --private "$pid" --blocks=all --json
	assert_equal "$(jq -r '.unchecked_heaps // ""' <(tail -1 out))" ""
	assert_equal "$(comm -13 <(declared leak) <(reported leaked))" ""
	# A stale word may hide a few of the 450.
	(($(reported leaked | wc -l) > 430)) || fail "too few leaks"
	assert_equal "$(comm -23 <(declared kept) <(reported reachable))" ""
	assert_equal "$(comm -12 <(declared freed) <(reported .))" ""
	finish
}

test_blocks_are_exact() {
	assert_blocks "$python"
}

test_blocks_are_exact_with_debug_hooks_and_tracemalloc() {
	assert_blocks env PYTHONMALLOC=debug "$python" -X tracemalloc
}

test_a_subinterpreters_arenas_are_read() {
	start "$python" "$pools" subinterpreter
	expect 0 "-> $(declared kept)" "$rootscan" why --private "$pid" "$(declared kept)"
	finish
}

test_survivors_of_a_burst_pin_its_arenas() {
	start "$python" "$pools" pinned
	expect 0 '"complete":true' "$rootscan" heap --private "$pid" --json
	jq -es 'map(select(.type == "finding"))[0] | .kind == "pinned" and .bytes > 38e6 and
		.bytes < 46e6 and (.owner | contains("SURVIVORS")) and (.advice | contains("generator"))' out
	finish
}

test_a_damaged_pool_is_named_and_gives_no_leak() {
	for damage in used_after_free miscounted; do
		start "$python" "$pools" $damage
		expect 4 '"code":"heap-corrupt"' "$rootscan" leaks --private "$pid" --json
		assert_contains "$(cat out)" '"leaked_blocks":0'
		finish
	done
}

test_a_thread_inside_pymalloc_gives_no_false_result() {
	await_sleep() { :; }
	for scenario in miscounted_and_busy churn; do
		start "$python" "$pools" $scenario
		for _ in $(seq "${BUSY_SCANS:-2}"); do
			expect 0 '"complete":true' "$rootscan" leaks --private "$pid" --json
		done
		finish
	done
}

run_cases
