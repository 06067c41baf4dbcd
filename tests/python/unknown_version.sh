#!/bin/bash
# For `make test-pythons`: PYTHON is newer than any that rootscan reads.
source tests/support/recordings.sh

test_the_answer_is_incomplete() {
	start "$PYTHON" -c 'import sys; kept = list(map(str, range(99999))); print("ready", flush=True); sys.stdin.read()'
	for command in leaks heap; do
		expect 4 '"complete":false' "$rootscan" $command --private "$pid" --json
		assert_contains "$(jq -r 'select(.code == "runtime-unread").message' out)" "it is version 3."
		assert_contains "$(cat out)" '"leaked_blocks":0'
	done
	finish
}

run_cases
