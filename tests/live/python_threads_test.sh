#!/bin/bash
# `threads` shows the calls that the interpreter itself reports (docs/internals/python.md).
source tests/support/recordings.sh

python=${PYTHON:-/usr/bin/python3}
parked=$checkout/tests/targets/python/parked.py
export PYTHONUTF8=1

calls() {
	jq -r 'select(.type == "call") | "call \(.tid) \(.function) \(.file) \(.line)"' out |
		sort -sk2,2
}

# Usage: assert_calls ARGUMENT...
assert_calls() {
	expect 0 '"complete":true' "$rootscan" threads --json "$@"
	diff <(sort -sk2,2 facts) <(calls)
}

# Usage: frame_of FUNCTION
frame_of() {
	jq -s --arg name "$1" 'map(select(.type == "call" and (.function | endswith($name))))[0].frame' out
}

test_calls_are_the_interpreters_own_live_and_in_files() {
	start "$python" "$parked"
	assert_calls --private "$pid"
	# Each lies in a frame of the interpreter's loop, and `sorted` between two such.
	assert_equal "$(jq -sr 'foreach .[] as $it ({}; if $it.type == "frame" then $it else . end;
		select($it.type == "call") | "\(.index == $it.frame) \(.function)")' out |
		sed 's/\.cold$//' | sort -u)" "true _PyEval_EvalFrameDefault"
	(($(frame_of 大小) < $(frame_of __init__))) || fail "sorted's frames are not between"
	expect 0 "/no/🐍.py:2" "$rootscan" threads --private "$pid"
	expect 0 '"stops":1' "$rootscan" roots --private "$pid" --json
	expect 0 '"function":"<module>"' "$rootscan" threads --private "$pid" --thread "$pid" --json
	assert_equal "$(calls | wc -l)" 1
	expect 0 Wrote "$rootscan" record --private "$pid" -o whole
	expect 0 Wrote "$rootscan" record --private "$pid" -o small --only roots
	finish
	expect 0 Wrote "$rootscan" record whole -o reduced --only roots
	for file in whole small reduced; do
		assert_calls $file
	done
}

test_a_busy_thread_never_gets_the_calls_of_another_instant() {
	await_sleep() { :; }
	start "$python" "$parked" busy
	for _ in $(seq "${BUSY_SCANS:-5}"); do
		expect 0 '"complete":true' "$rootscan" threads --private "$pid" --json
		assert_contains "$(calls)" "_bootstrap "
		# A function's name tells its file and its line.
		calls | awk '$4 ~ /^n[0-9]+$/ && $3 ~ /^f/ &&
			($3 != "f" substr($4, 2) || $5 != substr($4, 2) + 1) { print; exit 1 }'
		# All have calls, unless the report says otherwise.
		grep -q calls-not-shown out || assert_equal "$(calls | grep -c '_bootstrap ')" 6
	done
	finish
}

run_cases
