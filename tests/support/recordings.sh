# shellcheck shell=bash
# For the tests of recordings and core files.
source tests/support/cases.sh

build=$(realpath "${BUILD:-build}")
rootscan=$build/rootscan
# shellcheck disable=SC2034 # for the tests
targets=$build/tests/targets

# Runs a target until it is in position. Sets `pid`, and leaves its facts in the file `facts`.
start() {
	local line

	coproc target { exec "$@"; }
	pid=$!
	while read -r line <&"${target[0]}" && [[ $line != ready* ]]; do echo "$line"; done >facts
	[[ $line == ready* ]] || ! grep -qx skip facts || skip "the machine lacks what $* needs"
	[[ $line == ready* ]] || fail "$* ended before it was ready"
	await_sleep
}

await_sleep() {
	while grep -q '^State:.[Rt]' /proc/"$pid"/task/*/status; do sleep 0.01; done
}

# The target exits with 0 only if it was unharmed.
finish() {
	local input=${target[1]}

	exec {input}>&-
	wait "$pid"
}

# Usage: expect STATUS PART_OF_OUTPUT COMMAND...  Leaves the files `out` and `err`.
expect() {
	local status=0

	"${@:3}" >out 2>err || status=$?
	assert_contains "$(cat out err)" "$2"
	assert_equal "$status" "$1"
	assert_equal "$(wc -l <err)" $(($1 == 2 || $1 == 3))
}

# Usage: assert_exact_leaks ARGUMENT...  The leaks are those that the target declared.
assert_exact_leaks() {
	expect 1 '"complete":true' "$rootscan" leaks --blocks --json "$@"
	diff <(awk '$1 == "leak" { print $2 }' facts | sort) \
		<(jq -r 'select(.type == "block" and .state != "possible").address' out | sort)
}

# Usage: overwrite FILE OFFSET BYTES  The bytes are as printf's %b takes them.
overwrite() {
	printf %b "$3" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

need_mounts() {
	unshare --mount mount -t tmpfs none "$PWD" || skip "needs the right to mount"
}

# Usage: refusing SYSCALL ERRNO CONDITION COMMAND...  The condition is one of libseccomp's, or "".
refusing() {
	cc -D_GNU_SOURCE -x c - -lseccomp -o refusing <<-END
		#include <errno.h>
		#include <fcntl.h>
		#include <seccomp.h>
		#include <unistd.h>
		int main(int argc, char **argv) {
			scmp_filter_ctx all = seccomp_init(SCMP_ACT_ALLOW);
			return seccomp_rule_add(all, SCMP_ACT_ERRNO($2), SCMP_SYS($1), ${3:+1,} ${3:-0}) ||
			       seccomp_load(all) || execvp(argv[1], argv + 1);
		}
	END
	./refusing "${@:4}"
}
