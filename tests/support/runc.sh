# shellcheck shell=bash disable=SC2154 # `build` is the test's
# For tests in real containers, under the profile that Podman and CRI-O give them.

profile=/usr/share/containers/seccomp.json
# For jq, on that file.
default_seccomp='{defaultAction, defaultErrnoRet, syscalls: [.syscalls[] |
	select(.includes | .caps == null and (.arches // ["amd64"] | index("amd64")))]}'

need_runc() {
	command -v runc >/dev/null || skip "needs runc"
	[[ -e $profile ]] || skip "needs containers-common"
	unshare --pid --fork --mount-proc true || skip "needs the right to make namespaces"
}

# Runs the arguments on this machine's files, with no capability and no network. Sets `pid`.
start_container() {
	need_runc
	mkdir -p root/usr
	ln -s usr/{bin,lib,lib64} root
	jq --arg build "$build" --args '{
		ociVersion: "1.0.2",
		root: {path: "root"},
		process: {args: $ARGS.positional, cwd: "/", env: ["PATH=/bin"], user: {uid: 65534, gid: 65534}},
		mounts: [{destination: "/proc", type: "proc"}, {destination: "/dev", type: "tmpfs"},
			(("/usr", $build) | {destination: ., source: ., options: ["rbind", "ro"]})],
		linux: {
			namespaces: [{type: ("pid", "mount", "ipc", "network")}],
			seccomp: ('"$default_seccomp"')
		}}' "$@" <"$profile" >config.json
	coproc container { exec runc --root "$PWD/state" run --pid-file pid "rootscan-test-$$"; }
	trap 'runc --root "$PWD/state" delete --force "rootscan-test-$$"; wait' EXIT
	while read -r line <&"${container[0]}" && [[ $line != ready ]]; do :; done
	[[ $line == ready ]] || fail "the container did not start"
	until [[ -s pid ]]; do sleep 0.01; done
	pid=$(<pid)
	assert_contains "$(<"/proc/$pid/status")" $'Seccomp:\t2'
}
