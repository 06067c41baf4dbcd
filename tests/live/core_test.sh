#!/bin/bash
# Core files of gdb's and the kernel's, and files that are damaged (docs/guides/recordings.md).
source tests/support/recordings.sh

dump_with_gdb() {
	DEBUGINFOD_URLS='' gcore -o dump "$pid" &>gcore.log
	mv "dump.$pid" core
}

# Usage: dump_with_kernel TARGET FILTER [ARGUMENT]
dump_with_kernel() {
	[[ $(cat /proc/sys/kernel/core_pattern) == core ]] || skip "core_pattern sends cores elsewhere"
	ulimit -c unlimited || skip "cores are forbidden"
	rm -f core core.*
	start "$targets/$1" "${@:3}"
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

# Usage: gcore_lacks PART_OF_NOTE FILTER TARGET ARGUMENT...  Also once it is a recording.
gcore_lacks() {
	start "$targets/$3" "${@:4}"
	echo "$2" >"/proc/$pid/coredump_filter"
	dump_with_gdb
	finish
	expect 4 "$1" "$rootscan" leaks core
	"$rootscan" record core -o recording >out || (($? == 4))
	expect 4 "$1" "$rootscan" leaks recording
}

test_gcore_without_shared_memory_or_files_is_incomplete() {
	gcore_lacks "lacks the mapping of $(pwd -P)/table" 0x33 shared_file
	gcore_lacks "lacks the mapping of /dev/zero" 0x31 undumped shared
	start "$targets/shared_file"
	echo 0x3f >"/proc/$pid/coredump_filter"
	dump_with_gdb
	finish
	assert_exact_leaks core
}

test_gcore_without_advised_memory_is_incomplete() {
	gcore_lacks "asks for MADV_DONTDUMP" 0x33 dont_dump
	gcore_lacks "left out under MADV_DONTDUMP" 0x33 undumped mapping
	gcore_lacks "lacks the stack or TLS of thread" 0x33 undumped stack
	gcore_lacks "lacks the mapping of $targets/undumped" 0x33 undumped data
}

test_gcore_with_zeroes_for_stacks_is_incomplete() {
	start "$targets/undumped" guard
	dump_with_gdb
	finish
	grep 'Memory read failed' gcore.log | grep -qv 0xffffffffff600000 ||
		skip "this gdb reads past guard regions"
	expect 4 "has zeroes for the stack of thread" "$rootscan" leaks core
	expect 4 '"code":"core-filtered"' "$rootscan" roots core --json
	gcore_lacks "has zeroes for the stacks at" 0x33 undumped ended
}

test_leaks_in_a_core_are_in_doubt_if_the_kernel_keeps_pointers() {
	gcore_lacks "uses epoll" 0x33 undumped epoll
}

test_kernel_core_without_advised_memory_is_incomplete() {
	local mode

	for mode in mapping read-only data; do
		dump_with_kernel undumped 0x33 $mode
		expect 4 '"code":"core-filtered"' "$rootscan" leaks core --json
	done
}

test_gcore_of_a_process_with_a_locale_is_complete() {
	start env LC_ALL=C.UTF-8 bash -c 'echo ready; read -r || true'
	dump_with_gdb
	finish
	expect 0 '"complete":true' "$rootscan" threads core --json
}

test_damaged_core_is_called_that() {
	local libc

	start "$targets/leak_kinds"
	libc=$(awk '/\/libc[.-]/ { sub(/-.*/, ""); print; exit }' "/proc/$pid/maps")
	dump_with_gdb
	finish
	mv core good
	cp good core
	overwrite core "$(($(readelf -lW good | awk "\$3 ~ /$libc\$/ { print \$2 }")))" XXXX
	expect 3 "the core is damaged" "$rootscan" leaks core
	[[ $(cat err) != *allocator* ]]
	expect 4 '"code":"core-damaged"' "$rootscan" threads core --json
	assert_refused $((64 + 3 * 56)) '\0' "its list of segments makes no sense"
	assert_refused $(($(offset_of ELIFCORE) - 4)) XXXX "its note about a thread or the process"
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
	truncate -s 100 core.zst
	expect 3 "is truncated" "$rootscan" threads core.zst
}

test_truncated_gcore_has_lost_its_threads() {
	start "$targets/leak_kinds"
	dump_with_gdb
	finish
	[[ $(readelf -n core) == *GDB* ]] || skip "this gdb ends with a note that the heap needs"
	truncate -s $(($(readelf -lW core | awk '$1 == "NOTE" { print $2 "+" $5 }') - 8)) core
	expect 4 '"code":"file-truncated"' "$rootscan" leaks core --json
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
