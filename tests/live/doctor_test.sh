#!/bin/bash
# `rootscan doctor` under each obstacle that it knows, and scans across namespaces
# (docs/guides/daemon.md).
source tests/support/cases.sh

build=$(realpath "${BUILD:-build}")
rootscan=$build/rootscan
without_capabilities=(setpriv --bounding-set -all --inh-caps -all)

need_namespaces() {
	unshare --pid --fork --mount-proc true || skip "needs the right to make namespaces"
}

# The arguments are a command to start it under. Sets `pid` to its id here. It ends with the case.
start_target() {
	local line

	coproc target { exec "$@" "$build/examples/demo_target"; }
	pid=$!
	while read -r line <&"${target[0]}" && [[ $line != ready ]]; do
		block=${line##* }
	done
	(($# == 0)) || pid=$(pgrep --parent "$pid")
}

start_daemon() {
	"$build/rootscand" --socket "$PWD/socket" 2>daemon.log &
	daemon=$!
	trap 'kill "$daemon"' EXIT
	for _ in {1..200}; do
		"$rootscan" doctor --socket socket &>/dev/null && return
		sleep 0.05
	done
	fail "the daemon does not answer"
}

# Usage: assert_check NAME RESULT PART_OF_MESSAGE COMMAND...
assert_check() {
	local status=0

	"${@:4}" --json >out 2>err || status=$?
	assert_contains "$(grep "\"name\":\"$1\",\"result\":\"$2\"" out || cat out err >&2)" "$3"
	assert_contains "$(tail -n 1 out)" '"type":"summary"'
	if [[ $2 == failed ]]; then
		assert_equal "$status $(wc -l <err)" "3 1"
	else
		assert_equal "$status $(cat err)" "0 "
	fi
}

test_checks_a_process_without_waking_it() {
	local before

	start_target
	until grep -q '^State:.S' "/proc/$pid/status"; do sleep 0.01; done
	before=$(grep ctxt_switches "/proc/$pid/status")
	assert_check stacks ok "process $pid (demo_target)" "$rootscan" doctor --private "$pid"
	assert_check memory ok "can be captured" "$rootscan" doctor --private "$pid"
	assert_contains "$("$rootscan" doctor --private "$pid")" "0 failures"
	assert_equal "$(grep ctxt_switches "/proc/$pid/status")" "$before"
}

test_names_the_daemon() {
	start_daemon
	assert_check daemon ok "a private one" "$rootscan" doctor --private
	assert_check daemon ok "at $PWD/socket" "$rootscan" doctor --socket "$PWD/socket"
	assert_check daemon failed "cannot reach" "$rootscan" doctor --socket "$PWD/none"
}

test_wrong_pid() {
	assert_check stacks failed "no such process" "$rootscan" doctor --private 2147483647
	assert_contains "$(failure_of "$rootscan" doctor nginx)" "not a process id"
}

test_old_kernel() {
	assert_check kernel warning "older than 5.10" setarch --uname-2.6 "$rootscan" doctor --private
}

test_missing_capability() {
	need_namespaces
	start_target
	assert_check capabilities warning "only your own" \
		"${without_capabilities[@]}" "$rootscan" doctor --private
	assert_check stacks failed CAP_SYS_PTRACE \
		"${without_capabilities[@]}" "$rootscan" doctor --private "$pid"
}

test_seccomp_that_refuses_or_kills() {
	local action

	for action in 'SCMP_ACT_ERRNO(1)' SCMP_ACT_KILL_PROCESS; do
		cc -x c - -lseccomp -o confine <<-END
			#include <seccomp.h>
			#include <unistd.h>
			int main(int argc, char **argv) {
				scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
				seccomp_rule_add(filter, $action, SCMP_SYS(ptrace), 0);
				return seccomp_load(filter) || execv(argv[1], argv + 1);
			}
		END
		assert_check seccomp failed "ptrace is forbidden" ./confine "$rootscan" doctor --private
	done
}

# Usage: under_yama SCOPE COMMAND...  Only the file is there; the kernel enforces nothing.
under_yama() {
	# shellcheck disable=SC2016
	unshare --mount sh -ec 'mount -t tmpfs none /proc/sys/kernel; mkdir /proc/sys/kernel/yama
		echo "$0" >/proc/sys/kernel/yama/ptrace_scope; exec "$@"' "$@"
}

test_yama_scopes() {
	local doctor=("$rootscan" doctor --private)

	need_namespaces
	assert_check yama ok "not restrict" under_yama 0 "${without_capabilities[@]}" "${doctor[@]}"
	assert_check yama warning "is 1" under_yama 1 "${without_capabilities[@]}" "${doctor[@]}"
	assert_check yama failed "is 2" under_yama 2 "${without_capabilities[@]}" "${doctor[@]}"
	assert_check yama ok "not restrict" under_yama 2 "${doctor[@]}"
	assert_check yama failed "is 3" under_yama 3 "${doctor[@]}"
}

test_pid_namespace_and_its_proc() {
	need_namespaces
	assert_check pid-namespace warning "on the host" \
		unshare --pid --fork --mount-proc "$rootscan" doctor --private
	assert_check proc failed "mount -t proc" unshare --pid --fork "$rootscan" doctor --private
}

test_container_from_host_sidecar_and_socket() {
	need_namespaces
	start_daemon
	start_target unshare --pid --fork --mount-proc
	local sidecar=(nsenter --target "$pid" --pid unshare --mount-proc)
	local mounted=(unshare --mount sh -ec 'mount --bind . mounted; exec "$@"' -)

	mkdir mounted
	assert_contains "$("$rootscan" roots --json --private "$pid")" "\"tid\":$pid,"
	"${sidecar[@]}" "$rootscan" roots --json --private 1 >from-sidecar
	"${sidecar[@]}" "${mounted[@]}" "$rootscan" roots --json --socket mounted/socket 1 >from-socket
	for report in from-sidecar from-socket; do
		assert_contains "$(cat $report)" "\"$block\""
		assert_contains "$(cat $report)" '"tid":1,'
	done
	assert_check stacks failed "no such process" \
		"${sidecar[@]}" "$rootscan" doctor --socket socket "$pid"
}

run_cases
