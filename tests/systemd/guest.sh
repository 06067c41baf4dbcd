#!/bin/bash
# Runs as root in the machine that boot.sh makes, and changes it at will. Cases run in the order of
# their names.
source tests/support/cases.sh

[[ -e /etc/systemd/system/guest.service ]] || fail "this is for the guest of make test-systemd"

alice=(setpriv --reuid 1000 --regid 1000 --clear-groups)
exempt_alice=(setpriv --reuid 1000 --regid 1000 --groups 2000)

await() {
	for _ in {1..200}; do
		if "$@"; then return; fi
		sleep 0.1
	done
	fail "waited in vain for: $*"
}

service() {
	systemctl show --value -p "$1" rootscand.service
}

service_has() {
	[[ $(service "$1") == "$2" ]]
}

status_of() {
	awk -v key="$2:" '$1 == key { print $2 }' "/proc/$1/status"
}

status_has() {
	[[ $(status_of "$1" "$2") == "$3" ]]
}

last_child_of() {
	awk '{ print $NF }' "/proc/$1/task/$1/children" | grep .
}

journal_has() {
	[[ $(journalctl -o cat -u rootscand.service) == *"$1"* ]]
}

# Starts a case with that Yama scope, these lines of configuration, and only the socket running.
prepare() {
	echo "$1" >/proc/sys/kernel/yama/ptrace_scope
	shift
	printf '%s\n' "$@" >/etc/rootscan/rootscand.conf
	systemctl -q stop rootscand.service rootscand.socket
	systemctl reset-failed
	systemctl start rootscand.socket
}

# Both set $target. The programs of tests/targets/ call PR_SET_PTRACER_ANY, and sleep does not.
start_target() {
	"$@" >facts < <(sleep 600) &
	target=$!
	disown
	await grep -q '^ready' facts
}

start_sleeper() {
	"$@" sleep 600 &
	target=$!
	disown
	await status_has $target Name sleep
}

assert_scans() {
	assert_contains "$("$@")" Thread
}

assert_finds_the_leaks() {
	local report status=0

	report=$("$@" rootscan leaks --json --blocks "$target") || status=$?
	assert_equal $status 1
	assert_contains "$report" '"complete":true'
	assert_equal "$(grep -c '"type":"block"' <<<"$report")" "$(grep -c '^leak ' facts)"
}

hold_for() {
	holder "$target" "$1" &
	holder=$!
	await status_has "$target" State t
	tracer=$(status_of "$target" TracerPid)
	tracer=$(status_of "$tracer" Tgid)
}

test_first_client_activates_the_service() {
	prepare 0
	start_sleeper
	assert_equal "$(service ActiveState)" inactive
	assert_scans rootscan threads $target
	assert_equal "$(service ActiveState)" active
	await journal_has "request=CAPTURE target=$target "
}

test_processes_have_only_their_privileges() {
	local analyser capabilities=00000100008800e4

	prepare 0
	start_sleeper
	hold_for 3
	assert_equal "$(status_of "$(service MainPID)" Uid)" "$(id -u rootscan)"
	assert_equal "$(status_of "$tracer" CapEff)" $capabilities
	await last_child_of "$tracer" >children
	analyser=$(<children)
	await status_has "$analyser" Uid 65534
	await status_has "$analyser" CapPrm 0000000000000000
	assert_equal "$(<"/proc/$analyser/oom_score_adj")" 1000
	wait $holder
}

test_root_and_owner_find_leaks() {
	prepare 0
	start_target "${alice[@]}" cycles
	assert_finds_the_leaks
	assert_finds_the_leaks "${alice[@]}"
	await journal_has "audit uid=1000 gid=1000"
}

test_user_is_refused_a_process_of_root() {
	prepare 0
	start_sleeper
	assert_contains "$(failure_of "${alice[@]}" rootscan threads $target)" "another user"
}

test_deleted_program_in_a_home_has_names() {
	prepare 0
	cp /usr/bin/cycles /home/program
	start_target "${alice[@]}" /home/program
	rm /home/program
	assert_contains "$(rootscan threads --json $target)" '"function":"main"'
	assert_contains "$("${alice[@]}" rootscan threads --json $target)" '"function":"main"'
}

test_owner_reaches_into_its_namespaces() {
	prepare 0
	start_target "${alice[@]}" unshare -r -p -f cycles
	target=$(last_child_of $target)
	assert_finds_the_leaks "${alice[@]}"
	assert_scans nsenter -p"/proc/$target/ns/pid" rootscan threads 1
}

test_memory_limit_of_the_service_is_respected() {
	prepare 0
	start_target cycles
	systemctl start rootscand.service
	systemctl set-property --runtime rootscand.service MemoryMax=10M
	failure_of rootscan leaks $target >refusal
	systemctl set-property --runtime rootscand.service MemoryMax=infinity
	assert_contains "$(<refusal)" MiB
	assert_contains "$(<"/sys/fs/cgroup$(service ControlGroup)/memory.events")" "oom_kill 0"
}

