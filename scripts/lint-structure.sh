#!/bin/bash
# Checks the tree in the current folder against the rules of docs/architecture.md, and prints each
# breach. Usage: lint-structure.sh OBJECTS, the folder that has DIR/NAME.o for each DIR/NAME.c.
set -u -o pipefail
export LC_ALL=C

# Lowest first. A file may include from its own folder and from earlier ones, but for those after
# a "!". A subfolder without a row counts as its parent.
layers='base, arch, protocol, preload, libimage, libthread, libscan, librecord, libclr,
libheap, libheap/allocators, libheap/runtimes, libheap/graph, libheap/types, libheap/findings,
libheap/contents, libheap/sites, libheap/runtimes/cpython, libheap/runtimes/dotnet,
analyser,
daemon !librecord !libclr !libheap !analyser, programs,
libclient !libimage !libthread !libscan !librecord !libclr !libheap !analyser !daemon !programs,
cli/output, cli/arguments, cli/files, cli/session, cli/show, cli/show/formats, cli/service,
cli/commands, cli, standalone'

x86='[re]([abcd]x|[sd]i|[sbi]p)|r(8|9|1[0-5])|eflags|[fg]s_base|[xyz]mm[0-9]*|f?xsave|xstate|cpuid'
x86+='|x86_[a-z0-9]+|user_(fp)?regs|u_debugreg|[a-z0-9]*intrin\.h|_mm[0-9]*|ia32|cpu_supports'
x86="(^|[^a-z0-9])($x86)([^a-z0-9]|\$)"
# Assembly that is more than a barrier or a directive; the bytes of syscall, endbr64, REX.W and ret.
x86+='|\<_*asm_*\>[a-z_ ]*\(([^"]|"[^".]|$)|\\x(0f\\x05|f3\\x0f|48\\x|c3")'

mapfile -t files < <(find . -name '*.[ch]' -printf '%P\n' |
	grep -E "^($(grep -oE '[a-z]+' <<<"$layers" | paste -sd '|'))/" | sort)

includes() {
	grep -Hn '^#include' "${files[@]}" | awk -F '[:"<>]' -v layers="${layers//$'\n'/ }" '
	function layer(path) {
		while (sub(/\/?[^\/]*$/, "", path) && path != "" && !(path in rank));
		return path
	}
	BEGIN {
		for (i = split(layers, rows, ","); i > 0; i--) {
			split(rows[i], words, " ")
			rank[words[1]] = i
			bans[words[1]] = rows[i] " "
		}
	}
	{ from = layer($1); to = layer($4); top = $4; sub(/\/.*/, "", top) }
	to == "" ? /".*\/.*"/ : rank[to] > rank[from] || index(bans[from], "!" top " ") {
		print $1 ":" $2 ": " from "/ may not include " $4
	}
	to == "arch" && from != "arch" && $4 != "arch/arch.h" {
		print $1 ":" $2 ": include arch/arch.h, not " $4
	}'
}

# The compiler takes out the comments, which may name registers.
architecture() {
	grep -liE "$x86" "${files[@]}" | grep -v '^arch/' | while read -r file; do
		gcc -w -fpreprocessed -dD -E -P "$file" | grep -iE "$x86" |
			sed "/^#include \"/d; s|^[[:space:]]*|$file: belongs in arch/: |"
	done
}

# Lines of "SOURCE SYMBOL TYPE". A missing object ends the lint. preload/ is built in one piece.
symbols=$(printf '%s\n' "${files[@]}" | sed -n '/^preload/d; s/\.c$/.o/p' | (cd "$1" && xargs nm -APg) |
	sed 's/\.o:/.c/') || exit

circles() {
	awk '$3 ~ /[Uvw]/ { uses[$1, $2]; next } { home[$2] = $1 }
	END { for (use in uses) { split(use, at, SUBSEP); if (at[2] in home) print at[1], home[at[2]] } }
	' <<<"$symbols" | sort -u | tsort 2>&1 >/dev/null |
		sed 's/.* loop:$/these files call each other in a circle:/; s/^tsort:/ /'
}

# Tests and benchmarks count as callers, and the library's exports have theirs elsewhere.
needless_globals() {
	awk '$3 == "U" { used[$2] } $3 == "T" && $2 !~ /^(main$|rootscan_)/ { home[$2] = $1 }
	END { for (name in home) if (!(name in used)) print home[name], name }' <<<"$symbols" | sort |
		while read -r file name; do
			grep -rqsw --include='*.[ch]' "$name" tests bench packaging ||
				echo "$file: no other file calls $name; make it static, or delete it"
		done
}

findings=$(includes; architecture; circles; needless_globals)
[[ -z $findings ]] || { echo "$findings"; exit 1; }
