#!/bin/bash
# Usage: notices.sh INPUTS
# Prints the copyright notices of the Debian packages that the files named in INPUTS came from.
set -euo pipefail

if ! command -v dpkg-query >/dev/null; then
	echo "the notices come from Debian's packages; make the tarball on Debian or Ubuntu" >&2
	exit 1
fi
# dpkg knows some files only by the name that they had before /lib became a link.
owner_of() {
	dpkg-query --search "$1" 2>/dev/null || dpkg-query --search "${1#/usr}"
}
# The last two have code in their headers.
mapfile -t packages < <({
	grep '^/' "$1" | xargs realpath | sort -u | while read -r file; do owner_of "$file"; done | cut -d : -f 1
	printf '%s\n' uthash-dev linux-libc-dev
} | sort -u)

cat <<-EOF
	rootscan is linked statically with parts of these packages. \`apt-get source SOURCE=VERSION\`
	gives the source of each. To link it with other builds of them, as the LGPL allows, run
	\`make dist\` in rootscan's source.

EOF
dpkg-query --show --showformat '    ${Package}, of ${source:Package}=${source:Version}\n' "${packages[@]}" | uniq

mapfile -t notices < <(printf '/usr/share/doc/%s/copyright\n' "${packages[@]}" | xargs realpath -e | sort -u)
mapfile -t licences < <(grep -oh '/usr/share/common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]' "${notices[@]}" |
	xargs realpath | sort -u)
for file in "${notices[@]}" "${licences[@]}"; do
	printf '\n==== %s\n\n' "${file#/usr/share/*/}"
	cat "$file"
done
