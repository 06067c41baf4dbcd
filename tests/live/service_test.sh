#!/bin/bash
# leaks, heap and watch on a whole service, and targets by name (docs/guides/services.md).
# shellcheck disable=SC2016 # for the commands' shells
source tests/support/recordings.sh

workers=$targets/workers

of() {
	jq -c "select(.type == \"$1\") | $2" out | paste -sd ' '
}

children() {
	xargs </proc/"$pid"/task/"$pid"/children
}

# Runs a copy with a name that no other test's process has. Sets `name`.
start_named() {
	name=w$BASHPID-with-a-long.name
	cp "$workers" "$name"
	start "./$name" "$@"
}

# Sets `group` to the folder of a new control group, in the hierarchy that systemd would use.
make_group() {
	local root

	root=$(awk '$3 == "cgroup2" || $4 ~ /name=systemd/ { print $2; exit }' /proc/mounts)
	group=$root/$1
	{ [[ -n $root ]] && mkdir -p "$group/below"; } || skip "needs the right to make a control group"
	trap 'xargs -r kill <"$group/cgroup.procs"; xargs -r kill <"$group/below/cgroup.procs"
		for _ in {1..200}; do rmdir "$group/below" "$group" 2>/dev/null && break; sleep 0.01; done' EXIT
}

test_workers_share_findings_and_pages_count_once() {
	start "$workers" 4
	expect 0 '' "$rootscan" heap --private "$pid" --children --json
	assert_equal "$(of process .pid)" "$pid $(children)"
	assert_equal "$(tail -1 out | jq -c '[.type, .processes, .leaked_bytes, .complete]')" '["total",5,488,true]'
	assert_equal "$(of total '.pss_bytes / 1048576 | . > 20 and . < 24')" true
	assert_equal "$(of merged 'select(.owner == "segment") | [.processes, .bytes]')" '[5,16777216]'
	assert_equal "$(of merged 'select(.owner == "sessions") | [.processes, .count]')" '[4,2000]'

	expect 0 '4 workers of workers each keep 9' "$rootscan" heap --private "$pid" --children
	assert_contains "$(head -1 out)" 'Service "workers": 5 processes, 2'
	assert_contains "$(cat out)" '5 processes of workers share at least 16.0 MiB through segment'

	expect 1 '4 workers of workers each lose 72 B, 288 B in all' "$rootscan" leaks --private "$pid" --children
	assert_contains "$(cat out)" '5 processes of workers each lose 40 B. Parent and workers have it at one address'
	assert_equal "$(tail -1 out)" '488 B leaked in 9 blocks by 5 of 5 processes.'
	finish
}

test_a_rule_is_unused_only_if_no_process_needs_it() {
	start "$workers" 2
	expect 1 'Added 2 rules' "$rootscan" leaks --private "$pid" --children --write-suppressions rules
	expect 0 '' "$rootscan" leaks --private "$pid" --children --suppressions rules --json -o report
	assert_equal "$(grep -c unused report)" 0
	sed -n 's/\b72\b/88/p' rules >other
	expect 1 '' "$rootscan" leaks --private "$pid" --children --suppressions other --json
	assert_equal "$(of note .code)" '"suppression-unused"'
	finish
}

test_a_process_that_cannot_be_read_spoils_no_other() {
	start "$workers" 3
	read -r traced _ < <(children)
	gdb -batch -nx -p "$traced" -ex 'shell touch attached; until [ -e over ]; do sleep 0.05; done' >/dev/null 2>&1 &
	until [[ -e attached ]]; do sleep 0.01; done
	expect 4 'cannot be read' "$rootscan" leaks --private "$pid" --children
	assert_contains "$(cat out)" '2 workers of workers each lose 72 B'
	assert_contains "$(tail -1 out)" 'by 3 of 3 processes; 1 went unchecked'
	expect 4 '' "$rootscan" heap --private "$pid" --children --json
	assert_equal "$(of note 'select(.incomplete).code')" '"process-unchecked"'
	assert_equal "$(of total '[.processes, .unchecked_processes, .complete]')" '[3,1,false]'
	"$rootscan" watch --private "$pid" --children --every 10ms --count 3 --json >out || (($? == 4))
	assert_equal "$(of sample '[.processes, .unchecked_processes, .bytes_per_hour]')" '[3,1,null] [3,1,0] [3,1,0]'
	touch over
	wait $!
	finish
}

