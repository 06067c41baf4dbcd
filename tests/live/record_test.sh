#!/bin/bash
# `rootscan record`, and recordings as targets (docs/guides/recordings.md).
source tests/support/recordings.sh

# As on NFS.
without_tmpfile=(refusing openat EOPNOTSUPP 'SCMP_A2(SCMP_CMP_MASKED_EQ, O_TMPFILE, O_TMPFILE)')

# Usage: answers "COMMAND OPTION..." TARGET RUNNER...  Without what describes the capture itself.
answers() {
	# shellcheck disable=SC2086
	{ "${@:3}" "$rootscan" $1 --json --private "$2" || (($? == 1)); } | jq -c 'del(.pause_us,
		.copied_bytes, .origin, .captured_at_us, .resident_bytes, .content_hash, .stops,
		.restarted_waits, .snapshot) | select(.kind != "files")'
}

test_same_answers_without_privilege_or_binaries() {
	local questions=(threads "roots --frames" "roots --all" "leaks --possible --blocks=all"
		heap)
	local powerless=() i file

	((EUID != 0)) || powerless=(setpriv --bounding-set -all --inh-caps -all)
	cp "$targets"/tls_dlopen{,.so} .
	start ./tls_dlopen ./tls_dlopen.so
	# A first stop, so that all later ones find the same restarted system calls.
	"$rootscan" record --private "$pid" -o first >out
	for i in "${!questions[@]}"; do
		await_sleep
		answers "${questions[i]}" "$pid" >"live$i"
	done
	for file in plain packed.zst "streamed --stream" "small --only roots"; do
		await_sleep
		# shellcheck disable=SC2086
		expect 0 Wrote "$rootscan" record --private "$pid" -o $file
	done
	finish
	rm tls_dlopen{,.so}
	expect 0 Wrote "$rootscan" record plain -o copy
	expect 0 Wrote "$rootscan" record plain -o reduced --only roots
	assert_contains "$(cat live0)" '"function":"main"'
	for file in plain packed.zst streamed copy small reduced; do
		for i in "${!questions[@]}"; do
			[[ $i -gt 1 && $file =~ small|reduced ]] ||
				answers "${questions[i]}" $file refusing ptrace EPERM "" \
					"${powerless[@]}" | diff "live$i" -
		done
	done
	expect 3 "record without --only roots" "$rootscan" leaks small
}

test_threads_can_be_chosen_as_in_a_process() {
	local tid

	start "$targets/root_sources"
	tid=$(find "/proc/$pid/task" -mindepth 1 -maxdepth 1 -printf '%f\n' | sed -n '$ p')
	"$rootscan" record --private "$pid" -o file >out
	await_sleep
	answers "roots --frames --thread $tid" "$pid" >live
	finish
	assert_equal "$(jq 'select(.type == "thread").tid' live)" "$tid"
	answers "roots --frames --thread $tid,$tid" file | diff live -
	expect 3 "has no thread 1;" "$rootscan" threads file --thread "$tid,1"
	expect 2 "leave out --thread" "$rootscan" roots file --all --thread "$tid"
}

gdb_frames() {
	gdb -nx -batch -iex 'set debuginfod enabled off' -ex 'echo BEGIN\n' \
		-ex 'thread apply all -ascending bt' "$@" 2>gdb.log | sed -n '/^BEGIN/,$ { /^#/p }'
}

test_debuggers_see_the_same_backtraces() {
	local name

	for name in call_chain signal_stacks root_sources; do
		start "$targets/$name"
		"$rootscan" record --private "$pid" -o full >out
		"$rootscan" record --private "$pid" -o streamed --stream >out
		await_sleep
		gdb_frames -p "$pid" >gdb-live
		await_sleep
		DEBUGINFOD_URLS='' eu-stack -p "$pid" | grep '^#\|^TID' >eu-live
		finish
		assert_contains "$(cat gdb-live)" "main ("
		for file in full streamed; do
			gdb_frames "$targets/$name" $file | diff gdb-live -
			DEBUGINFOD_URLS='' eu-stack --core $file -e "$targets/$name" |
				grep '^#\|^TID' | diff eu-live -
		done
	done
}

test_file_is_private_and_replaces_the_old_one() {
	start "$targets/leak_kinds"
	mkdir to
	for runner in env "${without_tmpfile[0]}"; do
		local run=(env)

		[[ $runner == env ]] || run=("${without_tmpfile[@]}")
		echo old >to/file
		ln -sf file to/link
		expect 0 '"written_bytes"' "${run[@]}" "$rootscan" record --private "$pid" -o to/link --json
		assert_equal "$(stat -c %a to/file) $(find to -mindepth 1 | sort | xargs)" "600 to/file to/link"
		assert_exact_leaks to/file
	done
	finish
}

test_says_that_it_is_a_recording_and_from_when() {
	start "$targets/leak_kinds"
	"$rootscan" record --private "$pid" -o file --json >summary
	local seconds=$(($(jq .captured_at_us summary) / 1000000))

	((seconds <= $(date +%s) && seconds >= $(stat -c %Y facts) - 1))
	expect 1 "From a recording of $(date -d @$seconds '+%F %T %Z')." "$rootscan" leaks file
	expect 0 '"origin":"recording"' "$rootscan" threads file --json
	finish
}

