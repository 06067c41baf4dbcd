#!/bin/bash
# Precise roots of running .NET processes. ROOTSCAN_TEST_FULL makes 1,000 captures of the busy one.
source tests/dotnet/launch.sh

# Usage: await_precise ARGUMENT...  The runtime's own threads wake now and then.
await_precise() {
	for _ in 1 2 3 4 5; do
		"$rootscan" roots --precise --json "$@" >out || fail "$(grep '"note"' out)"
		if grep -q '"conservative_threads":0' out; then break; fi
	done
}

check_parked() {
	launch "$@" Parked
	await_precise "$pid"
	assert_parked_facts facts out
	finish
}

test_the_summary_counts_both_stops() {
	launch Parked Variables
	await_precise "$pid"
	(($(jq 'select(.type == "summary").stops' out) >= 2))
	finish
}

test_tiered_code() { check_parked; }
test_optimised_code() { check_parked DOTNET_TieredCompilation=0; }
test_without_precompiled_code() { check_parked DOTNET_ReadyToRun=0 DOTNET_EnableWriteXorExecute=0; }
test_server_collector() { check_parked DOTNET_gcServer=1; }
test_collector_with_segments() { check_parked DOTNET_GCName=libclrgc.so; }

test_frames_have_the_names_of_methods() {
	launch Parked Filter
	expect 0 '"stops":1,' "$rootscan" threads --json "$pid"
	assert_contains "$(jq -j 'select(.type == "frame" and .function != "") | .function + " "' out)" \
		"Parked.Ponder Parked.Filter System.Runtime.EH.FindFirstPassHandler"
	assert_equal "$(jq 'select(.frames_cut_short)' out)" ""
	finish
}

test_each_kind_of_recording_has_the_same_roots() {
	local options

	launch Parked Catch Dispatch Compile Native
	await_precise "$pid"
	grep '"root"' out >live
	for options in "--only roots" "" --stream; do
		# shellcheck disable=SC2086
		expect 0 Wrote "$rootscan" record "$pid" -o parked.core $options
		expect 0 '"conservative_threads":0' "$rootscan" roots --precise --json parked.core
		diff live <(grep '"root"' out)
		expect 0 Parked.Order "$rootscan" threads parked.core
	done
	finish
	expect 0 Wrote "$rootscan" record parked.core -o small.core --only roots
	expect 0 '"complete":true' "$rootscan" roots --precise --json small.core
	diff live <(grep '"root"' out)
}

test_a_full_dump_of_createdump_is_read() {
	launch Parked Catch Dispatch Compile
	createdump --full parked.core
	finish
	"$rootscan" roots --precise --json parked.core >out
	assert_parked_facts facts out
}

test_threads_are_found_in_another_pid_namespace() {
	unshare --pid --fork --mount-proc true || skip "needs the right to make a PID namespace"
	printf '#!/bin/sh\nexec unshare --pid --fork --mount-proc --kill-child "%s" "$@"\n' "$dotnet" >inside
	chmod +x inside
	dotnet=$PWD/inside launch Parked
	await_precise "$(tr -d ' ' <"/proc/$pid/task/$pid/children")"
	assert_parked_facts facts out
	finish
}

test_a_pause_limit_that_is_too_short_harms_nothing() {
	launch Parked Spin
	expect 3 "raise --max-pause" "$rootscan" roots --precise "$pid" --max-pause 300us
	finish
}

# Usage: check_busy CAPTURES [VARIABLE=VALUE]... Busy [EXERCISE]...
# Every token has a root in its thread, and every root that is called exact leads to an object.
check_busy() {
	local wrong

	launch "${@:2}"
	for ((i = 0; i < $1; i++)); do
		expect 0 '"complete":true' "$rootscan" roots --precise --json --max-pause 5s "$pid"
		# These addresses have one length, and so compare as text.
		wrong=$(jq -rs --rawfile facts facts '
			map(select(.type == "root")) as $roots
			| ($facts | split("\n")[] | select(. != "") | split(" ") as [$_, $tid, $from, $to]
			   | select($roots | any(.tid == ($tid | tonumber) and .value >= $from and .value < $to) | not)),
			  ($roots[] | select(.object_type == "" and (.interior or .conservative | not)) | tojson)' out)
		[[ -z $wrong ]] || fail "capture $i: $wrong $(grep '"note"' out)"
		cat out >>all
	done
	jq -rs 'map(select(.type == "summary")) | "\(length) captures, "
		+ "\(map(select(.conservative_threads == 0)) | length) wholly precise; "
		+ "\(map(.conservative_roots) | add) of \(map(.roots) | add) roots conservative"' < <(grep '"summary"' all)
	# Or nothing would have been tested but the fall-back.
	grep -q '"conservative":false,"object_type":"System.Int64\[\]"' all
	finish
}

captures=${ROOTSCAN_TEST_FULL:+250}
test_busy_tiered() { check_busy "${captures:-15}" Busy; }
test_busy_optimised() { check_busy "${captures:-15}" DOTNET_TieredCompilation=0 Busy; }
test_busy_server() { check_busy "${captures:-10}" DOTNET_gcServer=1 Busy; }
test_busy_alone() { check_busy "${captures:-15}" DOTNET_TieredCompilation=0 Busy Spans; }

run_cases
