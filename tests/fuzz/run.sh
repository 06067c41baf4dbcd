#!/bin/bash
# Usage: run.sh FOLDER SECONDS SEED NAME...
# Runs each fuzzer from its seeds alone. Its log, and any input that fails, stay in FOLDER.
set -uo pipefail

folder=$1 seconds=$2 seed=$3
shift 3
status=0
for name; do
	corpus=$folder/$name-corpus log=$folder/$name.log
	rm -rf "$corpus"
	mkdir "$corpus"
	if FUZZ_SEEDS=$corpus "$folder/${name}_fuzz" -seed="$seed" -max_total_time="$seconds" \
		-max_len=4096 -timeout=10 -malloc_limit_mb=256 -artifact_prefix="$folder/$name-" \
		"$corpus" >"$log" 2>&1; then
		echo "fuzz $name: $(tail -n 1 "$log")"
	else
		tail -n 60 "$log"
		echo "fuzz $name: FAILED; see $log"
		status=1
	fi
done
exit $status
