#!/bin/bash
# `rootscan blame` from end to end (docs/guides/blame.md). Each watch takes seconds, since the kernel
# is slow to close probes, so only ROOTSCAN_TEST_FULL gives every case under every allocator.
source tests/support/recordings.sh

sources=$checkout/tests/targets
nobody=2147483647
full=${ROOTSCAN_TEST_FULL:-}
preloads=(LD_PRELOAD={libjemalloc.so.2,libtcmalloc_minimal.so.4,libmimalloc.so.2})

# These targets never sleep for long.
await_sleep() { :; }

# It asks the kernel and not rootscan, whose own mistake must not skip a test. Then it takes its
# turn, as require_probes() of tests/support/served.h does.
need_probes() {
	local capabilities turn uprobes=/sys/bus/event_source/devices/uprobe/type

	capabilities=0x$(awk '$1 == "CapEff:" { print $2 }' /proc/self/status)
	[[ -e $uprobes ]] || skip "the kernel has no uprobes"
	((capabilities >> 21 & 1)) || skip "uprobes need CAP_SYS_ADMIN"
	grep -q '^ *0 *0 *4294967295$' /proc/self/uid_map || skip "uprobes need root on the host"
	exec {turn}<$uprobes
	flock "$turn"
}

# Usage: blame STATUS PART_OF_OUTPUT OPTION...
blame() {
	expect "$1" "$2" "$rootscan" blame --private "$pid" --for "${window:-300}ms" --budget 100% "${@:3}"
}

# Usage: line_of FILE TEXT
line_of() {
	grep -n -- "$2" "$sources/$1" | cut -d: -f1
}

# Usage: blame_until_seen READER OPTION...  READER prints lines about the file `out`. Each must be in
# the file `wanted`. A busy machine may leave few samples, so it watches longer until all have come.
# The budget grows with the window, so a target with many places sets a longer `first_window`.
blame_until_seen() {
	local window

	sort -o wanted wanted
	: >seen
	for window in "${first_window:-1000}" 4000 8000 16000; do
		blame "${exit_status:-1}" "" "${@:2}"
		"$1" | sort -u -o seen seen -
		assert_equal "$(comm -13 wanted seen)" ""
		if cmp -s wanted seen; then return; fi
	done
	fail "never sampled: $(comm -23 wanted seen)"
}

