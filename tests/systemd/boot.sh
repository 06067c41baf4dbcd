#!/bin/bash
# Usage: tests/systemd/boot.sh KERNEL LOG PROGRAM...
# Boots a machine without disk or network, made of this one's systemd, the units and the programs,
# and runs guest.sh in it.
set -euo pipefail

kernel=$1
log=$2
shift 2
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
root=$folder/initramfs/image
units=$root/etc/systemd/system
umask 022

copy_libraries() {
	ldd "$@" | awk '{ for (i = 2; i <= NF; i++) if ($i ~ /^\(0x/ && $(i - 1) ~ /^\/(usr\/)?lib/) print $(i - 1) }' |
		sort -u | xargs cp -L --parents -t "$root"
}

add_system() {
	local name tools daemons=(/lib/systemd/systemd /lib/systemd/systemd-journald)

	mkdir -p "$root"/{usr/{bin,lib/systemd,lib64},dev,proc,sys,run,var,home,root} "$units"
	mkdir -m 1777 "$root/tmp"
	for name in bin lib lib64; do
		ln -s "usr/$name" "$root/$name"
	done
	mapfile -t tools < <(type -P bash setpriv systemctl journalctl systemd-sysusers)
	[[ ! -e /lib/systemd/systemd-executor ]] || daemons+=(/lib/systemd/systemd-executor)
	cp "${tools[@]}" "$(type -P busybox)" "$root/usr/bin"
	cp "${daemons[@]}" "$root/usr/lib/systemd"
	copy_libraries "${tools[@]}" "${daemons[@]}"
	for name in $(busybox --list); do
		[[ -e $root/usr/bin/$name ]] || ln -s busybox "$root/usr/bin/$name"
	done
	cp /lib/systemd/system/systemd-journald.{service,socket} /lib/systemd/system/shutdown.target "$units"
	for name in sysinit basic sockets; do
		echo '[Unit]' >"$units/$name.target"
	done
	cp -L /etc/os-release "$root/etc"
	touch "$root/etc/machine-id"
	printf '%s\n' root:x:0:0::/root:/bin/sh alice:x:1000:1000::/:/bin/sh >"$root/etc/passwd"
	printf '%s\n' root:x:0: alice:x:1000: debuggers:x:2000: >"$root/etc/group"
}

add_product() {
	cp "$@" "$root/usr/bin"
	copy_libraries "$@"
	cp systemd/{rootscand,rootscan-filters}.{service,socket} "$units"
	install -D -m 644 systemd/rootscan.sysusers "$root/usr/lib/sysusers.d/rootscan.conf"
	install -D -m 644 -t "$root/etc/rootscan" systemd/rootscand.conf
	cp --parents tests/support/cases.sh tests/systemd/guest.sh "$root"
	cat >"$units/guest.service" <<-EOF
		[Unit]
		Wants=systemd-journald.service
		After=systemd-journald.service
		[Service]
		ExecStart=bash -c 'bash tests/systemd/guest.sh 2> >(cat); echo "guest status: \$?"; reboot -f'
		StandardOutput=tty
		TTYPath=/dev/ttyS0
	EOF
}

# A service gets its own mounts only on a real root, which the initial one is not.
pack() {
	cp "$root/usr/bin/busybox" "$folder/initramfs"
	cat >"$folder/initramfs/init" <<-EOF
		#!/busybox sh
		/busybox mkdir /new
		/busybox mount -t tmpfs -o mode=755 root /new
		/busybox cp -a /image/. /new
		exec /busybox switch_root /new /lib/systemd/systemd --unit=guest.service
	EOF
	chmod +x "$folder/initramfs/init"
	(cd "$folder/initramfs" && find . | cpio --quiet -o -H newc -R 0:0) >"$folder/initrd"
}

add_system
add_product "$@"
pack
timeout 600 qemu-system-x86_64 -accel "${ACCEL:-tcg}" -cpu max -smp 2 -m 1024 -nodefaults \
	-nic none -display none -serial stdio -no-reboot -kernel "$kernel" -initrd "$folder/initrd" \
	-append 'console=ttyS0 quiet panic=-1 systemd.show_status=no' </dev/null |
	stdbuf -oL tr -d '\r' | tee "$log"
grep -qx 'guest status: 0' "$log"
