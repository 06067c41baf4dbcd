#!/bin/bash
# Types and members are carried through C++'s standard library (docs/internals/types.md).
source tests/support/recordings.sh

containers=${CONTAINERS:-$targets/containers}

audit() {
	start "$@"
	expect 0 summary "$rootscan" heap --private "$pid" --json --top 200
	finish
}

# Usage: assert_blocks COUNT TYPE [TRAIL]  In the file `out`.
assert_blocks() {
	assert_equal "$(jq -s --arg name "$2" --arg trail "${3:-}" '[.[] | select(.type == "path" and
		.name == $name and ($trail == "" or .trail == $trail)).own_blocks] | add' out) $2" "$1 $2"
}

test_each_container_gives_its_entries_a_type_and_a_path() {
	audit "$containers"
	while read -r count type trail; do
		assert_blocks "$count" "$type" "holder->$trail"
	done <<-END
		10 InVector vector[]
		10 InDeque deque[]
		10 InList list[]
		10 InChain chain[]
		10 InMap map[].second
		10 InMultimap multimap[].second
		10 InSet set[]
		10 InTable table[].second
		10 InMultiset multiset[]
		1 InOptional optional
		1 InVariant variant
		1 InTuple tuple
		1 InArray array[]
		1 InAtomic atomic
		1 InShared shared
		1 InMadeShared made->item
		1 InSmallClosure small.plain
		1 InLargeClosure large.owned
		1 InDerived base->item
		1 InSecondBase second->item
		1 left::Twin left
		1 right::Twin right
	END
	assert_blocks 3 InTree
	assert_blocks 1 Holder
	assert_blocks 1 InThread
	assert_blocks 1 'closure in fill' 'holder->large'
	assert_blocks 10 'std::string text' 'holder->table[].first'
	assert_blocks 10 'std::map node<char, std::unique_ptr<InMap>>' 'holder->map'
	assert_blocks 1 'std::shared_ptr control block<InShared>' 'holder->shared'
	# Only a void * and a disengaged optional point to this one.
	assert_blocks null Inactive
	assert_blocks 1 '40-byte block [zeros]' 'holder->untyped'
}

test_a_lost_cycle_has_types_and_members() {
	audit "$containers"
	assert_blocks 10 'Cycle (make_shared)'
	assert_blocks 10 InCycle
	assert_contains "$(jq 'select(.type == "finding" and .kind == "leak").advice' out)" \
		Cycle::on_error
}

test_leaks_names_the_members_of_a_cycle() {
	start "$containers"
	expect 1 "through Cycle::on_error" "$rootscan" leaks --private "$pid"
	finish
}

test_a_struct_that_only_heads_its_block_says_so() {
	audit "$containers"
	assert_blocks 3 'Hook with a tail'
	assert_blocks null Hook
}

test_what_has_no_typed_pointer_is_guessed_or_described() {
	audit "$containers"
	assert_blocks 1 'Boxed?' 'holder->unknown'
	assert_blocks 1 'InBoxed?' 'holder->unknown->item'
	assert_blocks 1 'text with a header' 'holder->counted_text'
}

test_buffers_of_node_are_no_strings() {
	command -v node >/dev/null || skip "needs node"
	start node -e 'const kept = [];
		for (let i = 0; i < 300; i++)
			kept.push(Buffer.alloc(20000, "x"), new ArrayBuffer(30000));
		console.log("ready");
		process.stdin.on("end", () => kept.pop()).resume()'
	"$rootscan" heap --private "$pid" --json --top 200 >out
	finish
	assert_equal "$(jq -s '[.[] | select(.type == "block_type" and .bytes > 3e6).name |
		startswith("std::")] | unique' -c out)" '[false]'
}

run_cases
