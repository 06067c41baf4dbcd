#!/bin/bash
# Usage: tests/systemd/fetch_kernel.sh FILE
# Takes the kernel out of Debian's package, without installing it.
set -euo pipefail

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

package=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ { print $2 }') || true
if [[ -z $package ]]; then
	echo "apt does not know Debian's kernel; run apt-get update, or give KERNEL=/path/to/vmlinuz" >&2
	exit 1
fi
(cd "$folder" && apt-get -qq download "$package")
mkdir -p "$(dirname "$1")"
dpkg-deb --fsys-tarfile "$folder"/*.deb | tar -xO --wildcards './boot/vmlinuz-*' >"$1"
