#!/bin/bash
# Usage: layouts.sh PYTHON..., in the checkout. Prints offset_values.h with a column for each
# interpreter, from its installed headers.
set -eu -o pipefail

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

for python; do
	include=$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')
	"${CC:-cc}" -w -I. -I"$include" -I"$include/internal" -I"$include/internal/mimalloc" \
		tests/python/print_layout.c -o "$folder/print"
	"$folder/print"
done | awk '
!($2 in values) { names[++count] = $2; deep[$2] = $1 == "deep" }
{ values[$2] = values[$2] ", " $3 }
END {
	print "/* Written by `make python-layouts` from offsets.h. The columns are those of"
	print " * " substr(values["release"], 3) ". */"
	print "/* clang-format off */"
	for (i = 2; i <= count; i++)
		print "VALUES(" names[i] values[names[i]] ")" (deep[names[i]] ? " /* deep */" : "")
	print "/* clang-format on */"
}'
