#!/bin/bash
# What the commands say of CPython's objects; python_objects_test.c has the details.
source tests/support/recordings.sh

python=${PYTHON:-/usr/bin/python3}

# Usage: start_with STATEMENTS [OPTION...]
start_with() {
	start "${@:2}" "$python" -Sc "$1
import os; os.write(1, b'ready\n'), os.read(0, 1), os._exit(0)"
}

# Usage: instances CLASS
instances() {
	jq -s --arg name "$1" 'map(select(.type == "block_type" and .name == $name).blocks) | add' out
}

classes='
class Order:
    class Line:
        __slots__ = "price",
class Name(str):
    pass
orders = [Order() for _ in range(9000)]
lines = [Order.Line() for _ in range(7000)]
names = [Name(n) for n in range(5000)]
del orders[::2], names[3000:]'

assert_classes() {
	expect 0 '"complete":true' "$rootscan" heap --private --json --top 100 "$1"
	assert_equal "$(instances __main__.Order) $(instances __main__.Order.Line) $(instances __main__.Name)" \
		"4500 7000 3000"
}

test_instances_are_counted_by_class_in_a_process_and_a_recording() {
	start_with "$classes"
	assert_classes "$pid"
	"$rootscan" record --private "$pid" -o recording
	finish
	assert_classes recording
}

test_a_subinterpreters_objects_are_read() {
	start_with "import importlib, sys
made = importlib.import_module('_interpreters' if sys.version_info >= (3, 13) else '_xxsubinterpreters')
other = made.create()
made.run_string(other, '''$classes''')"
	assert_classes "$pid"
	expect 0 '"leaked_blocks":0' "$rootscan" leaks --private "$pid" --json
	finish
}

test_a_native_block_that_only_an_int_names_is_no_leak() {
	start_with 'import ctypes
calloc = ctypes.CDLL(None).calloc
calloc.restype = ctypes.c_void_p
handles = [calloc(1, 5000) for _ in range(200)]
del handles[100:]'
	expect 1 '"complete":true' "$rootscan" leaks --private "$pid" --json --blocks --possible
	# A stale copy may keep one of either half.
	jq -es 'map(select(.type == "block" and .size >= 5000 and .size < 5100)) |
		(map(select(.state == "leaked")) | length | . > 95 and . <= 100) and
		(map(select(.reason == "number")) | length | . > 95 and . <= 100)' out
	finish
}

run_cases
