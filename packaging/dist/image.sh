#!/bin/bash
# Usage: image.sh FOLDER VERSION ARCHIVE
# Makes an OCI image of FOLDER's rootscan and NOTICES, in a store of its own that it then removes.
set -euo pipefail

store=$(mktemp -d)
buildah=(buildah --root "$store/root" --runroot "$store/run" --storage-driver vfs)
trap '"${buildah[@]}" rm --all >/dev/null; rm -rf "$store"' EXIT

mkdir -p "$store/files/usr/bin"
mkdir -m 1777 "$store/files/tmp"
install -m 755 "$1/rootscan" "$store/files/usr/bin"
install -D -m 644 -t "$store/files/usr/share/doc/rootscan" "$1/NOTICES"
chmod -R go+rX "$store/files/usr"

container=$("${buildah[@]}" from scratch)
"${buildah[@]}" copy --quiet "$container" "$store/files" /
"${buildah[@]}" config --entrypoint '["/usr/bin/rootscan"]' --cmd --help --env PATH=/usr/bin \
	--label org.opencontainers.image.title=rootscan \
	--label org.opencontainers.image.version="$2" "$container"
rm -f "$3"
"${buildah[@]}" commit --quiet --timestamp 0 "$container" "oci-archive:$3:rootscan:$2" >/dev/null
