#!/bin/bash
# scripts/lint-structure.sh, on small trees.
source tests/support/cases.sh

# Writes a file of these lines. A source is compiled without its includes.
put() {
	local file=$1

	shift
	mkdir -p "$(dirname "$file")" "objects/$(dirname "$file")"
	printf '%s\n' "$@" >"$file"
	[[ $file != *.c ]] || sed '/^#include/d' "$file" | cc -w -c -x c - -o "objects/${file%.c}.o"
}

lint() {
	"$checkout/scripts/lint-structure.sh" objects
}

sound_tree() {
	put base/low.c 'int low(void) { return 1; }'
	put arch/arch.h '#include "arch/x86_64/context.h"' '#include "base/low.h"'
	put arch/x86_64/context.h 'struct user_regs_struct general;' '#define SP general.rsp'
	put libscan/walk.h '#include <sys/types.h>' '#include "arch/arch.h"' '/* not rsp,' \
		' * nor rbx */' 'int search_ripe, credit; __asm__ volatile(""); __asm__(".text");'
	put libclient/ask.c '#include "rootscan.h"' 'int rootscan_ask(void) { return 0; }'
	put cli/commands/diff/diff.h '#include "cli/show/table.h"' '#include "cli/commands/list.h"'
	put cli/main.c 'int low(void);' 'int main(void) { return low(); }'
	put tests/targets/any.h '#include "arch/x86_64/context.h"' 'long rax;'
}

# The tree with one more file gives just that finding.
assert_refused() {
	local finding=$1 output

	shift
	put "$@"
	output=$(failure_of lint)
	assert_equal "$output" "$finding"
	rm "$1"
}

test_sound_tree_passes_in_silence() {
	local output

	sound_tree
	output=$(lint 2>&1)
	assert_equal "$output" ""
}

test_include_that_runs_upward_or_is_banned() {
	local from to

	sound_tree
	while read -r from to; do
		assert_refused "$from/new.h:1: $from/ may not include $to" \
			"$from/new.h" "#include \"$to\""
	done <<-END
		arch protocol/wire.h
		libheap/graph libheap/findings/leaks.h
		cli/show cli/commands/diff/diff.h
		analyser libclient/client.h
		daemon analyser/analyser.h
		daemon libheap/graph/edges.h
		libclient libimage/image.h
		base ../cli/main.h
		libscan tests/support/test.h
	END
	assert_refused "base/new.h:1: base/ may not include cli/main.h" base/new.h '#include <cli/main.h>'
}

test_header_behind_the_architectures_one() {
	sound_tree
	assert_refused "libscan/new.h:1: include arch/arch.h, not arch/x86_64/context.h" \
		libscan/new.h '#include "arch/x86_64/context.h"'
}

test_register_or_instruction_outside_arch() {
	local line

	sound_tree
	while read -r line; do
		assert_refused "libthread/new.h: belongs in arch/: $line" libthread/new.h "$line"
	done <<-'END'
		long sp = context.general.rsp;
		long call = now.orig_rax;
		struct user_regs_struct general;
		int number = UNW_X86_64_IP;
		#define SLOT REG_R12
		char *name = "xmm0";
		#include <immintrin.h>
		int bits = _mm256_movemask_pd(passing);
		__cpuid(1, a, b, c, d);
		__asm__ volatile("pause");
		char *stub = "\x0f\x05";
	END
}

test_files_that_call_each_other() {
	local output

	sound_tree
	put libclr/a.c 'int b(void); int a(void) { return b(); }'
	put libclr/b.c 'int c(void); int b(void) { return c(); }'
	put libclr/c.c 'int a(void); int c(void) { return a(); }'
	output=$(failure_of lint)
	assert_equal "$(LC_ALL=C sort <<<"$output" | xargs)" \
		"libclr/a.c libclr/b.c libclr/c.c these files call each other in a circle:"
}

test_function_that_no_other_file_calls() {
	local source='int lonely(void) { return lonely(); }'

	sound_tree
	assert_refused "base/new.c: no other file calls lonely; make it static, or delete it" \
		base/new.c "$source"
	put base/new.c "$source"
	put tests/unit/new_test.c 'int lonely(void); int main(void) { return lonely(); }'
	lint
}

test_missing_object_is_a_failure() {
	local output

	sound_tree
	rm objects/base/low.o
	output=$(failure_of lint)
	assert_contains "$output" base/low.o
}

run_cases
