#!/bin/bash
# Python's local variables own what they keep (docs/internals/python.md).
source tests/support/recordings.sh

# Usage: assert_finding OWNER COUNT WORDS...
assert_finding() {
	local finding words

	finding=$(jq -c --arg owner "$1" 'select(.owner == $owner)' findings)
	[[ $finding =~ \"count\":$2, ]] || fail "$1 does not have $2: $finding"
	for words in "${@:3}"; do assert_contains "$finding" "$words"; done
}

test_each_way_of_keeping_names_its_variable_and_function() {
	start "${PYTHON:-/usr/bin/python3}" "$checkout/tests/targets/python/locals.py"
	expect 0 "That is backlog[7]" "$rootscan" why --private "$pid" "$(cut -d ' ' -f 2 facts)"
	assert_contains "$(cat out)" "local of __main__.worker, thread"
	expect 0 '"complete":true' "$rootscan" heap --private "$pid" --json --top 20
	finish
	jq -c 'select(.type == "finding")' out >findings
	# It comes before the arguments, aliases and native copies of inner frames.
	assert_finding backlog 500 "of __main__.worker."
	assert_finding share 500 "sum over 4"
	assert_finding seen 500 "of __main__.cell."
	assert_finding "<temporary>" 500 "of __main__.temporary."
	assert_finding history 500 "of __main__.produce."
	assert_finding __main__.STREAMS 250 ".<__main__.stream>.recent[].note"
	assert_finding __main__.ERRORS 250 ".tb_frame.<__main__.load>.rows" with_traceback
	assert_finding payload 2000 "calls of __main__.handle keep piling up"
	# They may be all that leads to the loop, and so to the task that made them.
	assert_finding "<tasks>" "200[01]" "tasks of __main__.handle"
	assert_finding inbox 500 "of __main__.serve."
	# No plain pointer keeps the list that was lost.
	assert_equal "$(jq 'select(.type == "summary") | .leaked_blocks + .possible_blocks > 1000' out)" true
}

run_cases
