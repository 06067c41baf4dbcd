#!/bin/bash
# What `make install` leaves works by itself, outside the checkout.
source tests/support/cases.sh

build=$(realpath "${BUILD:-build}")
unset MAKEFLAGS ROOTSCAND LD_LIBRARY_PATH

project_make() {
	make -s -C "$checkout" BUILD="${BUILD:-build}" LDCONFIG=true "$@"
}

install_here() {
	prefix=$PWD/${1:-prefix}
	project_make install PREFIX="$prefix"
	export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
}

# Sets `pid`, and `block` to an address that it holds. It ends with the case.
start_target() {
	local line

	coproc target { exec "$build/examples/demo_target"; }
	pid=$!
	while read -r line <&"${target[0]}" && [[ $line != ready ]]; do
		block=${line##* }
	done
}

# The arguments are a compiler and its flags.
assert_client_finds_root() {
	local flags output

	# shellcheck disable=SC2162 # pkg-config escapes spaces with backslashes
	read -a flags < <(pkg-config --cflags --libs rootscan)
	"$@" -Wall -Wextra -Wpedantic -Werror "$checkout/examples/list_roots.c" "${flags[@]}" -o client
	start_target
	output=$(LD_LIBRARY_PATH=$prefix/lib ./client "$pid")
	assert_contains "$output" "holds $block"
	assert_contains "$output" "roots, complete"
}

test_cli_scans_a_process_after_the_prefix_has_moved() {
	local output

	install_here
	mv prefix moved
	start_target
	output=$(moved/bin/rootscan roots --json "$pid")
	assert_contains "$output" "\"$block\""
	assert_contains "$(ldd moved/bin/rootscan)" "$PWD/moved/"
}

test_c_client() {
	install_here
	assert_client_finds_root cc -std=c11
}

test_cxx_client() {
	install_here
	assert_client_finds_root c++ -std=c++11 -x c++
}

test_prefix_with_a_space() {
	install_here "my tools"
	assert_client_finds_root cc
}

test_library_exports_the_header_with_versions() {
	local declared exported

	install_here
	declared=$(cc -E -P "$prefix/include/rootscan.h" | grep -oP '\brootscan_\w+(?=\()' | sort)
	exported=$(nm --dynamic --defined-only "$prefix/lib/librootscan.so" |
		awk '$2 != "A" { print $3 }')
	assert_contains "$exported" rootscan_connect@@ROOTSCAN_0.1
	assert_equal "$(grep -vc @ROOTSCAN_ <<<"$exported")" 0
	assert_equal "$(cut -d @ -f 1 <<<"$exported" | sort -u)" "$declared"
}

test_library_needs_only_libc() {
	install_here
	assert_equal "$(objdump -p "$prefix/lib/librootscan.so" |
		awk '$1 == "NEEDED" || $1 == "SONAME" { printf "%s ", $2 }')" "libc.so.6 librootscan.so.0 "
}

test_versions_agree() {
	install_here
	assert_equal "$("$prefix/bin/rootscand" --version)" \
		"rootscand $(pkg-config --modversion rootscan)"
}

test_destdir_stages_and_uninstall_removes() {
	project_make install DESTDIR="$PWD/stage" PREFIX="$PWD/final"
	[[ -x stage/$PWD/final/bin/rootscan && ! -e final ]] || fail "DESTDIR was ignored"
	assert_equal "$(head -n 1 "stage/$PWD/final/lib/pkgconfig/rootscan.pc")" "prefix=$PWD/final"
	project_make uninstall DESTDIR="$PWD/stage" PREFIX="$PWD/final"
	assert_equal "$(find stage -not -type d)" ""
}

test_demo_shows_the_blocks_that_it_names() {
	local output blocks

	output=$("$checkout/examples/demo.sh" "$build")
	mapfile -t blocks < <(sed -n 's/.* is at 0x//p' <<<"$output")
	assert_equal "${#blocks[@]}" 2
	for block in "${blocks[@]}"; do
		assert_contains "${output#*rootscan roots}" "$block"
	done
	assert_contains "${output#*rootscan leaks}" "leaked in 1,500 blocks."
}

run_cases