test_another_users_process_is_not_permitted() {
	((EUID == 0)) || skip "needs root"
	chmod 755 .
	cp -a "$build"/{rootscan,rootscand,librootscan.so.0} "$targets/one_leak" .
	as_other=(setpriv --reuid 65533 --regid 65533 --clear-groups)
	start sh -c 'exec 3<&0; "$@" ./one_leak <&3 & wait' sh "${as_other[@]}"
	expect 4 'not permitted' "${as_other[@]}" ./rootscan leaks --private "$pid" --children
	assert_contains "$(tail -1 out)" 'by 1 of 1 process; 1 went unchecked'
	assert_contains "$(head -1 out)" 'the shares of 1 are unknown'
	expect 3 'no process could be checked' "${as_other[@]}" ./rootscan heap --private "$pid" --children --only sh
	finish
}

# The first process's report fills the pipe, and meanwhile the last one ends.
test_a_process_that_ends_meanwhile_is_listed() {
	start sh -c 'exec 3<&0; "$0" 20 <&3; :' "$workers"
	master=$(children)
	last=$(awk '{ print $NF }' "/proc/$master/task/$master/children")
	{ "$rootscan" leaks --private "$pid" --children --json --blocks=all || (($? == 1)); } |
		{ head -c 1 && kill "$last" && while [[ -e /proc/$last ]]; do sleep 0.01; done && cat; } >out
	assert_equal "$(of note 'select(.code | startswith("process")) | [.code, .incomplete]')" '["process-ended",false]'
	assert_equal "$(of total '[.processes, .unchecked_processes, .complete]')" '[21,1,true]'
	finish
}

test_a_name_is_taken_if_it_has_one_meaning() {
	start_named 2
	expect 2 "3 processes are named $name: $pid (./$name 2), " "$rootscan" heap "$name"
	assert_contains "$(cat err)" 'or add --children'
	expect 1 'by 3 of 3 processes' "$rootscan" leaks --private --children " ${name^^} "
	expect 3 'not a' "$rootscan" leaks "./$name"
	finish

	cp "$targets/one_leak" "$name"
	start "./$name"
	expect 1 "Process $pid" "$rootscan" leaks --private "$name"
	expect 1 "Process $pid" "$rootscan" watch --private "$name" --count 1
	mkdir elsewhere
	cd elsewhere
	expect 0 '' "$rootscan" record --private "$name" -o "$name"
	expect 1 '"origin":"recording"' "$rootscan" leaks --json "$name"
	finish
}

test_a_control_group_and_a_unit() {
	local unit=test$BASHPID form

	make_group "$unit.service"
	start sh -c 'echo $$ >"$1/cgroup.procs"; exec "$0" 2' "$workers" "$group"
	read -r moved _ < <(children)
	echo "$moved" >"$group/below/cgroup.procs"
	for form in "--cgroup=$group" "--cgroup=/$unit.service/" "--cgroup=0::/$unit.service" "--unit=$unit" \
		"--unit=$unit.service"; do
		expect 1 'by 3 of 3 processes' "$rootscan" leaks --private "$form"
	done
	expect 1 'by 1 of 1 process' "$rootscan" leaks --private --cgroup "$group/below"
	expect 3 'no process that we can see' "$rootscan" leaks --private --cgroup "/$unit.serv"
	expect 3 'systemctl status' "$rootscan" heap --private --unit "${unit}x"
	# Neither we nor our daemon are a part of it.
	expect 1 'by 3 of 3 processes' sh -c 'echo $$ >"$0/cgroup.procs"; exec "$@"' "$group" \
		"$rootscan" leaks --private --unit "$unit"
	finish
}

