#!/bin/bash
# Busy programs that lose nothing are not accused. PYTHON_SCANS=200 gives the full run.
source tests/support/cases.sh

rootscan=$(realpath "${BUILD:-build}")/rootscan
python=${PYTHON:-/usr/bin/python3}

# Usage: scan_busy PYTHON TARGET ARGUMENT...  The first finding must name $planted, if set.
scan_busy() {
	local line pid input n

	coproc target { exec "$1" "$checkout/tests/targets/python/$2" "${@:3}"; }
	pid=$!
	input=${target[1]}
	read -r line <&"${target[0]}"
	assert_equal "$line" ready
	for ((n = 0; n < ${PYTHON_SCANS:-1}; n++)); do
		"$rootscan" heap --json "$pid" >out
		assert_equal "$(jq -c 'select(.type == "summary") |
			[.complete, .leaked_blocks, .unchecked_heaps]' out)" '[true,0,null]'
		[[ -z ${planted:-} ]] ||
			assert_contains "$(jq -rs 'map(select(.type == "finding"))[0].owner' out)" "$planted"
	done
	exec {input}>&-
	wait "$pid"
}

# These packages are Debian's.
scan_service() {
	/usr/bin/python3 -c "import importlib.util as u; exit(not u.find_spec('$1'))" ||
		skip "needs python3-$1"
	planted=AUDIT_TRAIL scan_busy /usr/bin/python3 service.py "$1"
}

test_restless() {
	scan_busy "$python" restless.py
}

# A free-threaded build cannot do without mimalloc.
other_allocator() {
	"$python" -c 'import sys; print("debug" if "t" in sys.abiflags else "malloc")'
}

test_restless_with_malloc() {
	PYTHONMALLOC=$(other_allocator) scan_busy "$python" restless.py
}

test_aiohttp() {
	scan_service aiohttp
}

test_django() {
	scan_service django
}

test_numpy() {
	scan_service numpy
}

test_at_exit() {
	local script='import asyncio, ctypes, decimal, json, os, sqlite3, ssl'

	"$rootscan" leaks --at-exit -- "$python" -c "$script"
	"$rootscan" leaks --at-exit -- "$python" -c "$script; os._exit(0)"
	PYTHONMALLOC=$(other_allocator) "$rootscan" leaks --at-exit -- "$python" -c 'import json'
}

# It outlives the interpreter, and has the header of a free-threaded string that is being collected.
test_a_block_like_a_string_at_exit() {
	"$rootscan" leaks --at-exit -- "$python" -c '
import ctypes, struct
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
block = ctypes.c_void_p.in_dll(libc, "optarg").value = libc.malloc(64)
ctypes.memmove(block, struct.pack("QHBBIQQ", 1, 0, 0, 255, 0, 3, id(str)), 32)'
}

run_cases
