#!/bin/bash
# `rootscan leaks --at-exit --stacks`, and suppressions by function (docs/guides/leaks.md).
source tests/support/recordings.sh

# Usage: stacks STATUS PART_OF_OUTPUT OPTION... -- COMMAND...
stacks() {
	TMPDIR=$PWD expect "$1" "$2" "$rootscan" leaks --at-exit --stacks "${@:3}" </dev/null
}

# Usage: groups FILTER  Applies it to each group in the file `out`, and gives the results in order.
groups() {
	jq -r "select(.type == \"group\") | $1" out | LC_ALL=C sort | paste -sd ' '
}

verdicts() {
	jq -c 'select(.type == "summary") | [.complete, .allocator, .leaked_blocks, .leaked_bytes,
		.possible_blocks]' out
}

test_every_call_under_each_allocator() {
	local preload plain ways found

	ways=$(grep -o 'void lose_[a-z_]*' "$checkout/tests/targets/every_call.cc" |
		sed '/lose_all/d; s/void //' | LC_ALL=C sort | paste -sd ' ')
	for preload in "" libjemalloc.so.2 libtcmalloc_minimal.so.4 libmimalloc.so.2; do
		expect 1 '' "$rootscan" leaks --at-exit --json -- \
			env LD_PRELOAD="$preload" "$targets/every_call" </dev/null
		sed -i /^ready/d out
		plain=$(verdicts)
		# shellcheck disable=SC2016 # for the command's shell
		stacks 1 '"complete":true' --json -- \
			sh -c 'LD_PRELOAD=$LD_PRELOAD:$1 exec "$0"' "$targets/every_call" "$preload"
		sed -i /^ready/d out
		assert_equal "$(verdicts)" "$plain"
		assert_equal "$(groups 'select(.stack | not).size')" ""
		found=$(groups 'first(.stack[].function | select(startswith("lose_")))' | tr ' ' '\n' | uniq)
		# In mimalloc's padding, stale pointers may make one leak hold another.
		if [[ $preload == libmimalloc* ]]; then
			assert_contains "$found" lose_new_aligned
		else
			assert_equal "${found//$'\n'/ }" "$ways"
		fi
	done
}

test_unusual_frames() {
	local line

	stacks 1 '"complete":true' --json -- "$targets/born"
	assert_equal "$(groups '"\(.stack[0].function):\([.stack[].function] | any(. == "main")):\(.cut)"')" \
		"in_handler:true:false in_thread:false:false inlined:true:false misdescribed:false:true \
not_resized:true:false realigned:true:false recurse:false:true"
	line=$(grep -n 'the inlined line' "$checkout/tests/targets/born.c" | cut -d: -f1)
	stacks 1 "born.c:$line (inlined)" -- "$targets/born"
}

test_musl() {
	stacks 1 '"allocator":"musl"' --json -- "$targets/born_musl" fork
	assert_equal "$(groups '.stack[0:2][].function')" "fork_amid_threads main"
}

test_forks_amid_threads() {
	stacks 1 '"complete":true' --json -- "$targets/born" fork
	assert_equal "$(groups '.stack[0].function')" fork_amid_threads
}

test_children() {
	stacks 1 '> in_handler' --children -- timeout 60 "$targets/born"
}

test_an_unloaded_library_keeps_its_own_functions() {
	stacks 1 '' --json -- "$targets/born" plugins "$targets"/{first,other}_plugin.so
	assert_equal "$(groups '.stack[0] | "\(.module | split("/")[-1]):\(.function)"')" \
		"first_plugin.so:first_plugin other_plugin.so:other_plugin"
	cp "$targets/first_plugin.so" replaced.so
	cp "$targets/other_plugin.so" .
	stacks 1 'replaced.so+0x' -- "$targets/born" plugins ./{replaced,other_plugin}.so replace
	assert_equal "$(grep -c '> other_plugin' out)" 1
}

test_a_c_program_can_load_cxx() {
	stacks 1 use_cxx -- "$targets/born" c++
}

test_no_leak_is_hidden_by_what_recording_leaves_on_the_stack() {
	stacks 1 keep_across_a_call -- "$targets/born" leftovers
}

test_written_rules_excuse_only_their_functions() {
	stacks 1 'Added 7 rules' --write-suppressions known -- "$targets/born"
	grep -q '^leak stack="realigned;in_many_places;main"  #' known
	stacks 0 'No leaks but suppressed ones' --suppressions known -- "$targets/born"
	stacks 1 fork_amid_threads --suppressions known -- "$targets/born" fork
	printf 'leak function=in_many_places\nleak:recurs\nleak file=targets/born.c function=in_thread' >known
	stacks 1 '' --json --suppressions known -- "$targets/born"
	assert_equal "$(groups '.stack[0].function')" misdescribed
}

test_rules_that_cannot_be_tried_say_so() {
	echo 'leak function=main' >known
	expect 4 'stacks are known only to' \
		"$rootscan" leaks --at-exit --suppressions known -- "$targets/born"
	stacks 4 'linked statically' --suppressions known -- "$targets/every_call_static"
	stacks 1 'did not load the library' -- env -i "$targets/born"
	expect 2 'needs --at-exit' "$rootscan" leaks --stacks $$
}

test_a_sanitized_child_still_runs() {
	echo 'int main(void) { return 0; }' | cc -fsanitize=address -x c - -o sanitized
	ASAN_OPTIONS=detect_leaks=0 stacks 0 ran -- bash -c './sanitized && echo ran'
}

test_the_library_is_put_where_only_its_user_can_change_it() {
	mkdir -m 777 "rootscan-$UID"
	stacks 0 '' -- printenv LD_PRELOAD
	[[ $(head -1 out) != "$PWD"/* ]] || fail "it is in a folder that anyone can write"
	chmod 755 "rootscan-$UID"
	stacks 0 "$PWD/rootscan-$UID/" -- printenv LD_PRELOAD
	echo damaged >"$(head -1 out)"
	stacks 1 in_thread -- "$targets/born"
}

# Usage: library_goes_to FOLDER  Whether it does if TMPDIR names that.
library_goes_to() {
	TMPDIR=$PWD/$1 expect 1 family.c: "$rootscan" leaks --at-exit --stacks -- "$targets/family" lose 1
	[[ -d $1/rootscan-$EUID ]] && echo yes || echo no
}

test_the_library_is_not_put_where_others_could_replace_it() {
	mkdir -m 777 open
	mkdir -m 1777 sticky
	mkdir -m 755 open/below theirs
	ln -s open/below link
	assert_equal "$(library_goes_to sticky) $(library_goes_to open) $(library_goes_to link)" "yes no no"
	[[ $EUID == 0 ]] || skip "another user's folder needs root"
	chown 65533 theirs
	assert_equal "$(library_goes_to theirs)" no
}

run_cases
