#!/bin/bash
# Fork snapshots of process 1 of a real container, under the profile that Podman and CRI-O give it.
source tests/support/cases.sh

build=$(realpath "${BUILD:-build}")
profile=/usr/share/containers/seccomp.json

# Runs the arguments on this machine's files, with no capability and no network. Sets `pid`.
start_container() {
	command -v runc >/dev/null || skip "needs runc"
	[[ -e $profile ]] || skip "needs containers-common"
	unshare --pid --fork --mount-proc true || skip "needs the right to make namespaces"
	mkdir -p root/usr
	ln -s usr/{bin,lib,lib64} root
	jq --arg build "$build" --args '{
		ociVersion: "1.0.2",
		root: {path: "root"},
		process: {args: $ARGS.positional, cwd: "/", env: ["PATH=/bin"], user: {uid: 65534, gid: 65534}},
		mounts: [{destination: "/proc", type: "proc"}, {destination: "/dev", type: "tmpfs"},
			(("/usr", $build) | {destination: ., source: ., options: ["rbind", "ro"]})],
		linux: {
			namespaces: [{type: ("pid", "mount", "ipc", "network")}],
			seccomp: {defaultAction, defaultErrnoRet, syscalls: [.syscalls[] |
				select(.includes | .caps == null and (.arches // ["amd64"] | index("amd64")))]}
		}}' "$@" <"$profile" >config.json
	coproc container { exec runc --root "$PWD/state" run --pid-file pid "rootscan-test-$$"; }
	trap 'runc --root "$PWD/state" delete --force "rootscan-test-$$"; wait' EXIT
	while read -r line <&"${container[0]}" && [[ $line != ready ]]; do :; done
	[[ $line == ready ]] || fail "the container did not start"
	until [[ -s pid ]]; do sleep 0.01; done
	pid=$(<pid)
	assert_contains "$(<"/proc/$pid/status")" $'Seccomp:\t2'
}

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
