#!/bin/bash
# `rootscan leaks --at-exit --children` (docs/guides/leaks.md).
# shellcheck disable=SC2016 # for the commands' shells
source tests/support/recordings.sh

family=$targets/family

# Usage: check STATUS PART_OF_OUTPUT OPTION... -- COMMAND...
check() {
	TMPDIR=$PWD expect "$1" "$2" "$rootscan" leaks --at-exit --children "${@:3}" </dev/null
}

# The leaked blocks of each of our own processes in the file `out`, by the words after the program.
leaks() {
	jq -rn 'foreach inputs as $it ({}; if $it.type == "process" then $it else . end;
		select($it.type == "summary" and (.system | not)) |
		"\(.command | sub("^[^ ]* "; "")):\($it.leaked_blocks)")' out | LC_ALL=C sort | paste -sd ,
}

total() {
	tail -1 out | jq -c "select(.type == \"total\") | $1"
}

# Usage: eventually COMMAND...
eventually() {
	for _ in {1..3000}; do
		"$@" && return
		sleep 0.01
	done
	fail "never: $*"
}

has_status() {
	grep -Eq "$2" "/proc/$1/status"
}

test_each_way_to_start_a_process() {
	check 1 '' --json -- sh -c 'for way in fork vfork spawn clone orphan; do "$0" $way ${#way} & done
		wait' "$family"
	assert_equal "$(leaks)" "clone 5:0,fork 4:0,lose 4:4,lose 5:5,lose 5:5,lose 5:5,lose 6:6,\
orphan 6:0,orphan 6:0,spawn 5:0,vfork 5:0"
	assert_equal "$(total '[.processes, .leaked_bytes, .complete, .pss_bytes > 0]')" '[12,1000,true,true]'
}

test_text_names_the_leaker_after_the_output() {
	check 1 "$family lose 3" -- sh -c '"$0" fork 3; "$0" lose 0; echo last' "$family"
	assert_equal "$(head -1 out)" last
	assert_equal "$(grep -c '^== Process' out)" 1
	assert_equal "$(tail -1 out)" "120 B leaked in 3 blocks by 1 of 4 processes."
}

test_a_fork_answers_only_for_its_own_leaks() {
	check 1 leaks-inherited --json -- "$family" inherit 0
	assert_equal "$(leaks)" "inherit 0:0,inherit 0:7"
	check 1 '' --json -- "$family" inherit 2
	assert_equal "$(leaks)" "inherit 2:2,inherit 2:7"
}

test_a_killed_child() {
	check 1 '"signal":9' --json -- "$family" killed 50
	assert_equal "$(total '.leaked_blocks >= 49')" true
}

test_the_systems_leaks_count_only_if_named() {
	"$rootscan" leaks --at-exit -- /usr/bin/expr 1 + 2 >out && skip "this expr does not leak"
	check 0 "Not counted" -- sh -c '/usr/bin/expr 1 + 2; "$0" lose 0' "$family"
	check 4 "only the system's programs" -- /usr/bin/expr 1 + 2
	check 1 "by 1 of 1 process." --only expr -- sh -c '/usr/bin/expr 1 + 2; "$0" lose 1' "$family"
}

test_a_host_that_unloads_our_plugin_counts() {
	local script='"$0" lose 0; /bin/bash -c "for i in {1..1100}; do : </dev/null; done; $1; true"'

	echo '#include <stdlib.h>
		__attribute__((constructor)) static void lose(void) { for (int i = 0; i < 9; i++) malloc(4000); }' |
		cc -w -shared -fPIC -xc - -o plugin.so
	check 0 "No leaks" -- sh -c "$script" "$family" :
	# It is no builtin, so bash unloads it at once.
	check 1 "by 1 of 3 processes" -- sh -c "$script" "$family" 'enable -f ./plugin.so absent 2>/dev/null'
}

test_an_unchecked_program_of_the_system_does_not_pass_alone() {
	check 4 "only the system's programs" --max-memory 2M -- /bin/true
}

test_only() {
	ln -s "$family" other
	check 1 '' --json --only 'oth*' -- sh -c '"$0" lose 1; ./other lose 2' "$family"
	assert_equal "$(leaks)" "lose 2:2"
	check 4 "matches 'absent'" --only targets/family --only absent -- "$family" lose 0
	expect 2 "add --children" "$rootscan" leaks --at-exit --only x -- true
}

