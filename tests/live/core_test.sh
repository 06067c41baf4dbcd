#!/bin/bash
# Core files of gdb's and the kernel's, and files that are damaged (docs/recordings.md).
source tests/support/recordings.sh

dump_with_gdb() {
	DEBUGINFOD_URLS='' gcore -o dump "$pid" &>gcore.log
	mv "dump.$pid" core
}

# Usage: dump_with_kernel TARGET FILTER
dump_with_kernel() {
	[[ $(cat /proc/sys/kernel/core_pattern) == core ]] || skip "core_pattern sends cores elsewhere"
	ulimit -c unlimited || skip "cores are forbidden"
	rm -f core core.*
	start "$targets/$1"
	echo "$2" >"/proc/$pid/coredump_filter"
	kill -ABRT "$pid"
	wait "$pid" || true
	[[ -e core ]] || mv "core.$pid" core
}

test_gcore_gives_the_exact_leaks() {
	local name

	for name in leak_kinds root_sources static_stripped mmapped_chunks arena_heaps; do
		start "$targets/$name"
		dump_with_gdb
		finish
		assert_exact_leaks core
	done
	expect 0 "From a core file" "$rootscan" threads core
	assert_contains "$(cat out)" "gdb does not say what it left out"
}

test_kernel_core_plain_compressed_and_converted() {
	local name

	for name in static_stripped root_sources leak_kinds; do
		dump_with_kernel $name 0x33
		assert_exact_leaks core
	done
	zstd -q core
	assert_exact_leaks core.zst
	expect 0 Wrote "$rootscan" record core.zst -o recording
	assert_exact_leaks recording
	expect 0 '"function":"main"' "$rootscan" threads core.zst --json
	# As systemd-coredump does it: a stream of unknown size, with a checksum at its end.
	{ cat core && head -c 1M /dev/zero; } | zstd -q >streamed.zst
	assert_exact_leaks streamed.zst
	overwrite streamed.zst $(($(stat -c %s streamed.zst) - 4)) XXXX
	expect 3 "cannot be decompressed" "$rootscan" leaks streamed.zst
}

test_filtered_core_says_what_is_missing() {
	dump_with_kernel leak_kinds 0x10
	expect 4 '"code":"core-filtered"' "$rootscan" threads core --json
	expect 4 coredump_filter "$rootscan" roots core
	expect 3 coredump_filter "$rootscan" leaks core
}

test_core_without_a_shared_file_is_incomplete() {
	dump_with_kernel shared_file 0x33
	expect 4 "lacks the writable mapping of $(pwd -P)/table" "$rootscan" leaks core
	dump_with_kernel shared_file 0x3b
	assert_exact_leaks core
}

test_truncated_core_says_what_is_missing() {
	dump_with_kernel leak_kinds 0x33
	zstd -q core
	truncate -s -64K core
	truncate -s -2K core.zst
	expect 4 '"code":"file-truncated"' "$rootscan" leaks core --json
	expect 4 '"code":"file-truncated"' "$rootscan" roots core.zst --json
	truncate -s 24K core
	expect 3 "the file ends before" "$rootscan" leaks core
	truncate -s 2K core
	expect 3 "it ends within" "$rootscan" threads core
}

test_truncated_gcore_has_lost_its_threads() {
	start "$targets/leak_kinds"
	dump_with_gdb
	finish
	truncate -s 100K core
	expect 3 "ends before the notes" "$rootscan" threads core
}

test_sysroot_is_checked_by_build_id() {
	cp "$targets/call_chain" program
	start ./program
	dump_with_gdb
	finish
	mkdir -p "right$PWD" "wrong$PWD"
	mv program "right$PWD"
	cp "$targets/leak_kinds" "wrong$PWD/program"
	# shellcheck disable=SC2046
	cp --parents $(ldd "right$PWD/program" | grep -o '/[^ ]*' | xargs realpath) right
	expect 0 shop::Cart::add "$rootscan" threads core --sysroot right
	[[ $(cat out) != *--sysroot* ]]
	for sysroot in wrong /; do
		expect 0 "program is not there with the core's build id" \
			"$rootscan" threads core --sysroot $sysroot
		[[ $(grep ' program+' out | grep -vc ' ? ') == 0 ]]
	done
}

# Usage: offset_of TEXT  Its first place in the file `good`.
offset_of() {
	grep -abo -m 1 "$1" good | sed -n '1 s/:.*//p'
}

# Usage: assert_refused OFFSET BYTES PART_OF_MESSAGE
assert_refused() {
	cp good bad
	overwrite bad "$1" "$2"
	expect 3 "$3" "$rootscan" threads bad
}

test_bad_files_get_a_clear_error() {
	zstd -qd "$checkout/tests/recordings/version-1.core.zst" -o good
	# After the note's name come the first entry's header, version and oldest_reader.
	local entry=$(($(offset_of ROOTSCAN) + 12))

	assert_refused 18 '\xb7' "another architecture (AArch64)"
	assert_refused 4 '\x01' "another architecture (32-bit)"
	assert_refused $((entry + 8)) '\x02\0\0\0\0\0\0\0\x02' "format version 2"
	assert_refused "$(offset_of static_stripped)" X "checksum of its headers"
	assert_refused $(($(stat -c %s good) / 2)) XXXX "checksum of its memory"
	assert_refused 0 X "neither a recording nor a core"
	expect 3 "not a core file" "$rootscan" threads "$rootscan"
	gzip -k good
	expect 3 "run gunzip" "$rootscan" threads good.gz
	zstd -q good
	overwrite good.zst 5000 XXXXXXXX
	expect 3 "get another copy" "$rootscan" threads good.zst
	: >empty
	expect 3 "is empty" "$rootscan" threads empty
	truncate -s -100 good
	expect 4 "its checksums are too" "$rootscan" leaks good
}

run_cases
