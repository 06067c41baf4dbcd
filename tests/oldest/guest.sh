#!/bin/busybox sh
# shellcheck shell=dash
# Process 1 of boot.sh's machine: each command of the single file, on that kernel.
/bin/busybox --install /bin
mount -t proc proc /proc
uname -r
failures=0
cd /tmp || exit

# Usage: expect STATUS PART_OF_OUTPUT ARGUMENT...
expect() {
	local status="$1" part="$2"

	shift 2
	rootscan "$@" >out 2>&1
	if [ $? = "$status" ] && grep -qF -- "$part" out; then
		echo "success: $*"
	else
		echo "failure: $*" && cat out
		failures=$((failures + 1))
	fi
}

start() {
	rm -f facts
	"$@" <>in >facts &
	pid=$!
	until grep -qs ready facts; do sleep 0.1; done
	sleep 1
}

mount -t devtmpfs dev /dev # for the shell's sake
mkfifo in
start workers 3
expect 0 'would' doctor "$pid"
expect 0 main threads "$pid"
expect 0 '"complete":true' roots "$pid" --json
expect 1 '3 workers of workers each lose 72 B' leaks workers --children
expect 0 'through sessions' heap workers --children
expect 1 'forked' leaks "$pid" --snapshot fork
expect 0 '' record "$pid" -o kept.core.zst
expect 1 '40 B leaked' leaks kept.core.zst
expect 0 'heap' diff kept.core.zst "$pid"
expect 1 '376 B leaked in 7 blocks' leaks --marked /init --only workers

start fork_filtered 2147483648 321
expect 1 'forked' leaks "$pid" --snapshot fork

start workers 1 grow
expect 1 'sessions grows by' watch "$pid" --children --every 100ms --count 8
mount -t sysfs sys /sys
# shellcheck disable=SC3045 # busybox has it
ulimit -l 16384
expect 1 'allocated at remember' blame "$(cat "/proc/$pid/task/$pid/children")" --for 5s --budget 100%
expect 1 'lose' leaks --at-exit --children --only family --stacks -- family lose 3

echo "guest failures: $failures"
reboot -f