# Usage: sites CONDITION EXPRESSION  `place` is the function and line to blame.
sites() {
	jq -r "def place: .stack[.blamed] | \"\(.function):\(.line)\";
		select(.type == \"site\" and $1) | $2" out
}

leaks() {
	sites '.state == "leaked"' place
}

leaks_and_sessions() {
	leaks
	sites '(.owner | startswith("sessions"))' '"sessions " + place'
}

# Under glibc, test_the_first_screen_has_both_lines does the same.
test_lines_that_share_addresses_under_each_allocator() {
	local command intact commands=(./sites_musl)

	need_probes
	echo "reject_request:$(line_of sites.c 'the leak')" >wanted
	echo "sessions remember_session:$(line_of sites.c 'the cache')" >>wanted
	[[ -z $full ]] || commands+=("${preloads[@]/%/ ./sites}")
	for command in "${commands[@]}"; do
		# shellcheck disable=SC2086 # several words
		start env -C "$targets" $command
		first_window=2500 blame_until_seen leaks_and_sessions --json
		echo intact >&"${target[1]}"
		read -r intact <&"${target[0]}"
		assert_equal "$intact" 1
		finish
	done
}

# musl has no unwind information.
test_the_callers_of_musl_get_their_lines() {
	need_probes
	grep -n '^OWN_FRAME static void lose_.*}$' "$sources/libc_calls.c" |
		sed -E 's/^([0-9]+):.* (lose_\w+).*/\2:\1/' >wanted
	start "$targets/libc_calls_musl"
	blame_until_seen leaks --json
	finish
}

# Prints "FUNCTION:LINE SIZE" for each way to allocate.
every_call() {
	grep -n '^OWN_FRAME void lose_.*}$' "$sources/every_call.cc" |
		sed -E 's/^([0-9]+):.* (lose_\w+).*, ([0-9]+)\); }$/\2:\1 \3/' | sort
}

leaks_with_sizes() {
	sites '.state == "leaked"' '"\(place) \(.least_size)"'
}

test_every_call_under_a_replaced_new_too() {
	local preload

	need_probes
	every_call >wanted
	for preload in "${preloads[0]}" ${full:+LD_PRELOAD=}; do
		start env "$preload" "$targets/every_call"
		first_window=3000 blame_until_seen leaks_with_sizes --json
		finish
	done
}

leaks_by_addr2line() {
	local size offsets

	sites '.state == "leaked"' '"\(.least_size) \([.stack[].module_offset] | join(" "))"' |
		while read -r size offsets; do
			# shellcheck disable=SC2086 # one word for each caller
			addr2line -sfe "$targets/every_call_static" $offsets | paste - - |
				sed -nE "/^lose_all/d; s/^(lose_\w+)\t[^:]*(:[0-9]+).*/\1\2 $size/p"
		done
}

test_a_static_stripped_program_gets_places_for_addr2line() {
	need_probes
	every_call >wanted
	start "$targets/every_call_stripped"
	first_window=2500 blame_until_seen leaks_by_addr2line --json
	finish
	assert_contains "$(cat out)" '"code":"names-missing"'
}

first_screen() {
	head -30 out | sed -nE 's/.*B ((leaked|kept by sessions), allocated at .*)/\1/p'
}

test_the_first_screen_has_both_lines() {
	need_probes
	echo "leaked, allocated at reject_request (sites.c:$(line_of sites.c 'the leak'))" >wanted
	echo "kept by sessions, allocated at remember_session (sites.c:$(line_of sites.c 'the cache'))" >>wanted
	start "$targets/sites"
	blame_until_seen first_screen
	finish
	assert_contains "$(head -1 out)" "at a cost of"
}

innermost_of_folded_leaks() {
	sed -nE 's/^leaked;.*;lose_all \(every_call.cc:[0-9]+\);([^;]*).* [0-9]+$/\1/p' out
}

test_the_size_that_leaks_gives_narrows_the_profiles_to_that_leak() {
	local line size

	need_probes
	command -v go >/dev/null || skip "needs Go"
	line=$(line_of every_call.cc 'void lose_realloc')
	echo "lose_realloc (every_call.cc:$line)" >wanted
	start env "${preloads[0]}" "$targets/every_call"
	expect 1 "rootscan blame $pid --size 5120" "$rootscan" leaks --private "$pid"
	size=$(grep -o -- '--size .*' out)
	blame_until_seen innermost_of_folded_leaks "${size/ /=}" --folded --pprof profile
	finish
	assert_equal "$(stat -c %a profile)" 600
	go tool pprof -top -lines -nodefraction=0 -unit=B profile >top
	assert_contains "$(cat top)" "100% of $(awk '{ sum += $NF } END { print sum }' out)B total"
	grep -Eq "lose_realloc .*every_call.cc:$line" top
}

test_findings_advise_blame_only_for_a_live_process() {
	start "$targets/forgotten_cache"
	expect 0 "\`rootscan blame $pid --size 200\`" "$rootscan" heap --private "$pid"
	"$rootscan" record --private "$pid" -o core >out
	finish
	expect 0 "To do" "$rootscan" heap core
	assert_equal "$(grep -c blame out)" 0
	expect 2 "blame watches a running process" "$rootscan" blame core
}

test_ctrl_c_ends_the_watch_and_old_leaks_are_not_called_none() {
	local client status=0

	need_probes
	start "$targets/every_call" once
	env --default-signal=INT "$rootscan" blame --private "$pid" --for 1h >out &
	client=$!
	until find /proc/$client/fd -lname '*signalfd*' | grep -q .; do sleep 0.01; done
	kill -INT $client
	wait $client || status=$?
	finish
	assert_equal $status 1
	assert_contains "$(cat out)" "No allocation was sampled"
	assert_contains "$(cat out)" "may have allocated all the same"
	assert_contains "$(cat out)" "older than this watch"
	assert_contains "$(tail -1 out)" "none of them at a known line"
}

test_suppressed_leaks_do_not_fail() {
	need_probes
	start "$targets/every_call"
	echo 'leak size=1-100000' >all.supp
	blame 0 "No leaks but suppressed ones" --suppressions all.supp --size 1M
	finish
}

test_unusual_flow_is_unaffected() {
	need_probes
	echo "lose:$(line_of unusual_flow.cc 'the leak')" >wanted
	start "$targets/unusual_flow"
	blame_until_seen leaks --json
	finish
}

kept_by_python() {
	sites '(.owner | endswith("KEPT[]"))' place
}

test_python_gets_its_lines() {
	need_probes
	grep -no '# by .*' "$sources/python/allocating.py" | sed -E 's/(.*):# by (.*)/\2:\1/' >wanted
	start "${PYTHON:-/usr/bin/python3}" "$sources/python/allocating.py"
	exit_status=0 blame_until_seen kept_by_python --json
	finish
}

test_a_leak_in_a_module_of_redis_under_load() {
	local load

	need_probes
	command -v redis-server >/dev/null || skip "needs redis-server"
	redis-server --port 0 --unixsocket socket --save "" --loadmodule "$targets/leaky_module.so" >log &
	pid=$!
	trap 'kill $pid ${load:-}' EXIT
	until redis-cli -s socket ping >out 2>&1; do kill -0 $pid && sleep 0.01; done
	redis-benchmark -s socket -c 4 -n 100000000 -r 1000 greet __rand_int__ >load.log 2>&1 &
	load=$!
	until [[ $(redis-cli -s socket info commandstats) == *greet* ]]; do kill -0 $load; done
	echo "greet:$(line_of redis/leaky_module.c 'the leak')" >wanted
	blame_until_seen leaks --json
	assert_equal "$(redis-cli -s socket greet you)" "hello you"
}

# The process does not exist, so any other complaint has come before the capture.
test_bad_arguments_fail_before_the_watch() {
	local size

	for size in 56 1K-4K "1,016 bytes" "24 B to 1.5 KiB"; do
		expect 3 $nobody "$rootscan" blame --private $nobody --size "$size"
	done
	for size in 0 64-32 - 5- 1,5 many; do
		expect 2 "--size cannot be" "$rootscan" blame $nobody --size "$size"
	done
	expect 2 "--budget cannot be" "$rootscan" blame $nobody --budget 101%
	expect 2 "--budget cannot be" "$rootscan" blame $nobody --budget 0
	expect 2 "--for cannot be" "$rootscan" blame $nobody --for 10
	expect 2 "--top shortens the text" "$rootscan" blame $nobody --top 1 --json
	expect 2 "both write to standard output" "$rootscan" blame $nobody --pprof - --folded
	echo 'leak size=24' >known
	expect 2 "would overwrite the suppressions" "$rootscan" blame $nobody --suppressions known --pprof known
}

[[ $full ]] || unset -f test_a_leak_in_a_module_of_redis_under_load \
	test_a_static_stripped_program_gets_places_for_addr2line
run_cases
