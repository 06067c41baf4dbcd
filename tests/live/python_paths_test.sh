#!/bin/bash
# Python's objects have the owners and paths that a programmer gives them (docs/guides/python.md).
source tests/support/recordings.sh

python=${PYTHON:-/usr/bin/python3}
scripts=$checkout/tests/targets/python

# Usage: of TYPE FILTER  Of the records in the file `out`.
of() {
	sed -n "/^{\"type\":\"$1\"/p" out | jq -r "$2"
}

own_paths() {
	of path '[.trail, .own_blocks, .retained_bytes] | @tsv' | grep -E '^(cache|__main__)'
}

address_of() {
	grep -F " $1" facts | awk '$1 == "object" { print $2; exit }'
}

test_each_hoard_is_a_finding_with_its_variable_count_class_and_advice() {
	start "$python" "$scripts/hoards.py" 1200
	expect 0 '"complete":true' "$rootscan" heap --private "$pid" --json --top 100
	"$rootscan" heap --private "$pid" --no-contents --top 20 --html page.html >plain
	finish
	assert_contains "$(cat page.html)" cache.ORDER_CACHE
	assert_equal "$(cat plain page.html | grep -c 'customer-\|order-[0-9]\|article-\|key-[0*]')" 0
	diff <(awk '$1 == "hoard" { print $2, $3, $4 }' facts | sort) \
		<(of finding 'select(.kind == "retained") |
			"\(.owner) \(.count) \(.block_type | sub("^__main__."; ""))"' | sort)
	of finding '"\(.owner): \(.advice)"' >advice
	while read -r _ path _ _ word; do
		assert_contains "$(grep -F "$path: " advice)" "$word"
	done < <(grep ^hoard facts)
	evidence=$(of finding 'select(.owner == "cache.ORDER_CACHE").evidence')
	assert_contains "$evidence" 'cache.ORDER_CACHE[].lines[] (3,600 x dict)'
	assert_equal "$(grep '^Text in it' <<<"$evidence" | grep -o '"[a-z0-9]*' | sort -u | xargs -d '\n')" \
		'" "article "customer "order'
	assert_contains "$(of finding .evidence)" "One of them is __main__.BY_USER['key-***']["
	assert_contains "$(of finding .evidence)" '__main__.WAITING reaches them too'
	assert_equal "$(of note .code)" ""
	assert_equal "$(grep -c 'part of __main__' out)" 0
	assert_equal "$(grep '"trail":"__main__.CHAIN' out |
		jq 'select(.name == "__main__.Slotted").own_blocks')" 1200
}

test_why_and_show_give_keys_indexes_and_values_unless_told_not_to() {
	start "$python" "$scripts/hoards.py" 100
	expect 0 "" "$rootscan" record --private "$pid" -o recording
	"$rootscan" heap --private "$pid" --json --top 100 >out
	live=$(own_paths)
	assert_contains "$live" "cache.ORDER_CACHE[].lines[]"
	finish
	"$rootscan" heap recording --json --top 100 --no-contents >out
	assert_equal "$(own_paths)" "$live"
	while read -r _ address expression; do
		"$rootscan" why recording "$address" --json >out
		assert_equal "$(of step '.path // empty')" "$expression"
		assert_equal "$(of step .address | tail -1)" "$address"
	done < <(grep ^object facts)

	line=$(address_of "cache.ORDER_CACHE['order-8'].lines[2]")
	expect 0 'That is cache.ORDER_CACHE[...].lines[2]' "$rootscan" why recording "$line" \
		--no-contents
	assert_equal "$(grep -c 'order-8\|part of' out)" 0
	expect 0 "Owner: cache.ORDER_CACHE['order-8'].lines[2]" "$rootscan" show recording "$line"
	assert_contains "$(tr -s ' ' <out)" "['sku'] \"article-8\" : str"
	expect 0 'Owner: cache.ORDER_CACHE[...].lines[2]' "$rootscan" show recording "$line" \
		--no-contents
	assert_equal "$(grep -c 'order-8\|sku\|article' out)" 0
	expect 0 member "$rootscan" show recording "$(address_of __main__.VALUES)" --json
	assert_equal "$(of member '"\(.name)=\(.value // .text // .target_name)"' | paste -sd ' ')" \
		"none=None flag=True number=-70000 real=0.1 text=größe raw=<2 bytes: 00 ff> items=list"
}

test_retained_sizes_of_seeded_graphs_are_exact() {
	start "$python" "$scripts/graphs.py" 1 2 3
	expect 0 '"complete":true' "$rootscan" heap --private "$pid" --json --top all
	finish
	diff <(awk '$1 == "keeps" { print $2, $3 }' facts | sort) <(grep '"trail":"__main__.G' out | jq -rs '
		INDEX(.id) as $paths |
		def top: if .parent > 0 then $paths[.parent | tostring] | top else . end;
		[$paths[] | select(.name | test("^__main__.(Slotted|Plain)$")) |
			{ own_blocks, top: top } | select(.top | .shared | not)] |
		group_by(.top.name)[] | "\(.[0].top.name) \(map(.own_blocks) | add)"' | sort)
	diff <(awk '$1 == "chain" { print $2, $3, $4 }' facts) \
		<(of owner 'select(.name | test("CHAIN\\d")) |
			"\(.name) \(.retained_blocks) \(.retained_bytes)"' | sort)
}

test_paths_run_through_native_memory_and_back() {
	cc -shared -o libextension.so -x c - <<<'void *registry;'
	start "$python" "$scripts/extension.py" "$PWD/libextension.so"
	expect 0 "registry is a global variable of libextension.so" "$rootscan" heap --private "$pid"
	assert_contains "$(cat out)" "MiB, in 1,500 x __main__.Entry"
	expect 0 "That is __main__.HANDLE.(+0x" "$rootscan" why --private "$pid" --type Callback
	assert_contains "$(cat out)" ")->(+0x18)['done']"
	finish
}

test_diff_names_the_path_that_grew() {
	start "$python" -c 'import sys
class Registry:
    seen = {}
for _ in "ab":
    Registry.seen.update((str(len(Registry.seen)), [0] * 50) for _ in range(3000))
    print("ready", flush=True)
    sys.stdin.readline()'
	expect 0 "" "$rootscan" record --private "$pid" -o before
	echo >&"${target[1]}"
	read -r _ <&"${target[0]}"
	"$rootscan" diff --private before "$pid" >out || true
	finish
	assert_contains "$(head -8 out)" __main__.Registry.seen
	assert_contains "$(head -8 out)" "What piles up: list"
}

test_imports_are_no_findings() {
	start "$python" -c 'import argparse, ssl, sys; print("ready", flush=True); sys.stdin.read()'
	expect 0 '"complete":true' "$rootscan" heap --private "$pid" --json
	finish
	assert_equal "$(of finding 'select(.kind == "retained").message')" ""
}

run_cases
