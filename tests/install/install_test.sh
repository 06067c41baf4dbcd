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
	# Before glibc 2.34, these two were separate parts of it.
	assert_equal "$(objdump -p "$prefix/lib/librootscan.so" | grep -vE 'lib(dl|pthread)\.so' |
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

test_configuration_is_installed_once_and_only_system_wide() {
	local config=stage/etc/rootscan/rootscand.conf

	project_make install DESTDIR="$PWD/stage" PREFIX=/opt/rootscan
	[[ ! -e stage/etc ]] || fail "a private prefix reached /etc"
	project_make install DESTDIR="$PWD/stage" PREFIX=/usr/local
	stage/usr/local/bin/rootscand --check-config --config $config
	assert_contains "$(cat stage/usr/local/lib/systemd/system/rootscand.service)" \
		'ExecStart="/usr/local/bin/rootscand"'
	assert_contains "$(cat stage/usr/local/lib/systemd/system/rootscan-watch@.service)" \
		'exec "/usr/local/bin/rootscan" watch'
	echo "max_pause = 1s" >$config
	project_make install DESTDIR="$PWD/stage" PREFIX=/usr/local
	assert_equal "$(cat $config)" "max_pause = 1s"
}

test_deb_scans_a_process() {
	local package

	command -v dpkg-shlibdeps >/dev/null || skip "needs dpkg-dev"
	package=$(project_make deb SETUP=no)
	dpkg-deb --raw-extract "$package" root
	assert_equal "$(cat root/DEBIAN/conffiles)" /etc/rootscan/rootscand.conf
	assert_contains "$(dpkg-deb --field "$package" Depends)" libseccomp2
	assert_equal "$(dpkg-deb --contents "$package" | grep -vc ' root/root ')" 0
	(cd root && md5sum --quiet --check DEBIAN/md5sums)
	ls root/usr/lib/{sysusers.d/rootscan.conf,systemd/system/rootscand.{socket,service}} >/dev/null
	start_target
	assert_contains "$(root/usr/bin/rootscan roots --private --json "$pid")" "\"$block\""
	assert_contains "$(ldd root/usr/bin/rootscan)" "$PWD/root/"
}

# Usage: assert_manual_has SECTION PAGE WORD...
assert_manual_has() {
	local page word

	page=$(LC_ALL=C MANWIDTH=200 man --warnings=w --manpath "$prefix/share/man" "$1" "$2" 2>warnings)
	assert_equal "$(cat warnings)" ""
	(($# > 2)) || fail "nothing to look for"
	for word in "${@:3}"; do
		assert_contains "$page" "$word"
	done
}

options_in_help() {
	"$prefix/bin/$1" "${@:2}" --help | grep -oP '^  (-\w, )?\K--[\w-]+'
}

# shellcheck disable=SC2046 # one word for each name
test_manual_has_all_that_the_help_has() {
	local command

	install_here
	for command in $("$prefix/bin/rootscan" --help | sed -n '/^Commands/,/^$/s/^  \(\w\+\).*/\1/p'); do
		assert_manual_has 1 rootscan "rootscan $command [" $(options_in_help rootscan "$command")
	done
	assert_manual_has 1 rootscan "rootscan doctor 4242"
	assert_manual_has 8 rootscand $(options_in_help rootscand)
	assert_manual_has 5 rootscand.conf /etc/rootscan/rootscand.conf "max_pause = "
	assert_manual_has 3 librootscan "rootscan_connect("
}

# The arguments are the words after "rootscan", as bash splits them.
bash_offers() {
	COMP_WORDS=(rootscan "$@") COMP_CWORD=$#
	_rootscan || true
	echo "${COMPREPLY[*]}"
}

test_bash_completion() {
	install_here
	# shellcheck disable=SC1091
	source "$prefix/share/bash-completion/completions/rootscan"
	assert_equal "$(bash_offers doc)" doctor
	assert_equal "$(bash_offers leaks --at-e)" --at-exit
	assert_equal "$(bash_offers doctor --at-e)" ""
	assert_equal "$(bash_offers threads --unwind "")" "none lazy eager"
	assert_equal "$(bash_offers threads --unwind = l)" lazy
	assert_equal "$(bash_offers leaks -o "")" ""
	assert_contains " $(bash_offers roots "") " " $$ "
}

test_fish_completion() {
	command -v fish >/dev/null || skip "needs fish"
	install_here
	assert_equal "$(HOME=$PWD XDG_CONFIG_HOME=$PWD fish -c "source prefix/share/fish/*/rootscan.fish
		complete -C 'rootscan doc'; complete -C 'rootscan threads --unwind l'" | cut -f 1)" \
		$'doctor\nlazy'
	assert_equal "$(HOME=$PWD XDG_CONFIG_HOME=$PWD fish -c "source prefix/share/fish/*/rootscan.fish
		complete -C 'rootscan leaks --sysroot prefi'" | cut -f 1)" prefix/
}

# zsh completes only on a terminal.
test_zsh_completion() {
	command -v zsh >/dev/null || skip "needs zsh"
	install_here
	timeout 60 zsh -f <<-'END' || fail "the line was not completed"
		zmodload zsh/zpty
		zpty shell zsh -fi
		zpty -w shell 'fpath=($PWD/prefix/share/zsh/site-functions $fpath); autoload compinit'
		zpty -w shell 'compinit -uD; rootscan() { echo "got $*." }; echo ready$((1 + 1))'
		zpty -r shell line '*ready2*'
		zpty -w shell $'rootscan thre\t--unw\tl\t'
		zpty -r shell line '*got *.*'
		[[ $line == *'got threads --unwind=lazy.'* ]]
	END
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
	assert_contains "${output#*rootscan heap}" "1. quote_cache (global in demo_target) keeps"
}

run_cases
