#!/bin/bash
# What can be said of the units without booting; `make test-systemd` runs them.
source tests/support/cases.sh

unit=$checkout/systemd/rootscand.service

test_exposure_is_at_most_3() {
	command -v systemd-analyze >/dev/null || skip "no systemd-analyze"
	[[ $(systemd-analyze --help) == *--offline* ]] || skip "systemd before 250 rates no file"
	systemd-analyze security --offline=true --threshold=30 "$unit" >rating || fail "$(<rating)"
	assert_contains "$(<rating)" "Overall exposure level"
}

test_grants_the_capabilities_that_the_daemon_keeps() {
	local key kept

	kept=$(grep -oP '^\tCAP_\w+' "$checkout/daemon/privileges.c" | xargs)
	for key in AmbientCapabilities CapabilityBoundingSet; do
		assert_equal "$(sed -n "s/^$key=//p" "$unit" "$checkout/systemd/blame.conf" | xargs)" "$kept"
	done
	assert_equal "$(grep -c '^[^#]*CAP_SYS_ADMIN' "$unit")" 0
}

test_the_reader_listens_where_the_daemon_asks() {
	assert_contains "$(<"$checkout/daemon/filter_helper.c")" \
		"FILTER_SOCKET \"$(sed -n 's/^ListenDatagram=//p' "$checkout/systemd/rootscan-filters.socket")\""
}

test_listens_where_clients_look() {
	assert_contains "$(<"$checkout/protocol/rootscan.h")" \
		"SYSTEM_SOCKET \"$(sed -n 's/^ListenStream=//p' "$checkout/systemd/rootscand.socket")\""
}

# Runs the template's shell line, with stand-ins for the two programs that it calls.
start_watch() {
	local line

	line=$(sed -n "/^ExecStart=/,/'\$/{s/^ExecStart=[^']*'//; s/['\\\\]\$//; s/[\$][\$]/\$/g; p}" \
		"$checkout/systemd/rootscan-watch@.service" | tr -d '\n')
	printf '#!/bin/sh\necho %s\n' "$1" >systemctl
	printf '#!/bin/sh\necho "$*"\n' >rootscan
	chmod +x systemctl rootscan
	PATH=$PWD SERVICE=web METRICS=/m OPTIONS="--every 1h" /bin/sh -fc "$line"
}

test_template_watches_the_main_process() {
	assert_equal "$(start_watch 42)" \
		"watch 42 --socket /run/rootscan/socket --name web --prometheus /m/rootscan-web.prom --every 1h"
	assert_contains "$(failure_of start_watch 0)" "web has no main process"
}

test_template_is_valid() {
	command -v systemd-analyze >/dev/null || skip "no systemd-analyze"
	cp "$checkout"/systemd/{rootscan-watch@.service,rootscand.socket} .
	printf '[Service]\nExecStart=/bin/true\n' >rootscand.service
	assert_equal "$(systemd-analyze verify --man=no ./rootscan-watch@web.service 2>&1)" ""
}

run_cases