test_pipes_and_compression_keep_the_content() {
	start "$targets/leak_kinds"
	"$rootscan" record --private "$pid" -o - 2>report | tee file | assert_exact_leaks -
	assert_contains "$(cat report)" Wrote
	zstd -q file
	assert_exact_leaks file.zst
	assert_equal "$(jq -r '.content_hash // empty' out)" \
		"$("$rootscan" roots file --json | jq -r '.content_hash // empty')"
	expect 2 "not a regular file" "$rootscan" record --private "$pid" --stream -o /dev/null
	finish
}

test_options_are_never_ignored() {
	local file=$checkout/tests/recordings/version-1.core.zst option

	for option in "--max-pause 1s" "--snapshot copy" --restart-timed-waits "--unwind eager"; do
		# shellcheck disable=SC2086
		expect 2 "is a file; leave it out" "$rootscan" roots "$file" $option
	done
	expect 3 "debug registers" "$rootscan" threads "$file" --registers debug
	expect 2 "is a file; leave it out" "$rootscan" record "$file" --stream -o new
	expect 2 "a process has its own" "$rootscan" roots $$ --sysroot .
	expect 2 "a folder that exists" "$rootscan" roots "$file" --sysroot none
	expect 2 "-o FILE" "$rootscan" record $$
	expect 2 "leave one out" "$rootscan" record $$ -o new --stream --only roots
	expect 3 "cannot write none/new" "$rootscan" record $$ -o none/new
	expect 3 "Is a directory" "$rootscan" record $$ -o .
	expect 3 "cannot open none.core" "$rootscan" roots none.core
	expect 2 "is a folder" "$rootscan" roots .
	cp "$file" copy
	expect 2 "would overwrite" "$rootscan" leaks copy -o ./copy
	cmp "$file" copy
	[[ ! -e new ]]
}

test_full_disk_leaves_the_old_file_and_the_target() {
	local options

	need_mounts
	start "$targets/leak_kinds"
	mkdir disk
	for options in "" --stream; do
		# shellcheck disable=SC2016,SC2086
		expect 3 "no room for the recording" unshare --mount sh -c '
			mount -t tmpfs -o size=256k none disk; echo old >disk/file
			"$@"; status=$?; { ls -A disk; cat disk/file; } >left; exit $status' - \
			"$rootscan" record --private "$pid" -o disk/file $options
		assert_equal "$(xargs <left)" "file old"
	done
	finish
}

test_stream_keeps_to_the_pause_limit() {
	start "$targets/large_heap"
	expect 3 "--max-pause" "$rootscan" record --private "$pid" -o file --stream --max-pause 2ms
	[[ ! -e file ]]
	finish
}

# Usage: half_written CLIENT  Prints a path to the file, once there is one.
half_written() {
	find -L "/proc/$1/fd" -type f -perm 600 -size +1 2>/dev/null | grep .
}

is_traced() {
	grep -q 'TracerPid:.[1-9]' "/proc/$pid/status"
}

# Usage: kill_while_writing OPTIONS RUNNER...
kill_while_writing() {
	local client

	for _ in {1..20}; do
		rm -f client to/file
		# shellcheck disable=SC2016,SC2086
		"${@:2}" sh -c 'echo $$ >client; exec "$@"' - "$rootscan" record --private "$pid" \
			--max-pause 1min -o to/file $1 &>log &
		until [[ -s client ]]; do sleep 0.01; done
		client=$(cat client)
		until half_written "$client" >path || ! kill -0 "$client"; do :; done
		kill -KILL "$client" || true
		wait $! || true
		[[ -e to/file ]] || break
		# It was quicker than we were.
		expect 0 "From a recording" "$rootscan" threads to/file
	done
	for _ in {1..500}; do
		[[ -z $(ls -A to) ]] && ! is_traced && return
		sleep 0.01
	done
	fail "left: $(ls -A to) $(grep TracerPid "/proc/$pid/status")"
}

test_kill_leaves_no_file_and_an_unharmed_target() {
	start "$targets/large_heap"
	mkdir to
	kill_while_writing "" env
	kill_while_writing --stream env
	kill_while_writing --stream "${without_tmpfile[@]}"
	finish
}

test_kill_ends_the_hold_before_the_stream_does() {
	local client file cut=no

	start "$targets/large_heap"
	# Again only if it was quicker than we were.
	for _ in {1..20}; do
		"$rootscan" record --private "$pid" --stream --max-pause 1min -o file &>log &
		client=$!
		until half_written $client >path || ! kill -0 $client; do :; done
		{ exec {file}<"$(cat path)"; } 2>log || continue
		kill -KILL $client || true
		wait $client || true
		while is_traced; do sleep 0.01; done
		"$rootscan" threads - <&"$file" &>out || { cut=yes && break; }
	done
	assert_equal $cut yes
	assert_contains "$(cat out)" "the file ends before"
	finish
}

run_cases
