#!/bin/bash
# The manifests of deploy/, before a real API server on loopback. It has no node, so no pod runs.
# KUBERNETES is the folder with etcd, kube-apiserver and kubectl.
source tests/support/cases.sh

PATH=$KUBERNETES:$PATH

start_api_server() {
	local ports

	read -ra ports < <(python3 -c 'import socket
print(*[s.getsockname()[1] for s in [socket.create_server(("127.0.0.1", 0)) for _ in range(3)]])')
	openssl genrsa -out key 2048 2>/dev/null
	echo 'token,admin,admin,system:masters' >tokens
	servers=()
	trap 'kill -KILL "${servers[@]}"; wait 2>/dev/null' EXIT
	etcd --listen-client-urls "http://127.0.0.1:${ports[0]}" --advertise-client-urls "http://127.0.0.1:${ports[0]}" \
		--listen-peer-urls "http://127.0.0.1:${ports[1]}" 2>etcd.log &
	servers+=($!)
	kube-apiserver --etcd-servers "http://127.0.0.1:${ports[0]}" --bind-address 127.0.0.1 --secure-port "${ports[2]}" \
		--advertise-address 127.0.0.1 --endpoint-reconciler-type none --cert-dir . --token-auth-file tokens \
		--service-account-issuer test --service-account-key-file key --service-account-signing-key-file key \
		--disable-admission-plugins ServiceAccount 2>server.log &
	servers+=($!)
	kubectl=(kubectl --kubeconfig /dev/null --cache-dir cache --server "https://127.0.0.1:${ports[2]}" --token token
		--insecure-skip-tls-verify --warnings-as-errors)
	for _ in {1..200}; do
		"${kubectl[@]}" get namespace default &>/dev/null && return
		sleep 0.3
	done
	fail "no API server: $(tail ./*.log)"
}

test_the_server_takes_the_manifests_and_the_debug_line() {
	start_api_server
	"${kubectl[@]}" apply --validate=strict -f "$checkout/deploy/daemonset.yaml"
	assert_contains "$(sed s/hostPID/hostPid/ "$checkout/deploy/daemonset.yaml" |
		failure_of "${kubectl[@]}" apply --validate=strict -f -)" 'unknown field'

	"${kubectl[@]}" create deployment shop --image app
	"${kubectl[@]}" patch deployment shop --patch-file "$checkout/deploy/opt-in.yaml"
	assert_equal "$("${kubectl[@]}" get deployment shop -o json |
		jq -r '.spec.template.spec | "--marked=\(.containers[0].volumeMounts[0].mountPath)/\(.volumes[0].downwardAPI.items[0].path)"')" \
		"$(grep -o -- '--marked=.*' "$checkout/deploy/daemonset.yaml")"

	"${kubectl[@]}" run app --image app
	read -ra line < <(sed -n 's/^ *kubectl debug -it //p' "$checkout/docs/guides/fleet.md" | sed 's/POD\|CONTAINER/app/g')
	"${kubectl[@]}" debug "${line[@]}"
	assert_equal "$("${kubectl[@]}" get pod app -o json |
		jq -c '.spec.ephemeralContainers[0] | [.targetContainerName, .securityContext.capabilities.add, .command[0]]')" \
		'["app",["SYS_PTRACE"],"rootscan"]'
}

run_cases