test_yama_1_admits_descendants_inviters_and_the_exempt() {
	prepare 1 'yama_exempt_group = debuggers'
	start_sleeper "${alice[@]}"
	assert_contains "$(failure_of "${alice[@]}" rootscan threads $target)" yama_exempt_group
	assert_scans "${exempt_alice[@]}" rootscan threads $target
	assert_scans rootscan threads $target
	assert_scans "${alice[@]}" bash -c 'sleep 5 >&- & sleep 0.5; exec rootscan threads $!'
	start_target "${alice[@]}" cycles
	assert_finds_the_leaks "${alice[@]}"
}

test_yama_1_private_daemon_names_the_way_out() {
	prepare 1
	start_sleeper "${alice[@]}"
	assert_contains "$(failure_of "${alice[@]}" rootscan threads --private $target)" ptrace_scope
	assert_scans rootscan threads --private $target
	start_target "${alice[@]}" cycles
	assert_scans "${alice[@]}" rootscan threads --private $target
	assert_contains "$(failure_of "${alice[@]}" rootscan leaks --json --at-exit -- cycles </dev/null)" \
		'"complete":true'
}

test_yama_2_admits_only_root_and_the_exempt() {
	prepare 2 'yama_exempt_group = debuggers'
	start_target "${alice[@]}" cycles
	assert_contains "$(failure_of "${alice[@]}" rootscan threads $target)" yama_exempt_group
	assert_contains "$(failure_of "${alice[@]}" rootscan threads --private $target)" ptrace_scope
	assert_finds_the_leaks "${exempt_alice[@]}"
	assert_finds_the_leaks
}

# The last case, since the kernel never leaves this scope.
test_yama_3_admits_nobody() {
	prepare 3 'yama_exempt_group = debuggers'
	start_target "${alice[@]}" cycles
	assert_contains "$(failure_of "${exempt_alice[@]}" rootscan threads $target)" "ptrace_scope is 3"
	assert_contains "$(failure_of rootscan threads $target)" "ptrace_scope is 3"
	assert_contains "$(failure_of rootscan threads --private $target)" "ptrace_scope is 3"
}

test_stop_lets_a_hold_finish() {
	prepare 0
	start_sleeper
	hold_for 3
	kill -TERM "$(service MainPID)"
	await service_has ActiveState deactivating
	wait $holder
	await service_has ActiveState inactive
	assert_equal "$(service Result)" success
	assert_scans rootscan threads $target
}

test_stop_cuts_a_hold_that_outlasts_the_drain() {
	prepare 0 'drain_timeout = 500ms'
	start_sleeper
	hold_for 50
	systemctl -q stop rootscand.service
	assert_equal "$(service Result)" success
	await status_has $target State S
	assert_equal "$(status_of $target TracerPid)" 0
	await journal_has "connections cut: 1"
}

test_watchdog_replaces_only_a_frozen_supervisor() {
	local first override=/run/systemd/system/rootscand.service.d

	mkdir -p $override
	printf '%s\n' '[Service]' WatchdogSec=2s >$override/watchdog.conf
	systemctl daemon-reload
	prepare 0
	systemctl start rootscand.service
	first=$(service MainPID)
	sleep 5
	assert_equal "$(service MainPID)" "$first"
	kill -STOP "$first"
	await journal_has "Watchdog timeout"
	await service_has NRestarts 1
	start_sleeper
	assert_scans rootscan threads $target
	rm -r $override
	systemctl daemon-reload
}

test_fault_in_the_configuration_is_in_the_journal() {
	prepare 0 'max_pause = 5'
	failure_of systemctl start rootscand.service >/dev/null
	await journal_has "/etc/rootscan/rootscand.conf:1: max_pause"
	assert_equal "$(service NRestarts)" 0
}

echo "Linux $(uname -r), $(systemctl --version | head -n 1)"
systemd-sysusers
# Starts a sleeper as a service with these settings, and sets $target.
start_confined() {
	printf '%s\n' '[Service]' Type=exec 'ExecStart=/usr/bin/sleep 600' User=alice "$@" >/etc/systemd/system/confined.service
	systemctl daemon-reload
	systemctl restart confined.service
	target=$(systemctl show --value -p MainPID confined.service)
	await status_has "$target" Name sleep
}

fork_says() {
	assert_contains "$(rootscan leaks --json --snapshot fork "$target")" "$1"
	assert_equal "$(<"/proc/$target/task/$target/children")" ""
	systemctl -q is-active confined.service
}

test_a_service_under_seccomp_is_forked_with_the_readers_help() {
	prepare 0 'allow_fork = yes' 'read_filters = yes'
	start_confined SystemCallFilter=@system-service SystemCallFilter=~@resources \
		SystemCallArchitectures=native RestrictNamespaces=yes MemoryDenyWriteExecute=yes
	fork_says "enable --now rootscan-filters.socket"
	systemctl start rootscan-filters.socket
	fork_says '"snapshot":"fork"'
	assert_equal "$(status_of "$(service MainPID)" CapPrm)" 00000100008800e4
	start_confined SystemCallFilter=~clone
	fork_says "kills for clone"
}

test_a_fork_heeds_the_unified_hierarchy() {
	local group=/sys/fs/cgroup/system.slice

	prepare 0 'allow_fork = yes'
	start_confined MemoryMax=64M
	fork_says '"snapshot":"fork"'
	echo 1M >$group/confined.service/memory.high
	fork_says "memory limit"
}

run_cases || {
	journalctl --no-pager -o cat -n 60 -u rootscand.service
	exit 1
}
