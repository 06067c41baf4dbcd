#!/bin/bash
# The single file, its tarball and its image (docs/guides/fleet.md).
source tests/support/recordings.sh
source tests/support/runc.sh

single=$build/dist/rootscan
unset MAKEFLAGS ROOTSCAND

make_one() {
	make -s -C "$checkout" BUILD="${BUILD:-build}" SETUP=no "$1" | tail -1 | (cd "$checkout" && xargs realpath)
}

test_it_needs_nothing_but_proc() {
	need_mounts
	mkdir -p root/proc
	cp "$single" root/any-name
	bare=(unshare --root=root --mount-proc /any-name)
	start "$targets/workers" 2
	expect 1 '2 workers of workers each lose 72 B' "${bare[@]}" leaks "$pid" --children
	expect 0 'through sessions' "${bare[@]}" heap "$pid" --children --snapshot fork
	expect 0 main "${bare[@]}" threads "$pid"
	expect 0 '' "${bare[@]}" record "$pid" -o /kept.core.zst
	expect 1 '40 B leaked' "${bare[@]}" leaks - <root/kept.core.zst
	finish
}

test_its_daemon_has_the_same_sandbox() {
	start "$targets/workers" 20
	# The report fills the pipe, so that the analyser waits.
	"$single" leaks "$pid" --children --json --blocks=all --private > >(until [[ -e over ]]; do sleep 0.01; done; cat >out) &
	local client=$! daemon

	for _ in {1..1000}; do
		daemon=$(pgrep -x -P "$client" rootscand) && daemon=$(pgrep -n -P "$daemon") && daemon=$(pgrep -P "$daemon") &&
			cat "/proc/$daemon/status" >status && grep -q $'^Seccomp_filters:\t[3-9]' status && break
		sleep 0.01
	done
	touch over
	wait "$client" || (($? == 1))
	assert_contains "$(<status)" $'CapPrm:\t0000000000000000'
	assert_contains "$(<status)" $'NoNewPrivs:\t1\nSeccomp:\t2'
	finish
}

test_it_says_what_is_left_to_the_package() {
	ln -s "$single" rootscand
	assert_contains "$(LISTEN_FDS=1 failure_of ./rootscand --config /dev/null)" "install rootscan's package"
	assert_contains "$(NOTIFY_SOCKET=$PWD/none failure_of ./rootscand --socket socket --config /dev/null)" \
		'does not speak to systemd'
	assert_contains "$(DEBUGINFOD_URLS=file:///none "$single" doctor --private || true)" 'has no debuginfod client'
}

test_the_tarball_has_a_checksum_and_notices() {
	command -v dpkg-query >/dev/null || skip "needs Debian's packages"
	cp "$(make_one dist)"* .
	sha256sum --check --quiet ./*.sha256
	tar -xzf ./*.tar.gz --strip-components=1
	for part in glibc elfutils libunwind libseccomp jansson libzstd 'GNU LESSER GENERAL PUBLIC LICENSE'; do
		grep -q "$part" NOTICES || fail "no notice of $part"
	done
	start "$targets/one_leak"
	rootscan=./rootscan assert_exact_leaks --private "$pid"
	finish
}

# Usage: sidecar CAPABILITIES ARGUMENT...  Runs the image in the PID namespace of `pid`.
sidecar() {
	jq --arg pid "$pid" --arg capabilities "$1" --arg here "$PWD" --slurpfile image image.json --args '
		($capabilities | split(" ") | map("CAP_" + .)) as $set | {
		ociVersion: "1.0.2",
		root: {path: "files", readonly: true},
		process: {args: ($image[0].config.Entrypoint + $ARGS.positional), cwd: "/", env: $image[0].config.Env,
			noNewPrivileges: true, capabilities: {bounding: $set, effective: $set, permitted: $set}},
		mounts: [{destination: "/proc", type: "proc"}, {destination: "/dev", type: "tmpfs"},
			{destination: "/metrics", source: "\($here)/metrics", options: ["bind"]}],
		linux: {namespaces: [{type: "pid", path: "/proc/\($pid)/ns/pid"}, {type: ("mount", "ipc", "network")}],
			seccomp: ('"$default_seccomp"')}}' -- "${@:2}" <"$profile" >sidecar/config.json
	runc --root "$PWD/state" run --bundle sidecar "rootscan-sidecar-$$" </dev/null
}

unpack_image() {
	local manifest

	command -v buildah >/dev/null || skip "needs buildah"
	mkdir -p layout sidecar/files metrics
	tar -xf "$(make_one image)" -C layout
	manifest=layout/blobs/$(jq -r '.manifests[0].digest | sub(":"; "/")' layout/index.json)
	cp "layout/blobs/$(jq -r '.config.digest | sub(":"; "/")' "$manifest")" image.json
	tar -xf "layout/blobs/$(jq -r '.layers[0].digest | sub(":"; "/")' "$manifest")" -C sidecar/files
}

test_the_image_works_as_a_sidecar_and_as_the_daemon_set() {
	local manifest=$checkout/deploy/daemonset.yaml named options

	need_runc
	unpack_image
	install -D -m 644 <(echo shop) root/etc/rootscan-watch/name
	start_container "$targets/workers" 2
	named=$(sed -n 's/^ *add: \[\(.*\)\]/\1/p' "$manifest" | tr -d ,)
	for capability in $named; do
		grep -q "\`CAP_$capability\`" "$checkout/docs/internals/security.md" || fail "$capability is not in the docs"
	done
	expect 1 '2 workers of workers each lose 72 B' sidecar "$named" leaks workers --children
	# What `kubectl debug --profile=general` gives.
	expect 0 'through sessions' sidecar "SYS_PTRACE AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD \
NET_BIND_SERVICE NET_RAW SETFCAP SETGID SETPCAP SETUID SYS_CHROOT" heap 1 --children
	expect 3 SYS_PTRACE sidecar KILL leaks 1

	mapfile -t options < <(sed -n '/- watch$/,/resources/s/^ *- //p' "$manifest")
	expect 1 'shop: Done' sidecar "$named" "${options[@]}" --every=50ms --pause-budget=50% --count=1
	assert_contains "$(cat metrics/rootscan.prom)" 'rootscan_leaked_bytes{name="shop"} 264'
}

run_cases
