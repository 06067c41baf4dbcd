#!/bin/bash
# `rootscan replay`, and with it the recordings in this folder. None of this may trace.
source tests/support/recordings.sh

kept=$checkout/tests/recordings

replay() {
	refusing ptrace EPERM "" "$rootscan" replay "$@"
}

# Usage: assert_results STATUS "FILE=RESULT..." ARGUMENT...
assert_results() {
	expect "$1" '"type":"summary"' replay --json set "${@:3}"
	assert_equal "$(jq -r 'select(.file) | .file + "=" + .result' out | xargs)" "$2"
}

# Makes set/a and set/b, with their results.
make_set() {
	mkdir set
	zstd -qd "$kept/version-1.core.zst" -o set/a
	zstd -qd "$kept/call-chain.core.zst" -o set/b
	cp "$kept/version-1.core.zst.results" set/a.results
	cp "$kept/call-chain.core.zst.results" set/b.results
}

# Usage: edit_results FILTER
edit_results() {
	jq -c "$1" "$kept/version-1.core.zst.results" >set/a.results
}

test_kept_recordings_give_their_stored_results() {
	local all=("$kept"/*.core.zst)

	expect 0 "${#all[@]} recordings: ${#all[@]} same." replay "$kept"
	expect 3 "not permitted to trace" refusing ptrace EPERM "" "$rootscan" roots --private $$
}

test_a_changed_answer_is_different() {
	make_set
	edit_results 'if .leaked_blocks then .leaked_blocks = 99 else . end'
	assert_results 1 "a=different b=same"
	expect 1 "leaked_blocks was 99, and is 6" replay set
	edit_results 'if .registers then .registers.rbx = "0x1234" else . end'
	expect 1 'threads, line 2 of the results: rbx was "0x1234"' replay set
	edit_results 'select(.type != "block")'
	assert_results 1 "a=different b=same"
	edit_results 'if .type == "root" then ., . else . end'
	assert_results 1 "a=different b=same"
	assert_results 0 "a=stored" 1 --update
	assert_results 0 "a=same b=same"
}

test_other_releases_and_machines_are_the_same() {
	make_set
	edit_results 'del(.unsplit_bytes, .registers.rax?) | if .kernel then .kernel = "neon" else . end |
		., { type: "unheard-of" }'
	sed -i 's/$/\r\n/' set/a.results
	sed -i '/"name":"leaks"/,$ d' set/b.results
	assert_results 0 "a=same b=same"
}

test_missing_data_is_its_own_result() {
	make_set
	truncate -s -16K set/a
	assert_results 4 "a=missing b=same"
	"$rootscan" record "$kept/version-1.core.zst" --only roots -o set/a >log
	edit_results 'del(.content_hash)'
	expect 4 "leaks: the heap was not captured" replay set
}

test_new_recordings_are_stored_privately() {
	make_set
	rm set/a.results
	assert_results 4 "a=new b=same"
	assert_results 0 "a=stored b=stored" --update
	assert_equal "$(stat -c %a set/a.results)" 600
	assert_results 0 "a=same b=same"
}

test_duplicates_and_selections() {
	local hash jobs

	make_set
	zstd -q set/a -o set/c.zst
	cp set/b set/d
	echo "not one" >set/README
	for jobs in 1 3 64; do
		assert_results 0 "a=same b=same c.zst=duplicate d=duplicate" --jobs $jobs
	done
	hash=$(jq -r 'select(.file == "b").content_hash' out)
	assert_results 0 "a=same b=same d=duplicate" " 1 - 2, 4"
	assert_results 0 "b=same d=duplicate" "${hash^^}"
	assert_results 4 "b=same c.zst=new" 2-3
	expect 3 "no recording has the hash" replay set 0123456789abcdef
	expect 2 "give 1 to 4" replay set 1-5
	for selection in 0 2-1 "1," x ""; do
		expect 2 "selects nothing" replay set "$selection"
	done
}

test_failures_name_their_cause() {
	make_set
	echo junk >set/c.core
	cp set/a.results set/gone.results
	sed -i 3,5000d set/a.results
	assert_results 3 "a=failed b=same c.core=failed gone=failed"
	assert_contains "$(cat out)" "results are broken at line 2"
	assert_contains "$(cat out)" "neither a recording nor a core"
	mkdir empty
	expect 3 "holds no recording" replay empty
	expect 3 "cannot list" replay none
	expect 3 "cannot reach" replay set --socket none
}

run_cases
