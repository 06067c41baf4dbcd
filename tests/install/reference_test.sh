#!/bin/bash
# The pages that `make docs` writes are committed, and so can grow stale.
set -u
. tests/support/cases.sh

describe=$(realpath "${BUILD:-build}/describe")

test_generated_pages_are_up_to_date() {
	local page

	for page in records messages options; do
		"$describe" $page >page.md
		diff -u "$checkout/docs/reference/$page.md" page.md ||
			fail "docs/reference/$page.md is stale; run \`make docs\`"
	done
}

run_cases
