#!/bin/bash
# Recordings that are larger than the memory that rootscan may take.
source tests/support/recordings.sh

little=(--max-memory 60M)

record_large() {
	start "$targets/fork_ranges"
	"$rootscan" record "$pid" -o frames.zst >out
	finish
}

test_every_form_gives_the_same_audit() {
	record_large
	zstd -qd frames.zst -o plain
	zstd -q1 plain -o single.zst
	mkdir scratch
	"$rootscan" heap plain --json >whole
	for file in plain frames.zst single.zst <(cat frames.zst); do
		TMPDIR=$PWD/scratch "$rootscan" heap "$file" "${little[@]}" --json | diff whole -
	done
	assert_equal "$(ls -A scratch)" ""
}

test_only_a_sequential_file_needs_a_disk() {
	# shellcheck disable=SC2016
	local diskless=(unshare --mount sh -c
		'mount -t tmpfs none /var/tmp && exec 3<frames.zst && mount -t tmpfs none /tmp &&
		 if [ $0 = pipe ]; then cat <&3 | "$@"; else "$@" <&3; fi')

	need_mounts
	[[ $build != /tmp/* && $build != /var/tmp/* ]] || skip "would hide the build"
	record_large
	unset TMPDIR
	expect 1 leaked "${diskless[@]}" file "$rootscan" leaks /dev/stdin "${little[@]}"
	expect 3 "set TMPDIR" "${diskless[@]}" pipe "$rootscan" leaks /dev/stdin "${little[@]}"
}

run_cases
