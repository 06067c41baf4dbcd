#!/bin/bash
# Usage, as root: tests/oldest/enter.sh RELEASE FOLDER COMMAND...
# Runs a command in that release of Debian or Ubuntu, which is first installed in FOLDER. The
# project is the current folder there, and is read-only.
set -euo pipefail

release=$1
root=$2
shift 2

fail() {
	echo "$0: $*" >&2
	exit 1
}

# Not chroot, under which the kernel refuses the user namespaces that some tests make.
enter() {
	mount --bind "$root" "$root"
	mount --bind -o ro "$(dirname "$0")/../.." "$root/project"
	for folder in proc sys dev; do
		mount --rbind "/$folder" "$root/$folder"
	done
	cd "$root"
	pivot_root . mnt
	/bin/umount --lazy /mnt
	cd /project
	export PATH=/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C.UTF-8
	hash -r
	exec "$@"
}

[[ -z ${ROOTSCAN_OWN_MOUNTS:-} ]] || enter "$@"

(($(id -u) == 0)) || fail "installing and entering $release needs root; run this with sudo"
if [[ ! -d $root/project ]]; then
	echo "Installing $release in $root"
	debootstrap --variant=minbase --include=make "$release" "$root" >/dev/null ||
		fail "debootstrap failed; see $root/debootstrap/debootstrap.log"
	mkdir "$root/project"
fi
ROOTSCAN_OWN_MOUNTS=yes exec unshare --mount --propagation private "$0" "$release" "$root" "$@"
