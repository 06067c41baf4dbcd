#!/bin/bash
# The manual's links lead somewhere, and it lists exactly the source's notes and assumptions.
source tests/support/cases.sh
shopt -s globstar

pages=(README.md CHANGELOG.md docs/**/*.md)

# Prints each match of a Perl pattern once; it may span lines. Further arguments are grep's.
matches() {
	grep -rhIPzo "$@" | tr '\0' '\n' | sort -u
}

matches_in_source() {
	matches "$@" --exclude='*.md' --exclude-dir=.git --exclude-dir='build*' .
}

# shellcheck disable=SC2016 # the backquotes are Markdown's
anchors_of() {
	sed -nE '/^`{3}/,/^`{3}/d; s/^#+ //p' "$1" | tr '[:upper:] ' '[:lower:]-' | tr -cd 'a-z0-9_\n-'
}

# Prints the link if its file or its anchor is not there.
report_if_broken() {
	local page=$1 link=$2 file=${2%%#*}

	[[ $file ]] && file=$(dirname "$page")/$file || file=$page
	if [[ ! -e $file ]] ||
		{ [[ $link == *#* ]] && ! grep -qxF -- "${link#*#}" <<<"$(anchors_of "$file")"; }; then
		echo "$page: $link"
	fi
}

# Prints the paths on standard input that are not there.
missing_paths() {
	local path

	while read -r path; do
		[[ -e $path ]] || echo "$path"
	done
}

broken_links() {
	local page link

	for page in "${pages[@]}"; do
		for link in $(matches '\]\(\K(?!https?:)[^)\s]+' "$page"); do
			report_if_broken "$page" "$link"
		done
	done
}

test_links_and_anchors_exist() {
	cd "$checkout"
	assert_equal "$(broken_links)" ""
}

test_readme_links_every_page() {
	local page

	cd "$checkout"
	for page in docs/**/*.md; do
		grep -qF "]($page" README.md || fail "README.md has no link to $page"
	done
}

test_pages_that_the_source_names_exist() {
	local missing

	cd "$checkout"
	missing=$(matches_in_source '(?<![\w/])docs/[\w/-]+\.md' | missing_paths)
	assert_equal "$missing" ""
}

test_source_files_that_the_pages_name_exist() {
	local folders missing

	cd "$checkout"
	folders=$(printf '%s\n' */ | grep -v '^build' | paste -sd'|')
	missing=$(matches "\`\\K($folders)[a-z0-9_/-]*(\\.[a-z]+)?(?=[\` ])" "${pages[@]}" | missing_paths)
	assert_equal "$missing" ""
}

test_note_codes_are_those_of_the_source() {
	local call='((rs_notes_(gap|remark)|show_note_of|warn)\(|rs_notes_add\(\s*\w+,)[^",;]*,\s*' codes documented

	cd "$checkout"
	codes=$(matches_in_source "($call|\\.code = |#define CODE )\"\\K[a-z-]+" \
		--include='*.c' --exclude-dir=tests)
	# shellcheck disable=SC2016 # the backquotes are Markdown's
	documented=$(sed '1,/^## Notes/d' docs/reference/output.md | grep '^|' | cut -d'|' -f2 |
		grep -oP '`\K[a-z-]+(?=`)' | sort -u)
	diff <(echo "$codes") <(echo "$documented")
}

test_assumptions_are_those_of_the_source() {
	local name='\.assume\.[a-z-]+' cited documented

	cd "$checkout"
	cited=$(matches_in_source "$name")
	documented=$(matches "$name" docs/internals/assumptions.md)
	diff <(echo "$cited") <(echo "$documented")
}

run_cases
