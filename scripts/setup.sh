#!/bin/bash
# Usage: scripts/setup.sh GROUP...
# Installs those packages of the groups in packages.txt that are missing.
set -euo pipefail

list=$(dirname "$0")/packages.txt

fail() {
	echo "setup: $*" >&2
	exit 1
}

# The packages of one group.
wanted() {
	awk -v group="$1" '$1 == group { print $2 }' "$list"
}

# With the names that they provide, since releases rename packages.
installed() {
	dpkg-query --show --showformat '${db:Status-Status} ${Package}, ${Provides}\n' |
		sed -n 's/^installed //p' | tr ',' '\n' | awk 'NF { print $1 }'
}

(($# > 0)) || fail "name at least one group: build, test, deb, dist, fuzz, lint or bench"
packages=()
for group; do
	[[ -n $(wanted "$group") ]] || fail "there is no group \"$group\" in $list"
	mapfile -t -O "${#packages[@]}" packages < <(wanted "$group")
done

if ! command -v dpkg-query >/dev/null; then
	echo "setup: this is not Debian or Ubuntu; assuming the equivalents of: ${packages[*]}" >&2
	exit 0
fi

mapfile -t missing < <(comm -23 <(printf '%s\n' "${packages[@]}" | sort -u) <(installed | sort -u))
((${#missing[@]} > 0)) || exit 0

echo "setup: installing ${missing[*]}"
install=("$(dirname "$0")/install-packages.sh" "${missing[@]}")
if (($(id -u) != 0)); then
	{ command -v sudo >/dev/null && sudo true; } ||
		fail "installing needs root, and sudo is missing or refused. Have an administrator" \
			"run \"$(realpath "$0") $*\", or go on without these packages: make SETUP=no ..."
	install=(sudo "${install[@]}")
fi
"${install[@]}" || fail "apt-get could not install ${missing[*]}; see its message above"
