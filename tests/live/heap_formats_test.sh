#!/bin/bash
# `rootscan heap` with --html, --pprof and --folded (docs/guides/heap.md).
source tests/support/recordings.sh

# Usage: record FILE TARGET ARGUMENT...
record() {
	start "$targets/$2" "${@:3}"
	"$rootscan" record --private "$pid" -o "$1" >out
	finish
}

# Of the JSON Lines in the file `out`.
total() {
	jq "select(.type == \"summary\").$1" out
}

folded_total() {
	awk '{ sum += $NF } END { print sum }' "$1"
}

# Usage: pprof_sum MEASURE UNIT PROFILE OPTION...
pprof_sum() {
	go tool pprof -top -nodefraction=0 -sample_index="$1" -unit="$2" "${@:4}" "$3" 2>pprof.log |
		sed -n 's/^Showing nodes accounting for \([0-9]*\).*/\1/p'
}

test_folded_stacks_add_up() {
	record shop.core debug/shop
	"$rootscan" heap shop.core --folded >stacks
	expect 0 summary "$rootscan" heap shop.core --json
	assert_equal "$(folded_total stacks)" "$(total bytes)"
	assert_equal "$(folded_total <(grep '^order_cache ' stacks | grep -v ';(shared with'))" \
		"$(jq 'select(.type == "owner" and .name == "order_cache").retained_bytes' out)"
	grep -Eq '^order_cache \(global in libshop.so\);[^;]*node[^;]*;[^;]*Order;address: [^;]* [0-9]+$' stacks
}

test_folded_names_keep_the_format() {
	record odd.core odd_names
	LC_ALL=C "$rootscan" heap odd.core --folded >stacks
	assert_contains "$(cat stacks)" 'storage of </title>\x3b\x0a\xff<b> (thread'
	assert_contains "$(cat stacks)" '/café \xe2\x80\x8b\x3b\x2012;'
	assert_equal "$(grep -Evc '^[^;]+(;[^;]+)+ [0-9]+$' stacks)" 0
	iconv -f UTF-8 -t UTF-8 stacks >valid
}

test_pprof_has_our_totals() {
	local target

	command -v go >/dev/null || skip "needs Go"
	for target in "odd_names crowd" debug/shop; do
		# shellcheck disable=SC2086
		record core $target
		expect 0 summary "$rootscan" heap core --json --top 1 --pprof profile
		gzip --test <profile
		assert_equal "$(pprof_sum bytes B profile)" "$(total bytes)"
		assert_equal "$(pprof_sum blocks minimum profile)" "$(total blocks)"
		assert_equal "$(cat pprof.log)" ""
	done
	assert_equal "$(pprof_sum bytes B profile -focus=^order_cache -ignore='shared with')" \
		"$(jq 'select(.type == "owner").retained_bytes' out)"
	assert_equal "$(pprof_sum blocks minimum profile -focus='^billing::Invoice$')" 1
	assert_contains "$(go tool pprof -traces profile)" 'std::unique_ptr<Order>'
	assert_equal "$(pprof_sum blocks minimum profile -focus='^amounts: ')" 20000
}

test_several_formats_at_once() {
	start "$targets/debug/shop"
	umask 027
	echo old >page
	chmod 644 page
	expect 0 "Wrote profile." "$rootscan" heap --private "$pid" --html page --pprof profile
	assert_contains "$(cat out)" "1. order_cache"
	assert_equal "$(stat -c %a page profile | xargs)" "600 600"
	"$rootscan" record --private "$pid" -o core >out
	finish
	"$rootscan" heap core --html page --pprof profile --folded >stacks
	grep -q ^order_cache stacks
	"$rootscan" heap core --html page2 --pprof profile2 --json --top 1 | jq -c . >out
	cmp page page2
	cmp profile profile2
	"$rootscan" heap core --html - | cmp page -
	"$rootscan" heap core --pprof /dev/stdout >profile3
	cmp profile profile3
}

# The process does not exist, so any other complaint has come before the capture.
test_bad_files_fail_before_the_capture() {
	local nobody=2147483647 option

	for option in --html --pprof; do
		expect 3 "cannot write none/file: No such file" "$rootscan" heap $nobody $option none/file
		expect 3 "Is a directory" "$rootscan" heap $nobody $option .
		expect 2 "both write to standard output" "$rootscan" heap $nobody $option - --json
		expect 2 "both write to standard output" "$rootscan" heap $nobody $option out --folded
	done
	expect 2 "both write to standard output" "$rootscan" heap $nobody --html - --pprof -
	expect 2 "both write to standard output" "$rootscan" heap $nobody --json --folded
	expect 2 "give each its own file" "$rootscan" heap $nobody --html same --pprof ./same
	assert_equal "$(echo *)" "err out"
}

test_a_failure_leaves_old_files() {
	record core debug/shop
	echo old >page
	expect 2 "would overwrite the target" "$rootscan" heap core --html ./core
	expect 3 "No space left" "$rootscan" heap core --html page --pprof /dev/full
	expect 3 "page" "$rootscan" heap page --html new
	assert_equal "$(cat page)" old
	[[ ! -e new ]]
}

test_incomplete_answers_say_so() {
	local status=0

	start "$targets/corrupt_heap" size
	"$rootscan" heap --private "$pid" --folded --pprof profile >stacks 2>err || status=$?
	assert_equal $status 4
	assert_contains "$(cat err)" "incomplete: the heap is corrupt"
	gunzip <profile | grep -a "This profile is incomplete" >out
}

test_page_is_bounded_and_may_leave_contents_out() {
	local target

	record core odd_names crowd
	expect 0 Wrote "$rootscan" heap core --top all --html page
	(($(stat -c %s page) > 3000000 && $(stat -c %s page) < 5000000))
	assert_equal "$(grep -o '</script' page | wc -l)" 2
	# One has its secret in a leak, and the other in a finding's evidence.
	for target in odd_names deep_owner; do
		record core $target
		expect 0 Wrote "$rootscan" heap core --html page
		grep -q secret page
		expect 0 Wrote "$rootscan" heap core --html page --no-contents
		assert_equal "$(grep -Ec 'secret|xxxx|0x101010101' page)" 0
	done
}

# Usage: make_page NAME CORE TARGET ARGUMENT...
make_page() {
	command -v chromium >/dev/null || skip "needs chromium: scripts/setup.sh browser"
	record "${@:2}"
	"$rootscan" heap "$2" --html "$1.html" --json >"$1.json"
}

browse() {
	PYTHONPATH=$checkout/tests/support python3 -B "$checkout/tests/live/heap_page.py" "$1"
}

test_page_of_a_service_in_a_browser() {
	make_page shop shop.core debug/shop
	browse shop
}

test_page_of_a_deep_owner_in_a_browser() {
	make_page deep deep.core deep_owner
	browse deep
}

test_odd_pages_in_a_browser() {
	make_page odd "it's.core" odd_names
	make_page crowd crowd.core odd_names crowd
	make_page empty empty.core no_malloc
	start "$targets/corrupt_heap" size
	expect 4 Wrote "$rootscan" heap --private "$pid" --html corrupt.html
	browse odd
}

run_cases