test_wrong_combinations_are_refused() {
	expect 2 'give one of them' "$rootscan" heap --unit a --cgroup b
	expect 2 "leave out '1'" "$rootscan" heap --unit a 1
	expect 2 'show one process' "$rootscan" heap --unit a --html page
	expect 2 'give --children' "$rootscan" leaks --unit a --at-exit -- true
	expect 2 'leave out --children' "$rootscan" leaks --children /dev/null
	expect 2 'a name without a folder' "$rootscan" heap --children /bin/sh
	expect 2 'add --children' "$rootscan" watch $$ --only a
}

test_a_watch_names_what_grows_in_all_workers() {
	start "$workers" 3 grow
	expect 1 'sessions grows by' "$rootscan" watch --private "$pid" --children --every 150ms --count 8 \
		--prometheus metrics
	finish
	assert_contains "$(head -1 out)" 'Service "workers": 4 processes'
	assert_contains "$(cat metrics)" 'rootscan_processes{name="workers",state="checked"} 4'
	assert_contains "$(cat metrics)" 'rootscan_finding_bytes{name="workers",kind="retained",owner="segment"} 16777216'
	assert_contains "$(cat metrics)" 'rootscan_growth_bytes_per_second{name="workers",kind="retained",owner="sessions"}'
	assert_equal "$(grep -c pid= metrics)" 0
}

