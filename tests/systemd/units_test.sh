#!/bin/bash
# What can be said of the units without booting; `make test-systemd` runs them.
source tests/support/cases.sh

unit=$checkout/systemd/rootscand.service

test_exposure_is_at_most_3() {
	command -v systemd-analyze >/dev/null || skip "no systemd-analyze"
	systemd-analyze security --offline=true --threshold=30 "$unit" >rating || fail "$(<rating)"
	assert_contains "$(<rating)" "Overall exposure level"
}

test_grants_the_capabilities_that_the_daemon_keeps() {
	local key kept

	kept=$(grep -oP '^\tCAP_\w+' "$checkout/daemon/privileges.c" | xargs)
	for key in AmbientCapabilities CapabilityBoundingSet; do
		assert_equal "$(sed -n "s/^$key=//p" "$unit")" "$kept"
	done
}

test_listens_where_clients_look() {
	assert_contains "$(<"$checkout/libclient/rootscan.h")" \
		"SYSTEM_SOCKET \"$(sed -n 's/^ListenStream=//p' "$checkout/systemd/rootscand.socket")\""
}

run_cases
