#!/bin/bash
# The managed heaps of running .NET processes. ROOTSCAN_TEST_FULL makes 200 captures of the busy one.
source tests/dotnet/launch.sh

# Usage: audit ARGUMENT...  Leaves the report in `out`.
audit() {
	expect 0 '"complete":true' "$rootscan" heap --json --top all "$@"
	assert_equal "$(field summary .leaked_blocks)" "${runtime_leaks:-0}"
}

# Usage: field TYPE FILTER  Of the first such record.
field() {
	jq -rs "map(select(.type == \"$1\"))[0] | $2" out
}

# Usage: check_hunt WAY OWNER TYPE TEXT...  Hoards.cs keeps 20,000 of them.
check_hunt() {
	local text

	launch Hoards "$1"
	audit "$pid"
	finish
	assert_equal "$(field finding '[.kind, .owner, .block_type, .count] | join(" ")')" "retained $2 $3 20000"
	for text in "${@:4}"; do assert_contains "$(field finding 'join(" ")')" "$text"; done
}

test_an_event() { check_hunt event Hoards.Changed EventHandler 'Hoards.Changed[].Target.Body' '(-=)'; }
test_a_concurrent_dictionary() { check_hunt concurrent Hoards.Sessions Item 'Hoards.Sessions[].Body' user-; }
test_a_concurrent_queue() { check_hunt queue Hoards.Backlog Item consumers; }
test_a_sorted_dictionary() { check_hunt sorted Hoards.Ranking Item 'Hoards.Ranking[].value.Body'; }
test_an_immutable_dictionary() { check_hunt immutable Hoards.Catalogue Item 'Hoards.Catalogue[].value.Body'; }
test_a_channel_with_one_reader() { check_hunt channel Hoards.Inbox._items Item consumers; }
test_delegates_that_are_no_event() { check_hunt callback Hoards.Callbacks EventHandler 'find what adds'; }
test_a_static_field_of_a_generic_class() { check_hunt generic 'Box<Item>.All' Item 'a static field'; }
test_a_thread_static_field() { check_hunt thread Hoards.Scratch Item 'a thread-static field'; }
test_a_frame() { check_hunt frame 'Hoards.Main.<local>' Item 'of Hoards.Main'; }
test_handles() { check_hunt handle 'GCHandle(Normal)' Item GCHandle.Alloc; }
test_native_memory_of_safe_handles() { check_hunt native Hoards.Buffers Buffer 'Hoards.Buffers[].handle'; }
test_dependent_handles() { check_hunt dependent Hoards.Keys object '[].<dependent>.Body'; }
test_structs_in_arrays() { check_hunt struct Hoards.Store.Item2.Slots Item 'Slots[].Pair.Item2.Body'; }
test_async_calls() { check_hunt async Hoards.Pending TaskCompletionSource '.<awaiter>.request.Body' 'async Hoards.Serve'; }
test_an_assembly_that_cannot_unload() { check_hunt plugin 'Hoards.Plugin.<assembly>.m_slots' Item; }
test_a_service_that_many_ways_lead_to() { check_hunt service 'Hoards.Host..(Registry).Seen' Item 'find what adds'; }

test_a_blocked_finalizer() {
	launch Hoards finalizer
	audit "$pid"
	kill "$pid"
	assert_equal "$(field finding '[.owner, .block_type, .count >= 19999] | join(" ")')" "finalizer queue Doomed true"
}

test_tables_of_handles_are_the_collectors() {
	launch Hoards weak
	audit "$pid"
	finish
	assert_equal "$(jq 'select(.type == "usage" and .kind == "metadata").bytes > 1000000 * 8' out)" true
}

test_entries_that_are_zero_count() {
	launch Hoards zeroes
	audit "$pid"
	finish
	assert_equal "$(jq -r 'select(.type == "finding" and .kind == "retained").count' out | xargs)" "980000 980000 980000"
}

test_unused_capacity() {
	launch Hoards shrunk
	audit "$pid"
	finish
	assert_contains "$(field finding .advice)" "do not shrink Hoards.Shrunk"
}

test_only_references_keep_objects() {
	launch Hoards garbage
	audit "$pid"
	assert_equal "$(field finding .kind)" garbage
	assert_equal "$(jq -r 'select(.type == "path" and (.name == "Item" or .name == "Buffer")).trail[:7]' out | sort -u)" garbage
	# Each Buffer has 4,000 bytes from malloc.
	assert_equal "$(jq 'select(.type == "usage" and .kind == "garbage").bytes > 20000 * 5000' out)" true
	expect 0 '"leaked_blocks":0,' "$rootscan" leaks --json "$pid"
	finish
}

