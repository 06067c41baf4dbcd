#!/bin/bash
# Usage, as root: tests/recordings/add.sh TARGET NAME [OPTION]...
# Records a program of tests/targets/ as tests/recordings/NAME.core.zst. It runs from /opt with an
# empty environment, so that the file says nothing about who made it. Store its results with
# `rootscan replay tests/recordings NUMBER --update`.
set -euo pipefail

build=${BUILD:-build}
# shellcheck disable=SC2016
coproc target {
	exec unshare --mount sh -ec 'exec 3<"$1"; mount -t tmpfs none /opt; cd /opt
		cat <&3 >"$0"; chmod +x "$0"; strip --strip-debug "$0"; exec env -i "/opt/$0" 3<&-' \
		"$1" "$build/tests/targets/$1"
}
pid=$!
while read -r line <&"${target[0]}" && [[ $line != ready ]]; do :; done
"$build/rootscan" record --private "$pid" -o "tests/recordings/$2.core.zst" "${@:3}"
chmod a+r "tests/recordings/$2.core.zst"
