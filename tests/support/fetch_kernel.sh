#!/bin/bash
# Usage: tests/support/fetch_kernel.sh FILE [RELEASE]
# Takes the kernel out of the package of this Debian, or of that release, without installing it.
set -euo pipefail

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
options=()

if (($# > 1)); then
	# shellcheck disable=SC2016 # for apt
	mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
	echo "deb $mirror $2 main" >"$folder/sources.list"
	mkdir "$folder/lists"
	options=(-o Dir::Etc::SourceList="$folder/sources.list" -o Dir::Etc::SourceParts=- -o Dir::Cache="$folder"
		-o Dir::State::Lists="$folder/lists" -o Dir::State::status=/dev/null -o APT::Sandbox::User="$(id -un)")
	apt-get -qq "${options[@]}" update
fi
package=$(apt-cache "${options[@]}" depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ { print $2 }') || true
if [[ -z $package ]]; then
	echo "apt does not know Debian's kernel; run apt-get update, or give KERNEL=/path/to/vmlinuz" >&2
	exit 1
fi
(cd "$folder" && apt-get -qq "${options[@]}" download "$package")
mkdir -p "$(dirname "$1")"
dpkg-deb --fsys-tarfile "$folder"/*.deb | tar -xO --wildcards './boot/vmlinuz-*' >"$1"
