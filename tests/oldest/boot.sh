#!/bin/bash
# Usage: tests/oldest/boot.sh KERNEL LOG PROGRAM...
# Boots a machine that has only busybox and these programs, and runs guest.sh in it.
set -euo pipefail

root=$(mktemp -d)
trap 'rm -rf "$root" "$root.initrd"' EXIT

mkdir "$root"/{bin,proc,sys,tmp,dev}
cp "${@:3}" "$(type -P busybox)" "$root/bin"
{ ldd "${@:3}" 2>/dev/null || true; } | grep -o '/[^ ]*\.so[.0-9]*' | sort -u | xargs cp -L --parents -t "$root"
cp tests/oldest/guest.sh "$root/init"
chmod 755 "$root"
(cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$root.initrd"
timeout 900 qemu-system-x86_64 -accel "${ACCEL:-tcg}" -cpu max -smp 2 -m 1024 -nodefaults \
	-nic none -display none -serial stdio -no-reboot -kernel "$1" -initrd "$root.initrd" \
	-append 'console=ttyS0 quiet panic=-1' </dev/null | stdbuf -oL tr -d '\r' | tee "$2"
grep -qx 'guest failures: 0' "$2"
