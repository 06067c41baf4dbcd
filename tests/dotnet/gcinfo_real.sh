#!/bin/bash
# rootscan gcinfo on a real runtime.
# shellcheck disable=SC2317 # run_cases calls the functions
source tests/support/cases.sh

build=$(realpath "${BUILD:?}")

# It ends with the case, which closes its input.
start() {
	mkfifo input
	env "$@" "$DOTNET/dotnet" "$build/dotnet/programs/Tables.dll" <input >output &
	pid=$!
	exec 3>input
	until grep -qx ready output; do
		kill -0 "$pid"
		sleep 0.05
	done
}

gcinfo() {
	"$build/rootscan" gcinfo --private "$@"
}

# Usage: query TARGET ADDRESS|NAME TYPE FILTER. The filter gets an array of those records.
query() {
	gcinfo "$1" "$2" --json | jq -rsc "map(select(.type == \"gc_$3\")) | $4"
}

test_a_reference_lives_across_a_call() {
	start
	assert_equal "$(query $pid Tables.Keep method 'map([.name, .code])')" '[["Tables.Keep","jit"]]'
	assert_equal "$(query $pid Tables.Keep event 'map([.event, .place])')" \
		'[["safe_point",null],["live","rbx"]]'
	local address
	address=$(printf '0x%x' $(($(query $pid Tables.Keep event '.[0] | "\(.start) + \(.offset)"'))))
	assert_contains "$(gcinfo $pid "$address")" "safe point; live:       rbx"
	assert_equal "$(query $pid "$(printf '0x%x' $((address - 1)))" method '.[0].point')" unsafe
	assert_contains "$(gcinfo $pid "$(printf '0x%x' $((address - 1)))")" "not in the table"
}

test_pins_and_loops_show() {
	start
	assert_equal "$(query $pid Pin slot 'map(select(.pinned and .interior)) | length')" 1
	assert_equal "$(query $pid Tables.Count event '[first.event, last.event]')" \
		'["range_begin","range_end"]'
}

test_each_instantiation_has_its_table() {
	start
	assert_equal "$(query $pid Tables.Use method 'map(.name) | sort | join(" ")')" \
		"Tables.Use<System.Int32> Tables.Use<System.IntPtr> Tables.Use<System.__Canon>"
	assert_equal "$(query $pid 'List<System.Guid>.Add' method 'map(.code)')" '["r2r"]'
	assert_contains "$(gcinfo $pid Tables.Use --top 1)" "2 more match"
}

# The first has run; the second is known only to its image.
test_precompiled_code_is_found_by_name_and_by_address() {
	start
	for name in System.IO.StreamReader.ReadToEnd System.Globalization.HebrewCalendar.AddMonths; do
		local start
		start=$(query $pid $name method '.[0].start')
		assert_equal "$(query $pid "$(printf '0x%x' $((start + 9)))" method \
			'map([.name, .code, .offset])')" "[[\"$name\",\"r2r\",9]]"
	done
}

test_without_precompiled_code_only_the_jit_has_tables() {
	start DOTNET_ReadyToRun=0
	assert_equal "$(query $pid StreamReader.ReadToEnd method 'map(.code)')" '["jit"]'
	assert_contains "$(failure_of gcinfo $pid HebrewCalendar.AddMonths)" "no compiled method"
}

test_a_recording_gives_the_same_tables() {
	start
	"$build/rootscan" record --private $pid -o tables.rec >/dev/null
	for name in 'Tables.*' 'HebrewCalendar.*' StreamReader.ReadToEnd; do
		gcinfo $pid "$name" --json --bytes | grep '"gc_' >live
		gcinfo tables.rec "$name" --json --bytes | grep '"gc_' | cmp - live
	done
}

test_what_has_no_table_is_explained() {
	start
	assert_contains "$(failure_of gcinfo $pid NeverCalled)" "may not have run yet"
	assert_contains "$(failure_of gcinfo $pid 0x1000)" "is not managed code"
}

run_cases
