#!/bin/bash
# Usage: examples/demo.sh BUILD_FOLDER
# Starts demo_target and shows its roots, leaks and heap. It ends with this script, which holds its input.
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

printf '\nIt has also lost 200 sessions with their buffers, 1,000 request lines, and 50 pairs of\n'
printf 'blocks that point to each other.\n'
printf '\n$ %s leaks %d\n' "$build/rootscan" "$pid"
# The status is 1 when leaks are found.
"$build/rootscan" leaks "$pid" || [[ $? == 1 ]]

printf '\nMost of its heap is no leak, but a cache that nothing empties.\n'
printf '\n$ %s heap %d --top 3\n' "$build/rootscan" "$pid"
"$build/rootscan" heap "$pid" --top 3
