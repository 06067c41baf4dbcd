#!/bin/bash
# Usage: assemble.sh HTML CSS SCRIPT...
# Prints them as one page, whose policy admits that style and that script by their hashes.
set -euo pipefail

page=$(<"$1")
style=$(<"$2")
script=$(cat "${@:3}")

hash_of() {
	printf %s "$1" | sha256sum | cut -c 1-64 | tr a-f A-F | basenc --base16 --decode | base64
}

page=${page/@STYLE_HASH@/$(hash_of "$style")}
page=${page/@SCRIPT_HASH@/$(hash_of "$script")}
page=${page/@STYLE@/"$style"}
printf '%s\n' "${page/@SCRIPT@/"$script"}"