# Only lower bounds on time are asserted, which no load can break.
test_scans_are_spread_and_pauses_keep_to_their_budget() {
	start "$workers" 3
	expect 1 '' "$rootscan" watch --private "$pid" --children --stagger --every 600ms --count 1 \
		--record-above 1 --record-to . --keep all
	mapfile -t times < <(for file in ./*.zst; do "$rootscan" threads "$file" --json | jq '.captured_at_us // empty'; done | sort)
	assert_equal "${#times[@]}" 4
	((times[3] - times[0] > 150000)) || fail "the scans were not spread: ${times[*]}"

	expect 1 '' "$rootscan" watch --private "$pid" --every 1ms --pause-budget 1% --count 3 --json
	assert_equal "$(jq -s 'map(select(.type == "sample")) |
		.[2].captured_at_us - .[0].captured_at_us >= 99 * (.[0].pause_us + .[1].pause_us)' out)" true
	finish
}

# In a PID namespace of their own, so that only our processes are looked at.
test_marked_processes_name_their_services() {
	need_mounts
	mkdir marks
	cat >node <<-'END'
		pod() {
			unshare --mount sh -c 'mount -t tmpfs none marks && eval "$1" && exec "$0" 1' "$1" "$3" <>in >"$2" &
			until grep -qs ready "$2"; do sleep 0.01; done
		}
		mkfifo in
		pod "$1" 1 'printf "\357\273\277 shop \r\nmore" >marks/data; ln -s data marks/name'
		pod "$1" 2 ': >marks/name'
		pod "$1" 3 'mkfifo marks/name'
		pod "$1" 4 'echo secret >marks/name; chmod 600 marks/name'
		pod "$1" 5 'ln -s /proc/1/root/etc/passwd marks/name'
		pod "$1" 6 :
		pod "$1" 7 'printf "odd\001" >marks/name'
		pod "$1" 8 'printf "odd\377" >marks/name'
		pod "$1" 9 'echo shop >marks/name; echo staging >marks/namespace'
		"$2" watch --private --marked "$PWD/marks/name" --count 1 --prometheus metrics
	END
	expect 1 'shop: Done after 1 scan' unshare --pid --fork --mount-proc sh node "$workers" "$rootscan"
	assert_equal "$(grep '^rootscan_processes.*"checked' metrics | sort | paste -sd ' ')" \
		'rootscan_processes{name="odd?",state="checked"} 4 rootscan_processes{name="shop",state="checked"} 2 rootscan_processes{name="staging/shop",state="checked"} 2 rootscan_processes{name="workers",state="checked"} 2'
}

# The kernel keeps 15 bytes of a name.
test_long_names_are_told_apart() {
	local stem=s$BASHPID-with-a-long-name

	printf '#!/bin/sh\necho ready; read -r _ || :\n' >"$stem-a"
	chmod +x "$stem-a"
	start "./$stem-a"
	expect 2 'no process or file has that name' "$rootscan" threads --private "$stem-b"
	expect 0 "Process $pid" "$rootscan" threads --private "$stem-a"
	expect 0 "Process $pid" "$rootscan" threads --private "${stem:0:15}"
	expect 0 '1 process' "$rootscan" heap --private "$pid" --children --only "$stem-a"
	finish
}

# As above, the last one becomes another program while the pipe is full.
test_a_process_that_executes_meanwhile_is_not_taken_for_its_old_program() {
	mkfifo go
	start sh -c 'exec 3<&0; "$0" 20 <&3 >begun & until grep -qs ready begun; do sleep 0.02; done; sleep 0.02
		(echo ready; read -r _ <go; exec cat <&3) & wait' "$workers"
	last=$(children | awk '{ print $NF }')
	{ "$rootscan" leaks --private "$pid" --children --json --blocks=all || (($? == 1)); } |
		{ head -c 1 && echo >go && until [[ /proc/$last/exe -ef /bin/cat ]]; do sleep 0.01; done && cat; } >out
	assert_equal "$(of summary "select(.pid == $last).name")" ''
	assert_equal "$(of note 'select(.code | startswith("process")).code')" '"process-ended"'
	finish
}

# Usage: await_samples COUNT FILTER
await_samples() {
	until (($(grep -cs "^{\"type\":\"sample\".*$2" out) >= $1)); do
		kill -0 "$watch"
		sleep 0.02
	done
}

test_a_process_that_goes_on_failing_puts_no_dip_in_the_trend() {
	start "$workers" 2
	read -r traced _ < <(children)
	: >out
	"$rootscan" watch --private "$pid" --children --every 50ms --audit never --json >out &
	watch=$!
	await_samples 2 '"unchecked_processes":0'
	# It cannot attach during a scan.
	until [[ -e over ]]; do
		gdb -batch -nx -p "$traced" -ex 'info registers rip' -ex 'python import os, time
while gdb.selected_inferior().pid and not os.path.exists("over"): time.sleep(0.05)' >/dev/null 2>&1 || :
	done &
	await_samples 3 '"unchecked_processes":1'
	kill "$watch"
	touch over
	wait "$watch" $!
	assert_equal "$(of summary .bytes_per_hour)" 0
	finish
}

test_a_watch_that_sees_nothing_says_so() {
	need_mounts
	unshare --pid --fork --mount-proc "$rootscan" watch --private --marked /mistyped --count 2 --every 1ms 2>err
	assert_contains "$(cat err)" 'has a file /mistyped'
	assert_equal "$(wc -l <err)" 1

	start sh -c 'echo ready; read -r _ || :'
	"$rootscan" watch --private "$pid" --children --stagger --every 1000h 2>err &
	until [[ $(readlink /proc/$!/fd/*) == *signalfd* ]]; do sleep 0.01; done
	kill "$pid"
	wait $! || status=$?
	assert_equal "${status-0}" 3
	assert_contains "$(cat err)" 'ended before its first scan'
}

start_beside_many_blocks() {
	start sh -c 'exec 3<&0; "$0" chain 1500000 16 <&3; :' "$targets/bulk"
}

test_an_audit_of_some_processes_does_not_pass_for_all() {
	start_beside_many_blocks
	"$rootscan" watch --private "$pid" --children --snapshot fork --max-memory 32M --count 1 --audit always --json \
		>out || (($? == 1))
	assert_equal "$(of sample '[.processes, has("audit_error")]')" '[2,true]'
	assert_equal "$(of summary .audits)" 0
	finish
}

test_a_large_service_gets_no_audit_before_it_has_grown() {
	start_beside_many_blocks
	expect 1 '' "$rootscan" watch --private "$pid" --children --every 1ms --count 2 --json
	assert_equal "$(of summary .audits)" 0
	finish
}

run_cases
