# shellcheck shell=bash
# For tests/*/*_test.sh, which start in the checkout: define test_* functions, then call run_cases.

# shellcheck disable=SC2034 # for the tests
checkout=$PWD
skip_status=77

fail() {
	echo "$*" >&2
	exit 1
}

skip() {
	echo "$*" >&2
	exit $skip_status
}

assert_equal() {
	[[ $1 == "$2" ]] || fail "got \"$1\", not \"$2\""
}

assert_contains() {
	[[ $1 == *"$2"* ]] || fail "\"$2\" is not in: $1"
}

# Runs a command that must fail, and prints all of its output.
failure_of() {
	if "$@" 2>&1; then
		fail "did not fail: $*"
	fi
}

# Each case runs in an empty folder of its own, and fails with its first failing command.
run_cases() {
	local name folder status=0

	for name in $(compgen -A function test_); do
		echo "test: $name"
		folder=$(mktemp -d)
		(
			set -eu -o pipefail
			cd "$folder"
			"$name"
		)
		case $? in
		0) echo "success: $name" ;;
		"$skip_status") echo "skip: $name" ;;
		*)
			echo "failure: $name"
			status=1
			;;
		esac
		rm -rf "$folder"
	done
	return $status
}
