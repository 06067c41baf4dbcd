#!/bin/bash
# Usage: examples/demo.sh BUILD_FOLDER
# Starts demo_target and shows its roots. The target ends with this script, which holds its input.
set -euo pipefail

build=$1

coproc target { exec "$build/examples/demo_target"; }
pid=$!
printf '\nStarted demo_target as process %d. Look for these addresses among its roots:\n' "$pid"
while read -r line <&"${target[0]}" && [[ $line != ready ]]; do
	echo "  $line"
done

printf '\n$ %s roots %d\n' "$build/rootscan" "$pid"
"$build/rootscan" roots "$pid"
