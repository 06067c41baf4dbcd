#!/bin/bash
# Precise roots from a recording of Parked.cs, which record.sh makes. This needs no .NET.
source tests/dotnet/facts.sh

recording=$checkout/tests/dotnet/parked.core.zst

test_the_roots_are_those_that_the_program_declared() {
	expect 0 '"runtime":"coreclr","conservative_roots":0,"conservative_threads":0' \
		"$rootscan" roots --precise --json "$recording"
	assert_parked_facts "$checkout/tests/dotnet/parked.facts" out
}

test_text_names_types_and_methods() {
	expect 0 "Outside the threads" "$rootscan" roots --precise "$recording"
	grep -Eq '^  0x[0-9a-f]+  register +r[a-z0-9]+ +Box<Spun> +Parked\.Spin$' out
	grep -Eq ' stack .* Box<Fixed>\? \(interior\) \(pinned\) +Parked\.Variables$' out
	grep -Eq ' handle .* Box<Pinned> \(pinned\)$' out
	grep -Eq ' dependent .* Box<Secondary> depends on 0x[0-9a-f]+$' out
	grep -Eq ' finalizer .* Mortal<Ready>$' out
	grep -Eq ' code .* System\.Reflection\.LoaderAllocator +Plugin\.Run$' out
}

# It was made with --only roots by a release that read neither of these.
test_an_earlier_recording_says_what_it_lacks() {
	expect 4 "record it anew" "$rootscan" roots --precise --json "$checkout/tests/dotnet/earlier.core.zst"
	assert_equal "$(jq -r 'select(.type == "note" and .incomplete).code' out | xargs)" \
		"collectible-unread finalizers-unread"
	grep -E '^(live|handle)' "$checkout/tests/dotnet/parked.facts" | grep -v LoaderAllocator >facts
	grep -Ev '"source":"(code|dependent)"' out >named
	assert_parked_facts facts named
}

test_a_root_names_its_frame() {
	expect 0 '"complete":true' "$rootscan" roots --precise --frames --json "$recording"
	assert_equal "$(jq -rs '
		(map(select(.object_type == "Box<Thrower>")) | first) as $root
		| .[] | select(.type == "frame" and .tid == $root.tid and .index == $root.frame).function' out)" \
		Parked.Raise
}

test_a_range_selects_roots() {
	local value

	expect 0 '"complete":true' "$rootscan" roots --precise --json "$recording"
	value=$(jq -r 'select(.object_type == "Box<Strong>").value' out)
	expect 0 '"roots":1,' "$rootscan" roots --precise --json "$recording" \
		--range "$value-$(printf %#x $((value + 1)))"
}

test_frames_have_the_names_of_methods() {
	expect 0 '"complete":true' "$rootscan" threads --json "$recording"
	assert_contains "$(jq -j 'select(.type == "frame" and .function != "") | .function + " "' out)" \
		"System.Threading.Thread.Sleep Parked.Park Made Parked.Dynamic"
	assert_contains "$(jq -r 'select(.function == "System.Threading.Thread.Sleep").module' out)" \
		/System.Private.CoreLib.dll
	assert_equal "$(jq 'select(.frames_cut_short)' out)" ""
}

test_threads_that_were_left_out_make_it_incomplete() {
	local tid

	tid=$("$rootscan" threads --json "$recording" | jq 'select(.name == "Spin").tid')
	expect 4 '"code":"thread-not-captured"' "$rootscan" roots --precise --json --thread "$tid" "$recording"
	grep -q 'Box<Spun>' out
}

test_wrong_usage_is_explained() {
	expect 2 "leave out --all" "$rootscan" roots --precise --all "$recording"
	start "$targets/one_leak"
	expect 2 "leave out --thread" "$rootscan" roots --precise --thread "$pid" "$pid"
	expect 3 "has no .NET runtime" "$rootscan" roots --precise "$pid"
	finish
}

run_cases
