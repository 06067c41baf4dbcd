#!/bin/bash
# Checks the tree in the current folder against the rules of docs/architecture.md, and prints each
# breach. Usage: lint-structure.sh OBJECTS, the folder that has DIR/NAME.o for each DIR/NAME.c.
set -u -o pipefail
export LC_ALL=C
objects=$1

# Lowest first. A file includes from its own folder and those above it in this table, but for those
# after a "!", with their subfolders. A subfolder without a row belongs to its parent.
layers='
base
arch
protocol
libimage
libthread
libscan
librecord
libclr
libheap/runtimes
libheap/allocators
libheap
libheap/graph
libheap/types
libheap/findings
analyser
daemon !analyser !libheap !libclr !librecord
libclient !daemon !analyser !libheap !libclr !librecord !libscan !libthread !libimage
cli/output
cli/show
cli/show/formats
cli/files
cli/arguments
cli/session
cli/commands
cli'

x86='[re]([abcd]x|[sd]i|[sbi]p)|r(8|9|1[0-5])|eflags|[fg]s_base|[xyz]mm[0-9]*|f?xsave|xstate'
x86+='|x86_[a-z0-9]+|cpuid|user_(fp)?regs|u_debugreg|[a-z0-9]*intrin\.h|mm(256|512)?_[a-z]+|ia32'
x86="(^|[^a-z0-9])($x86)([^a-z0-9]|\$)"
# Assembly that is more than a barrier or a directive; the opcodes syscall, endbr64, REX.W and ret.
x86+='|\<_*asm_*\>[a-z_ ]*\(([^"]|"[^".]|$)|\\x(0f\\x05|f3\\x0f|48\\x|c3")'

mapfile -t folders < <(grep -o '^[a-z]*' <<<"$layers" | sort -u)
mapfile -t files < <(find "${folders[@]}" -name '*.[ch]' 2>/dev/null | sort)

includes() {
	grep -Hn '^#include "' "${files[@]}" | awk -F '[:"]' -v layers="$layers" '
	function layer(path) {
		while (sub(/\/?[^\/]*$/, "", path) && path != "" && !(path in rank));
		return path
	}
	BEGIN {
		for (i = split(layers, rows, "\n"); i > 1; i--) {
			split(rows[i], words, " ")
			rank[words[1]] = i
			bans[words[1]] = rows[i] " "
		}
	}
	{ from = layer($1); to = layer($4); top = $4; sub(/\/.*/, "", top) }
	rank[to] > rank[from] || index(bans[from], "!" top " ") {
		print $1 ":" $2 ": " from "/ may not include " $4
	}
	to == "arch" && from != "arch" && $4 != "arch/arch.h" {
		print $1 ":" $2 ": include arch/arch.h, not " $4
	}'
}

# The compiler takes out the comments, which may name registers.
architecture() {
	for file in "${files[@]}"; do
		[[ $file == arch/* ]] || ! grep -qiE "$x86" "$file" ||
			gcc -w -fpreprocessed -dD -E -P "$file" | grep -iE "$x86" |
			sed "s|^[[:space:]]*|$file: belongs in arch/: |"
	done
}

# Lines of "SOURCE: SYMBOL TYPE", the definitions first. Fails if an object is missing.
symbols() {
	printf '%s\n' "${files[@]}" | sed -n 's/\.c$/.o/p' | (cd "$objects" && xargs nm -APg) |
		sed 's/\.o:/.c/' | sort -s -k3,3
}

# The library's exports have their callers elsewhere.
calls() {
	awk '$3 != "U" { home[$2] = $1; if ($3 == "T" && $2 !~ /^(main$|rootscan_)/) unused[$2] }
	$3 == "U" { user[NR] = $1; used[NR] = $2 }
	END {
		order = "tsort 2>&1 >/dev/null | sed \"s/.*loop.*/these files call each other in a circle:/; s/^tsort:/ /\""
		for (i in used) {
			delete unused[used[i]]
			if (used[i] in home)
				print user[i], home[used[i]] | order
		}
		close(order)
		for (name in unused)
			print home[name] ": no other file calls " name "; make it static, or delete it"
	}'
}

table=$(symbols) || exit
! { includes; architecture; calls <<<"$table"; } | grep .
