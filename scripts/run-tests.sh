#!/bin/bash
# Usage: scripts/run-tests.sh LOG_FOLDER PROGRAM...
# Runs test programs in parallel, shows the output of those that fail, and sums up their cases.
# A program reports in subunit's text form: "test: NAME", then "success: NAME" or "skip: NAME".
# With CI=true, a skipped case fails unless tests/allowed-skips.txt lists it.
set -uo pipefail

logs=$1
shift
time_limit=${TEST_TIMEOUT:-120}
job_limit=${TEST_JOBS:-$(nproc)}
allowed_skips=$(dirname "$0")/../tests/allowed-skips.txt
# Some distributions set it for everyone. A test that wants a server starts its own.
unset DEBUGINFOD_URLS
export CMOCKA_MESSAGE_OUTPUT=subunit
export UBSAN_OPTIONS=print_stacktrace=1${UBSAN_OPTIONS:+:$UBSAN_OPTIONS}

# What is wrong with a run apart from its failed cases, if anything.
fault() {
	local log=$1 status=$2 started=$3 failed=$4

	if [[ -e $log.hung ]]; then
		echo "a case was not done after $time_limit s"
	# A report from a daemon or another child need not change the program's exit status.
	elif grep -aqE 'ERROR: [A-Za-z]+Sanitizer|: runtime error: ' "$log"; then
		echo "a sanitizer's report"
	elif ((status != 0 && failed == 0)); then
		echo "exit status $status"
	elif ((started == 0)); then
		echo "no case ran"
	fi
}

cases_started() {
	grep -ac '^test: ' "$1"
}

# The cases that the program skipped and may not.
forbidden_skips() {
	local program=${1##*/} log=$2

	[[ ${CI:-} == true ]] || return 0
	sed -n 's/^skip: //p' "$log" | grep -avxFf <(awk -F '\t+' -v program="$program" \
		'$1 == program && $3 != "" { print $2 }' "$allowed_skips")
}

# The limit is for each case: one for the whole program would take a slow machine for a hang.
end_if_hung() {
	local log=$1 leader=$2 waited=0 before=0 started

	while ((waited < time_limit)); do
		sleep 1
		started=$(cases_started "$log")
		((waited = started > before ? 0 : waited + 1, before = started))
	done
	touch "$log.hung"
	kill "$leader"
}

run() {
	local program=$1 log=$2 begin=$SECONDS status=0 started passed skipped failed reason verdict=ok
	local forbidden

	# timeout leads a process group, and ends all of it when it is told to end.
	timeout --kill-after 5 0 "$program" >"$log" 2>&1 </dev/null &
	local group=$!
	end_if_hung "$log" "$group" &>/dev/null &
	local watchdog=$!
	trap 'kill -- "-$group" "$watchdog"; exit 1' TERM
	wait "$group" 2>>"$log" || status=$?
	kill -KILL -- "-$group" "$watchdog" 2>/dev/null
	wait "$watchdog" 2>/dev/null

	started=$(cases_started "$log")
	passed=$(grep -ac '^success: ' "$log")
	mapfile -t forbidden < <(forbidden_skips "$program" "$log")
	skipped=$(($(grep -ac '^skip: ' "$log") - ${#forbidden[@]}))
	failed=$((started > passed + skipped ? started - passed - skipped : 0))
	reason=$(fault "$log" "$status" "$started" "$failed")
	[[ -z $reason ]] || ((failed > 0)) || failed=1
	((${#forbidden[@]} == 0)) ||
		reason+="${reason:+; }tests/allowed-skips.txt does not let CI skip: ${forbidden[*]}"
	((failed == 0)) || verdict=FAIL

	echo "$passed $failed $skipped" >"$log.counts"
	printf '%-4s %4d s  %s%s\n' $verdict $((SECONDS - begin)) "$program" "${reason:+: $reason}"
	sed -n 's/^skip: /             skipped: /p' "$log"
}

log_of() {
	echo "$logs/${1//\//-}.log"
}

mkdir -p "$logs"
trap 'jobs -p | xargs -r kill; exit 130' INT TERM
for program; do
	while (($(jobs -pr | wc -l) >= job_limit)); do wait -n; done
	rm -f "$(log_of "$program")".{counts,hung}
	run "$program" "$(log_of "$program")" &
done
wait

total_passed=0 total_failed=0 total_skipped=0
for program; do
	log=$(log_of "$program")
	read -r passed failed skipped <"$log.counts" || passed=0 failed=1 skipped=0
	if ((failed > 0)); then
		printf '\n---- %s\n' "$log"
		grep -av '^success: ' "$log" | tail -n 100
	fi
	((total_passed += passed, total_failed += failed, total_skipped += skipped))
done
echo "$total_passed passed, $total_failed failed, $total_skipped skipped"
((total_failed == 0 && total_passed + total_skipped > 0))
