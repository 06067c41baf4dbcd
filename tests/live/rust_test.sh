#!/bin/bash
# The names of a Rust program's blocks, and its findings (docs/internals/types.md).
source tests/support/recordings.sh

# Usage: record TARGET ARGUMENT...  Leaves the file `core`.
record() {
	[[ -x $targets/$1 ]] || skip "needs rustc 1.63 or later"
	start "$targets/$1" "${@:2}"
	"$rootscan" record --private "$pid" -o core >out
	finish
}

# The tree below the program's own statics.
rows() {
	"$rootscan" heap core --json --top 1000 |
		jq -r 'select(.type == "path" and .blocks > 0) |
			"\(.trail): \(.blocks) x \(.name)\(if .shared then " (shared)" else "" end)"' |
		sed -n 's/^rust_containers:://p' | LC_ALL=C sort
}

# An old rustc wraps each future, and how many nodes a tree has is the library's business.
assert_all_named() {
	{
		cat <<-'END'
			CALLBACK.captured: 1 x InClosure
			CALLBACK: 1 x closure in fill_pointers
			DEQUE: 1 x VecDeque<Box<InDeque>>
			DEQUE[]: 12 x InDeque
			EVENTS: 1 x Vec<Event>
			EVENTS[].text: 100 x String
			FAMILY.children: 1 x Vec<Arc<Child>>
			FAMILY.children[]: 5 x Arc<Child>
			FAMILY: 1 x Arc<Parent>
			HEAP: 1 x BinaryHeap<u32>
			HIDDEN: 1 x Vec<u16>
			KEEPER: 1 x Vec<Box<Stale>>
			KEEPER[]: 29 x Stale
			LEAKED: 1 x InLeak
			LIST: 20 x LinkedList<InList> node
			LOCAL.cell: 1 x InCell
			LOCAL.shared: 1 x Rc<RefCell<Vec<InRefCell>>>
			LOCAL.shared: 1 x Vec<InRefCell>
			LOCKED_SHAPE.inside: 1 x InLocked
			LOCKED_SHAPE: 1 x Arc<Mutex<Aligned>>
			NICHED: 1 x Vec<Niched>
			NICHED[].Full: 1 x Vec<InNiche>
			OLD_DEQUE: 1 x VecDeque<Box<Stale>>
			OLD_DEQUE[]: 1 x Stale
			OLD_MAP: 1 x HashMap<u32, Box<Stale>>
			OLD_MAP[]: 1 x Stale
			OLD_TREE: BTreeMap<u32, Box<Stale>> node
			OLD_TREE[]: 1 x Stale
			OLD_VEC: 1 x Vec<Box<Stale>>
			OLD_VEC[]: 1 x Stale
			ORPHAN: 1 x Arc<Event>
			PATH: 1 x PathBuf
			RESULT: 1 x InOk
			SESSIONS: 1 x HashMap<u64, Session>
			SESSIONS[].payload: 1000 x Vec<u8>
			SESSIONS[].user: 1000 x String
			SHAPES: 1 x Vec<Box<dyn Shape>>
			SHAPES[].inside: 6 x InCircle
			SHAPES[]: 6 x Circle
			SHARED_SHAPE.inside: 1 x InArcDyn
			SHARED_SHAPE: 1 x Arc<Square>
			SHARED_SLICE: 1 x Arc<[Box<InArcSlice>]>
			SHARED_SLICE[]: 4 x InArcSlice
			SHARED_TEXT: 1 x Arc<str>
			SLICE: 1 x Box<[Box<InSlice>]>
			SLICE[]: 7 x InSlice
			SORTED: BTreeSet<Box<str>> node
			SORTED[]: 40 x Box<str>
			STARTED.held: 1 x InFuture
			STARTED: 1 x async fn hand_over
			TAGGED: 1 x Vec<Tagged>
			TAGGED[].Left: 2 x InLeft
			TAGGED[].Right.boxed: 3 x InRight
			TASK.held: 1 x InFuture
			TASK: 1 x async fn wait_with
			TREE: BTreeMap<String, Box<InTree>> node
			TREE[].key: 500 x String
			TREE[]: 500 x InTree
			UNCERTAIN: 1 x InUncertain?
			WORDS: 1 x HashSet<String>
			WORDS[]: 30 x String
		END
		! grep -q late4LAZY "$1" || printf '%s\n' "late::LAZY: 1 x Vec<InLazy>" "late::ONCE: 1 x InOnce"
	} | LC_ALL=C sort >expected
	rows | sed -E 's/GenFuture<(.*)>/\1/; s/[0-9]+ x BTree/BTree/' | LC_ALL=C sort | diff expected -
}

test_each_container_is_named() {
	record rust_containers
	assert_all_named "$targets/rust_containers"
}

test_each_container_is_named_when_optimised() {
	record rust_containers_optimised
	assert_all_named "$targets/rust_containers_optimised"
}

test_symbols_alone_name_the_statics_and_no_type() {
	record rust_containers_release
	rows >all
	grep -q '^SESSIONS: ' all
	grep -q '^HIDDEN: ' all
	assert_equal "$(grep -Ev ' x (text|.* block \[.*\]|block with &.*)( \(shared\))?$' all)" ""
}

test_why_names_members_through_wrappers() {
	record rust_containers
	expect 0 "InCell" "$rootscan" why core --type InCell
	grep -Eq '^ +cell +->' out
	expect 0 "InTree" "$rootscan" why core --type InTree
	grep -Eq '^ +\[[0-9]+\] +-> .* InTree' out
	expect 0 "InArcSlice" "$rootscan" why core --type InArcSlice
	grep -Eq '^ +\[[0-3]\] +-> .* InArcSlice' out
}

test_a_hash_table_is_possible_and_named() {
	record rust_containers
	expect 0 '"complete":true' "$rootscan" leaks core --possible --json
	assert_equal "$(jq -r 'select(.block_type == "HashMap<u64, Session>").state' out)" possible
}

# Usage: first_finding BUG FORMAT  The format is a string of jq's.
first_finding() {
	record rust_hunts "$1"
	"$rootscan" heap core --json | jq -rs "map(select(.type == \"finding\"))[0] | \"$2\"" >finding
}

# Usage: assert_kept BUG OWNER TYPE
assert_kept() {
	first_finding "$1" '\(.kind) \(.owner) \(.count) \(.block_type)'
	assert_equal "$(cat finding)" "retained $2 5000 $3"
}

test_findings_count_entries() {
	assert_kept vec jobs Job
	assert_kept map by_id Job
	assert_kept tree by_time '[u8; 200]'
	assert_kept lines lines String
	assert_kept server server.done Job
}

test_a_channel_has_its_backlog() {
	record rust_hunts backlog
	grep -q 4mpmc "$targets/rust_hunts" || skip "channels are typed since Rust 1.67"
	expect 0 "in 5,000 x Job" "$rootscan" heap core
}

test_a_lost_cycle_is_guessed_without_a_live_one() {
	first_finding cycles '\(.kind) \(.block_type) \(.evidence)'
	assert_contains "$(cat finding)" "leak Rc<RefCell<Widget>>? "
	assert_contains "$(cat finding)" "parent"
	assert_contains "$(cat finding)" "children"
}

test_a_thread_local_has_its_type() {
	first_finding thread_local '\(.count) \(.block_type)'
	assert_equal "$(cat finding)" "5000 Job"
}

run_cases
