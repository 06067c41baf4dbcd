#!/bin/bash
# The files that commands write, and the places where users put them (docs/reference/commands.md).
source tests/support/recordings.sh

kept=$checkout/tests/recordings/version-1.core.zst
# Each is followed by the name of a file.
writers=("leaks -o" "leaks --write-suppressions" "heap --html" "heap --pprof" "record -o")
old="# the old contents"

# Usage: write WRITER NAME RUNNER...
write() {
	# shellcheck disable=SC2086
	"${@:3}" "$rootscan" $1 "$2" "$kept" || (($? == 1))
}

assert_new_and_private() {
	[[ -s $1 && $(tr -d '\0' <"$1") != "$old" ]] || fail "$1 was not written"
	assert_equal "$(stat -c %a "$1")" 600
}

make_old() {
	echo "$old" >"$1"
	chmod 644 "$1"
}

test_new_and_replaced_files_are_private() {
	umask 022
	mkdir to
	for writer in "${writers[@]}"; do
		make_old to/old
		write "$writer" to/old >out
		write "$writer" to/new >out
		assert_new_and_private to/old
		assert_new_and_private to/new
		rm to/old to/new
		assert_equal "$(ls -A to)" ""
	done
	"$rootscan" heap "$kept" --folded >stacks
	assert_new_and_private stacks
}

test_failure_keeps_the_old_file() {
	mkdir to
	make_old to/file
	for writer in "${writers[@]}"; do
		# shellcheck disable=SC2086
		expect 3 "no such process" "$rootscan" $writer to/file --private 2147483647
		# shellcheck disable=SC2086
		failure_of prlimit --fsize=30 "$rootscan" $writer to/file "$kept" |
			grep -c 'File too large\|no room' >out
		assert_equal "$(ls -A to) $(cat to/file) $(stat -c %a to/file)" "file $old 644"
	done
}

test_kill_keeps_the_old_report() {
	local client

	mkdir to
	make_old to/file
	coproc command { exec "$rootscan" leaks -o to/file --at-exit -- sh -c 'echo; read -r line'; }
	client=$!
	read -r <&"${command[0]}"
	kill -KILL $client
	wait $client || true
	assert_equal "$(ls -A to) $(cat to/file)" "file $old"
}

test_report_of_a_command_that_fails_is_written() {
	make_old report
	expect 3 "failed with exit status 1" "$rootscan" leaks -o report --at-exit -- false
	assert_new_and_private report
}

test_links_stay_links() {
	mkdir to
	ln -s to/step link
	ln -s file to/step
	for writer in "${writers[@]}"; do
		rm -f to/file
		write "$writer" link >out
		assert_new_and_private to/file
		make_old to/file
		write "$writer" link >out
		assert_new_and_private to/file
		[[ -L link && -L to/step ]]
	done
	ln -s loop loop
	expect 3 "Too many levels" "$rootscan" leaks "$kept" -o loop
}

test_pipes_devices_and_descriptors_are_written_as_they_are() {
	mkfifo fifo
	for writer in "${writers[@]}"; do
		rm -f file
		write "$writer" file >out
		cat fifo >piped &
		write "$writer" fifo >out
		wait $!
		cmp file piped
		write "$writer" /dev/null >out
		write "$writer" - 2>err | cmp file -
		make_old log
		write "$writer" /dev/stdout >>log 2>err
		write "$writer" /dev/fd/5 5>>log >out
		cat <(echo "$old") file file | cmp log -
		assert_equal "$(stat -c %a log)" 644
	done
	[[ -p fifo && -c /dev/null ]]
}

test_recording_goes_to_any_descriptor() {
	write "record -o" whole >out
	python3 "$checkout/tests/live/descriptors.py" "$rootscan" "$kept" whole
}

test_closed_output_does_not_reach_a_file() {
	"$rootscan" heap "$kept" --html page >out
	"$rootscan" heap "$kept" --html other --json --top all >&- 2>err && fail "did not fail"
	[[ ! -e other ]] || cmp page other
}

# As in a container: a file that is mounted by itself, in a folder that is writable or is not.
test_mounted_file_is_written_in_place() {
	local mode

	need_mounts
	mkdir to
	: >to/file
	for mode in rw ro; do
		# shellcheck disable=SC2016
		local run=(unshare --mount sh -ec 'mount --bind -o "$0" to to; mount --bind host to/file
			TMPDIR=to exec "$@"' "$mode")

		for writer in "${writers[@]}"; do
			make_old host
			# shellcheck disable=SC2086
			expect 3 "no such process" "${run[@]}" "$rootscan" $writer to/file 2147483647
			assert_equal "$(cat host)" "$old"
			write "$writer" to/file "${run[@]}" >out
			assert_new_and_private host
			assert_equal "$(ls -A to)" file
		done
		expect 0 "From a recording" "$rootscan" threads host
	done
	expect 3 "Read-only file system" "${run[@]}" "$rootscan" leaks "$kept" -o to/new
}

test_permissions_count_as_for_the_shell() {
	local powerless=()

	((EUID != 0)) || powerless=(setpriv --bounding-set -all --inh-caps -all)
	mkdir to
	make_old to/file
	make_old protected
	chmod a-w to protected
	write "leaks -o" to/file "${powerless[@]}"
	expect 3 "Permission denied" "${powerless[@]}" "$rootscan" leaks "$kept" -o to/new
	chmod u+w to
	assert_new_and_private to/file
	expect 3 "Permission denied" "${powerless[@]}" "$rootscan" leaks "$kept" -o protected
	assert_equal "$(cat protected)" "$old"
}

test_root_writes_for_the_user_unless_the_file_was_planted() {
	make_old theirs
	chown 60001 theirs || skip "needs root"
	write "leaks -o" theirs
	assert_equal "$(stat -c '%u %a' theirs)" "60001 600"
	install -d -o 60001 home
	write "heap --html" home/page env SUDO_UID=60001 >out
	write "heap --html" home/other env SUDO_UID=60002 >out
	assert_equal "$(stat -c %u home/page home/other | xargs)" "60001 0"
	mkdir -m 1777 tmp
	mv theirs tmp/file
	ln -s ../victim tmp/link
	chown -h 60001 tmp/link
	write "leaks -o" tmp/file
	assert_equal "$(stat -c '%u %a' tmp/file)" "0 600"
	expect 3 "Permission denied" "$rootscan" leaks "$kept" -o tmp/link
	[[ ! -e victim ]]
}

test_limit_on_open_files_names_its_fix() {
	local limit

	start "$targets/leak_kinds"
	for limit in {6..40}; do
		prlimit --nofile="$limit" "$rootscan" leaks --private "$pid" -o report 2>err && fail "no leaks"
		[[ -e report ]] || assert_contains "$(cat err)" "ulimit -n"
	done
	[[ -e report ]]
	finish
}

test_target_with_more_libraries_than_descriptors() {
	local i

	cc -shared -Wl,--build-id -x c /dev/null -o library
	for i in {1..40}; do cp library "$i.so"; done
	start env LD_PRELOAD="$(echo "$PWD"/*.so)" "$targets/leak_kinds"
	expect 3 "ulimit -n" prlimit --nofile=40 "$rootscan" threads --private "$pid"
	expect 0 main prlimit --nofile=40:100 "$rootscan" threads --private "$pid"
	gcore -o core "$pid" &>log
	finish
	expect 3 "ulimit -n" prlimit --nofile=40 "$rootscan" threads "core.$pid"
}

run_cases
