#!/bin/bash
# The table of CPython's offsets is that of its headers, and a build without a row is refused.
source tests/support/recordings.sh

python=${PYTHON:-/usr/bin/python3}

# Usage: column RELEASE_PATTERN FILTER <TABLE  Prints the lines of "NAME VALUE" that pass.
column() {
	awk -F '[(), ]+' -v release="^$1\\\\.?\$" -v filter="$2" '
	NR == 2 { for (i = 3; i <= NF; i++) if ($i ~ release) at = i }
	at && /^VALUES/ && $0 !~ filter { print $2, $at }'
}

test_the_table_has_the_offsets_of_the_headers() {
	local table=$checkout/libheap/runtimes/cpython/offset_values.h release left_out=none

	(cd "$checkout" && tests/python/layouts.sh "$python") >own
	release=$(awk 'NR == 2 { print substr($2, 1, length($2) - 1) }' own)
	if ! grep -q " ${release}[,.]" "$table"; then
		left_out=deep
		release="${release%.*}.[0-9]+${release##*[0-9]}"
	fi
	diff <(column "$release" $left_out <"$table") <(column "$release" $left_out <own)
	assert_contains "$(column "$release" $left_out <own)" "tp_flags 1"
}

# Usage: refused REASON STATEMENTS  They change the interpreter, which never runs on.
refused() {
	start "$python" -Sc "import os
from ctypes import *
def write(address, size, value):
    memory = os.open('/proc/self/mem', os.O_WRONLY)
    os.pwrite(memory, value.to_bytes(size, 'little'), address)
def symbol(name):
    return addressof(c_char.in_dll(pythonapi, name))
$2
os.write(1, b'ready\n'), os.read(0, 1), os._exit(0)"
	expect 4 '"complete":false' "$rootscan" leaks --private "$pid" --json
	assert_contains "$(jq -r 'select(.code == "runtime-unread").message' out)" "$1"
	assert_contains "$(cat out)" '"leaked_blocks":0'
	finish
}

test_another_version_is_refused() {
	if "$python" -c 'import sys; sys.exit(sys.version_info >= (3, 11))'; then
		refused "older than 3.10" "import sys; sys.hexversion = 0x030912f0"
	else
		refused "version 3.99" "write(symbol('Py_Version'), 4, 0x036300f0)"
	fi
}

test_other_structures_are_refused() {
	refused "not those of a usual build" "write(id(type) + object.__basicsize__ + 16, 8, 4096)"
}

run_cases