# Usage: check_graph SEED [VARIABLE=VALUE]...
check_graph() {
	launch "${@:2}" Graph seeded "$1"
	audit "$pid"
	finish
	diff <(grep -v ^total facts | sort) <(jq -r 'select(.type == "block_type")
		| if .name == "Node" then "live Node \(.blocks)" else select(.name | startswith("Gate<")) | "retained \(.name) \(.retained_bytes)" end' out | sort)
}

test_seeded_graphs() {
	local seed

	for seed in 1 2 3; do
		check_graph "$seed"
		check_live_bytes
	done
}

# The collector counts no frozen object, and malloc's blocks have names by their sizes or by C++.
check_live_bytes() {
	local ours theirs

	ours=$(jq -s 'map(select(.type == "owner" and (.name | test("^(frozen objects|garbage|leaked)$") | not)).id) as $live
		| map(select(.type == "path" and (.owner | IN($live[])) and (.name | test(" block |^text|::|with a tail|^std|^_IO") | not)).bytes) | add' out)
	theirs=$(awk '$1 == "total" { print $3 }' facts)
	echo "live bytes: $ours, and $theirs by GC.GetTotalMemory"
	((ours * 100 > theirs * 98 && ours * 100 < theirs * 102))
}

test_the_server_collector() { check_graph 4 DOTNET_gcServer=1; }
# The runtime loses the name of the library that it has loaded.
test_the_collector_with_segments() { runtime_leaks=1 check_graph 5 DOTNET_GCName=libclrgc.so; }

# Usage: check_busy CAPTURES [VARIABLE=VALUE]...  A thread may have one more account in its hands.
check_busy() {
	local i complete=0

	launch "${@:2}" Graph busy
	for ((i = 0; i < $1; i++)); do
		"$rootscan" heap --json --top all --max-pause 20s "$pid" >out || assert_equal $? 4
		if [[ $(field summary .complete) == true ]]; then
			assert_equal "$(jq 'select(.type == "path" and .name == "Account" and .trail == "Graph.Ledger[]").blocks' out)" 30000
			assert_equal "$(field summary .leaked_blocks)" 0
			complete=$((complete + 1))
		else
			assert_contains "$(cat out)" '"code":"runtime-unread"'
		fi
	done
	finish
	echo "$complete of $1 captures were complete"
	# All but one in twenty, rounded up.
	((complete >= $1 - ($1 + 19) / 20))
}

captures=${ROOTSCAN_TEST_FULL:+100}
test_a_busy_service() { check_busy "${captures:-6}"; }
test_a_busy_server() { check_busy "${captures:-6}" DOTNET_gcServer=1; }

# Usage: address_of TYPE
address_of() {
	"$rootscan" why --json --type "$1" "$pid" | jq -rs 'map(select(.type == "step"))[-1].address'
}

test_why_and_show() {
	local item

	launch Hoards concurrent
	item=$(address_of Item)
	expect 0 'That is Hoards.Sessions["user-' "$rootscan" why "$pid" "$item"
	expect 0 'That is Hoards.Sessions[...]' "$rootscan" why --no-contents "$pid" "$item"
	expect 0 Sample "$rootscan" show --json "$pid" "$(address_of Sample)"
	assert_equal "$(jq -r 'select(.type == "member") | "\(.name)=\(.value // "")\(.text // "")"' out | LC_ALL=C sort | xargs -d '\n')" \
		"Inner.Item1='x' Inner.Item2=-7 Large=18446744073709551615 Name=café 😀 Nothing=null Open=true Ratio=0.1 Small=-3"
	finish
}

test_files_give_the_same_finding() {
	local file

	launch Hoards event
	audit "$pid"
	field finding '.owner, .count, .advice' >live
	expect 0 Wrote "$rootscan" record "$pid" -o old.core
	createdump --full full.core
	createdump --withheap part.core
	echo >&"${target[1]}"
	read -r <&"${target[0]}"
	expect 0 Wrote "$rootscan" record "$pid" -o new.core.zst
	finish
	for file in old.core full.core; do
		audit "$file"
		diff live <(field finding '.owner, .count, .advice')
	done
	expect 3 'createdump --full' "$rootscan" heap part.core
	expect 0 'Hoards.Changed grows' "$rootscan" diff old.core new.core.zst
	expect 0 Wrote "$rootscan" heap old.core --html page.html
	grep -q 'Hoards.Changed keeps' page.html
}

test_watch_names_what_grows() {
	local watcher

	launch Hoards generic
	"$rootscan" watch "$pid" --every 300ms --count 4 --audit always >watched &
	watcher=$!
	while kill -0 "$watcher" 2>/dev/null && ((${fills:=0} < 12)); do
		echo >&"${target[1]}"
		read -r <&"${target[0]}"
		fills=$((fills + 1))
		sleep 0.3
	done
	wait "$watcher" || assert_equal $? 1
	finish
	assert_contains "$(cat watched)" 'Box<Item>.All grows'
}

# Usage: spoil FILE TEXT REPLACEMENT  Everywhere.
spoil() {
	local offset

	grep -aboF "$2" "$1" >places
	while IFS=: read -r offset _; do overwrite "$1" "$offset" "$3"; done <places
}

test_another_release_is_incomplete() {
	launch Hoards event
	createdump --full other.core
	finish
	spoil other.core '"RuntimeTypeSystem":1' '"RuntimeTypeSystem":2'
	expect 4 'the runtime is not .NET 10' "$rootscan" heap other.core
	assert_contains "$(cat out)" "the heap of .NET"
}

run_cases
