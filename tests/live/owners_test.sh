#!/bin/bash
# Who owns what: local variables, passing pointers and stale words (docs/guides/heap.md).
source tests/support/recordings.sh

# Usage: audit COMMAND...  Leaves the target running.
audit() {
	start "$@"
	expect 0 '"complete":true' "$rootscan" heap --json --top all "$pid"
	mv out audit
}

fact() {
	awk -v name="$1" '$1 == name { print $2 }' facts
}

# Usage: assert_keeps NAME EXPECTED  For each such owner: its function, retained and shared blocks.
assert_keeps() {
	assert_equal "$1: $(jq -r --arg name "$1" 'select(.type == "owner" and .name == $name) |
		"\(.function // "-") \(.retained_blocks) \(.shared_blocks)"' audit | paste -sd ,)" "$1: $2"
}

# Usage: assert_locals COMPILER OPTION...
assert_locals() {
	command -v "$1" >/dev/null || skip "needs $1"
	"$@" -g -pthread "$checkout/tests/targets/locals.cc" -o locals
	audit ./locals
	assert_keeps server "main 600 0"
	assert_keeps pair "main 500 0"
	assert_keeps in_block "main 400 0"
	assert_keeps inlined "serve 300 0"
	assert_keeps parameter "wait 200 0"
	assert_keeps backlog "work 50 0,work 50 0,work 50 0"
	assert_equal "$(jq 'select(.type == "block_type" and .name == "Item").blocks' audit)" 2150
	expect 0 "server (local of main, thread $pid)" "$rootscan" heap "$pid"
	expect 0 "server (local of main, thread $pid)"$'\n  sessions ' "$rootscan" why "$pid" \
		"$(jq -rs 'map(select(.type == "holder" and .owner == "server"))[0].address' audit)"
	finish
}

test_locals_by_gcc() {
	assert_locals g++ -O0
	assert_locals g++ -O2
	assert_locals g++ -O2 -gdwarf-4
}

test_locals_by_clang() {
	assert_locals clang++ -O0
	assert_locals clang++ -O2
}

test_a_lambda_is_named_by_its_place() {
	printf '%s\n' '#include <cstdio>' '#include <vector>' 'int main() {' \
		'[] { std::vector<int> seen(9); puts("ready"); fflush(stdout); getchar(); }();' '}' >lambda.cc
	g++ -g lambda.cc -o lambda
	audit ./lambda
	assert_keeps seen "the closure at lambda.cc:4 1 0"
	finish
}

test_locals_by_rustc() {
	command -v rustc >/dev/null || skip "needs rustc"
	for level in 0 3; do
		rustc -g -C opt-level=$level "$checkout/tests/targets/locals.rs"
		audit ./locals
		assert_keeps server "main 1001 0"
		finish
	done
}

test_without_dwarf_the_function_is_named() {
	g++ -O2 -pthread "$checkout/tests/targets/locals.cc" -o locals
	audit ./locals
	assert_keeps "a local of main" "main 1800 0"
	assert_keeps "a local of Server::wait" "Server::wait 200 0"
	assert_keeps "a local of work" "work 50 0,work 50 0,work 50 0"
	finish
}

test_a_recording_has_the_locals() {
	audit "$targets/cursors"
	"$rootscan" record "$pid" -o cursors.core >out
	finish
	expect 0 "local (local of main, thread $pid)" "$rootscan" heap cursors.core --top all
}

test_a_passing_pointer_takes_nothing() {
	local name

	audit "$targets/cursors"
	for name in tokenised nested club; do assert_keeps $name "- 1002 0"; done
	for name in doubly singly appended tree; do assert_keeps $name "- 1000 0"; done
	assert_keeps texts "- 1001 0"
	assert_keeps local "main 1002 0"
	for name in tokenised nested local; do
		assert_contains "$(cat audit)" "\"trail\":\"$name->table->entries\""
	done
	expect 0 "singly (global" "$rootscan" why "$pid" "$(fact single)"
	expect 0 "in_single (global in cursors): a cursor" "$rootscan" why "$pid" --referrers "$(fact single)"
	finish
}

test_two_indexes_share() {
	audit "$targets/cursors"
	# A list's first entry is its variable's alone.
	for pair in 'by_id|by_name 1000' 'by_hash|by_age 999' 'accounts|connections 999'; do
		assert_equal "$(jq -s --arg pair "${pair% *}" 'map(select(.type == "owner" and
			(.name | test($pair))).shared_blocks) | add' audit)" "${pair#* }"
	done
	finish
}

test_the_list_of_files_has_only_the_forgotten_ones() {
	audit "$targets/cursors"
	assert_keeps log_file "- 1 0"
	assert_keeps _IO_list_all "- 20 0"
	finish
}

test_a_stale_word_keeps_only_what_nothing_else_does() {
	audit "$targets/cursors"
	assert_keeps documents "- 2 0"
	assert_keeps littered "- 1 0"
	assert_keeps only_holder "- 2 0"
	expect 0 "documents (global" "$rootscan" why "$pid" "$(fact document)"
	expect 0 "at +0x10: a stale word" "$rootscan" why "$pid" --referrers "$(fact document)"
	expect 0 "only by a stale word" "$rootscan" why "$pid" "$(fact forsaken)"
	expect 0 '"leaked_blocks":0' "$rootscan" leaks --json "$pid"
	finish
}

run_cases
