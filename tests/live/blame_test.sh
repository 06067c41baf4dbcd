#!/bin/bash
# `rootscan blame` from end to end (docs/guides/blame.md).
source tests/support/recordings.sh

sources=$checkout/tests/targets
nobody=2147483647
preloads=("" libjemalloc.so.2 libtcmalloc_minimal.so.4 libmimalloc.so.2)

# These targets never sleep for long.
await_sleep() { :; }

# It asks the kernel and not rootscan, whose own mistake must not skip a test.
need_probes() {
	local capabilities

	capabilities=0x$(awk '$1 == "CapEff:" { print $2 }' /proc/self/status)
	[[ -e /sys/bus/event_source/devices/uprobe/type ]] || skip "the kernel has no uprobes"
	((capabilities >> 21 & 1)) || skip "uprobes need CAP_SYS_ADMIN"
	grep -q '^ *0 *0 *4294967295$' /proc/self/uid_map || skip "uprobes need root on the host"
}

# Usage: blame STATUS PART_OF_OUTPUT OPTION...
blame() {
	expect "$1" "$2" "$rootscan" blame --private "$pid" --for 400ms --budget 50% "${@:3}"
}

# Usage: line_of FILE TEXT
line_of() {
	grep -n -- "$2" "$sources/$1" | cut -d: -f1
}

# Usage: blamed CONDITION  The function and line of each such site in the file `out`.
blamed() {
	jq -r "select(.type == \"site\" and $1) | .stack[.blamed] | \"\(.function):\(.line)\"" out |
		sort -u
}

assert_sites_are_told_apart() {
	local intact

	blame 1 '"complete":true' --json
	assert_equal "$(blamed '.state == "leaked"')" "reject_request:$(line_of sites.c 'the leak')"
	assert_equal "$(blamed '(.owner | startswith("sessions"))')" \
		"remember_session:$(line_of sites.c 'the cache')"
	echo intact >&"${target[1]}"
	read -r intact <&"${target[0]}"
	assert_equal "$intact" 1
	finish
}

test_lines_that_share_addresses_under_each_allocator() {
	local preload

	need_probes
	for preload in "${preloads[@]}"; do
		start env LD_PRELOAD="$preload" "$targets/sites"
		assert_sites_are_told_apart
	done
	start "$targets/sites_musl"
	assert_sites_are_told_apart
}

# Prints "FUNCTION:LINE SIZE" for each way to allocate.
every_call() {
	grep -n '^OWN_FRAME void lose_.*}$' "$sources/every_call.cc" |
		sed -E 's/^([0-9]+):.* (lose_\w+).*, ([0-9]+)\); }$/\2:\1 \3/' | sort
}

test_every_call_under_each_allocator() {
	local preload

	need_probes
	for preload in "${preloads[@]}"; do
		start env LD_PRELOAD="$preload" "$targets/every_call"
		blame 1 '"complete":true' --json
		finish
		diff <(every_call) <(jq -r 'select(.type == "site" and .state == "leaked") |
			"\(.stack[.blamed] | "\(.function):\(.line)") \(.least_size)"' out | sort -u)
	done
}

test_a_static_stripped_program_gets_places_for_addr2line() {
	local offset size

	need_probes
	start "$targets/every_call_stripped"
	blame 1 '"complete":true' --json
	diff <(every_call) <(jq -r 'select(.type == "site" and .state == "leaked") |
		"\(.least_size) \([.stack[].module_offset] | join(" "))"' out | while read -r size offset; do
		# shellcheck disable=SC2086 # one word for each caller
		addr2line -sfe "$targets/every_call_static" $offset | paste - - |
			sed -nE "s/^(lose_\w+)\t[^:]*(:[0-9]+).*/\1\2 $size/p" | grep -v ^lose_all
	done | sort -u)
	blame 1 "leaked, allocated at every_call_stripped+0x"
	assert_contains "$(cat out)" addr2line
	finish
}

test_the_first_screen_has_both_lines() {
	need_probes
	start "$targets/sites"
	blame 1 "at a cost of" --pprof profile
	finish
	assert_contains "$(head -30 out)" \
		"leaked, allocated at reject_request (sites.c:$(line_of sites.c 'the leak'))"
	assert_contains "$(head -30 out)" \
		"kept by sessions, allocated at remember_session (sites.c:$(line_of sites.c 'the cache'))"
	assert_equal "$(stat -c %a profile)" 600
}

test_profiles_have_the_stacks_and_their_lines() {
	local line total

	need_probes
	command -v go >/dev/null || skip "needs Go"
	line=$(line_of every_call.cc 'void lose_calloc')
	start "$targets/every_call"
	blame 1 "" --folded --pprof profile
	finish
	grep -Eq "^leaked;.*;lose_all \(every_call.cc:[0-9]+\);lose_calloc \(every_call.cc:$line\) [0-9]+$" out
	total=$(awk '{ sum += $NF } END { print sum }' out)
	go tool pprof -top -lines -nodefraction=0 -unit=B profile >top
	assert_contains "$(cat top)" "100% of ${total}B total"
	grep -Eq "lose_calloc .*every_call.cc:$line" top
}

test_the_command_that_leaks_gives_finds_that_leak() {
	local preload command

	need_probes
	for preload in "" libjemalloc.so.2; do
		start env LD_PRELOAD="$preload" "$targets/every_call"
		expect 1 "rootscan blame $pid --size" "$rootscan" leaks --private "$pid"
		read -ra command < <(grep -o -- '--size .*' out)
		blame 1 summary --json "${command[@]}"
		finish
		assert_equal "$(blamed true)" "lose_realloc:$(line_of every_call.cc 'void lose_realloc')"
	done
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

test_old_leaks_are_not_called_none() {
	need_probes
	start "$targets/every_call" once
	blame 1 "older than this watch" --for 50ms
	assert_contains "$(cat out)" "not seen to allocate"
	assert_contains "$(tail -1 out)" "none of them at a known line"
	echo 'leak size=1-100000' >all.supp
	blame 0 "No leaks but suppressed ones" --for 50ms --suppressions all.supp
	finish
}

test_unusual_flow_is_unaffected() {
	need_probes
	start "$targets/unusual_flow"
	blame 1 summary --json --for 1s
	finish
	assert_equal "$(blamed '.state == "leaked"')" "lose:$(line_of unusual_flow.cc 'the leak')"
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
	blame 1 summary --json --for 1s
	assert_equal "$(blamed '.state == "leaked"')" "greet:$(line_of redis/leaky_module.c 'the leak')"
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

run_cases
