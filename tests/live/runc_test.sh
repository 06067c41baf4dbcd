#!/bin/bash
# Fork snapshots of process 1 of a real container, under the profile that Podman and CRI-O give it.
source tests/support/cases.sh
source tests/support/runc.sh

build=$(realpath "${BUILD:-build}")

summary() {
	{ "$build/rootscan" leaks --private --json "$pid" "$@" || (($? == 1)); } |
		jq -r 'select(.type == "summary") | "\(.snapshot) \(.complete) \(.blocks) \(.leaked_bytes)"'
}

test_a_fork_gives_the_answer_of_a_copy() {
	local copied

	start_container "$build/tests/targets/one_leak"
	copied=$(summary)
	assert_contains "$copied" "copy true"
	assert_equal "$(summary --snapshot fork)" "${copied/copy/fork}"
	assert_equal "$(cat "/proc/$pid"/task/*/children)" ""
	assert_contains "$("$build/rootscan" doctor --private "$pid")" "--snapshot fork would be tried"
}

test_a_sidecar_without_the_capability_says_how_to_get_a_fork() {
	start_container "$build/tests/targets/one_leak"
	assert_contains "$(setpriv --bounding-set -sys_admin "$build/rootscan" leaks --private "$pid" --snapshot fork)" \
		"run rootscan as root on the host"
}

run_cases