test_without_children_the_last_line_says_so() {
	local way

	for way in fork vfork clone; do
		expect 0 "started 1 other process," "$rootscan" leaks --at-exit -- "$family" $way 1
		assert_contains "$(tail -1 out)" "the processes that it started were not checked"
	done
	expect 1 '' "$rootscan" leaks --at-exit --json -- "$targets/endings" return
	assert_equal "$(grep -c children-unchecked out)" 0
}

test_suppressions_and_stacks_cover_all() {
	local script='"$0" fork 1; "$1" return >/dev/null'

	check 1 "Added 2 rules" --stacks --write-suppressions known -- sh -c "$script" "$family" "$targets/endings"
	assert_contains "$(cat out)" "family.c:"
	echo 'leak size=99999' >>known
	check 0 "but suppressed ones" --stacks --suppressions known -- sh -c "$script" "$family" "$targets/endings"
	assert_equal "$(grep 'nothing matches' out)" "Note: nothing matches leak size=99999"
}

test_the_commands_failure_and_a_refused_capture() {
	check 3 "exit status 7" -- sh -c '"$0" lose 1; exit 7' "$family"
	assert_contains "$(cat out)" "by 1 of 2 processes"
	check 4 "--max-memory allows" --max-memory 2M -- "$family" fork 1
	assert_contains "$(tail -1 out)" "2 processes went unchecked"
}

test_a_daemon_is_left_running_and_does_not_pass() {
	check 4 "was left running" -- sh -c 'sleep 60 >/dev/null 2>&1 & echo $! >pid'
	has_status "$(<pid)" 'TracerPid:\s0$'
	has_status "$(<pid)" 'State:\s[RS]'
	kill "$(<pid)"
}

test_users_of_ptrace_work_as_without_us() {
	check 4 "asked its parent to trace it" -- "$family" traceme
	echo '#include <sys/ptrace.h>
		#include <unistd.h>
		int main(void) { int ends[2]; char byte; pipe(ends); int child = fork();
			if (child == 0) return close(ends[1]), read(ends[0], &byte, 1);
			return ptrace(PTRACE_SEIZE, child, 0, 0) != 0; }' | cc -w -xc - -o debugger
	check 4 "its parent uses ptrace" -- ./debugger
	expect 0 "1 other process" "$rootscan" leaks --at-exit -- ./debugger
	echo 'int main(void) {}' | cc -fsanitize=address -xc - -o sanitized
	check 4 "it has a sanitizer" -- sh -c './sanitized && true'
	check 4 "its parent uses ptrace" --only family -- sh -c '"$0" lose 0; ./debugger' "$family"
	check 4 "it has a sanitizer" --only family -- sh -c '"$0" lose 0; ./sanitized' "$family"
}

test_a_set_uid_child_gets_its_rights() {
	local nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups)

	[[ $EUID == 0 ]] || skip "needs root"
	cp -a "$family" "$rootscan" "${rootscan}d" "${rootscan%/*}"/librootscan.so* .
	chmod 755 . && chown 65533 family && chmod u+s family
	[[ $("${nobody[@]}" ./family ids) == 65533 ]] || skip "set-uid has no effect in $PWD"
	expect 4 "it is set-uid" "${nobody[@]}" env -u TMPDIR -u ROOTSCAND ./rootscan leaks --at-exit --children -- \
		sh -c './family ids; env ./family ids'
	assert_equal "$(head -2 out | paste -sd ,)" 65533,65533
}

test_a_child_keeps_job_control_and_outlives_the_tracer() {
	local child tracer status=0

	mkfifo input
	"$rootscan" leaks --at-exit --children -- \
		sh -c 'sh -c "echo \$\$ >pid; exec cat input"; echo ended' >out 2>&1 &
	eventually test -s pid
	child=$(<pid)
	exec 3>input
	kill -STOP "$child"
	eventually has_status "$child" 'State:\st'
	tracer=$(awk '/^TracerPid/ { print $2 }' "/proc/$child/status")
	kill -KILL "$tracer"
	eventually has_status "$child" 'State:\sT'
	kill -CONT "$child"
	echo heard >&3
	exec 3>&-
	wait $! || status=$?
	assert_equal "$status $(grep -Ec '^(heard|ended)$|went away' out)" "3 3"
}

run_cases
