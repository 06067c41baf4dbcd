#!/bin/bash
# scripts/setup.sh, with stand-ins for the system's tools. Nothing is really installed.
source tests/support/cases.sh

stand_in() {
	printf '#!/bin/sh\n%s\n' "$2" >"$1"
	chmod +x "$1"
}

# A machine whose user has that id.
prepare() {
	cp "$checkout/scripts/setup.sh" .
	printf '%s\n' '# comment' 'build present' 'build renamed' 'test removed' 'test new server' \
		'lint other' >packages.txt
	stand_in dpkg-query 'echo "installed present, "; echo "config-files removed, "
		echo "installed renamed64, alias, renamed (= 1.0)"'
	stand_in install-packages.sh 'echo "$*" >installed'
	stand_in id "echo $1"
	stand_in sudo 'touch used-sudo; exec "$@"'
	PATH=$PWD:$PATH
}

test_does_nothing_when_all_is_there() {
	prepare 1000
	./setup.sh build
	[[ ! -e installed && ! -e used-sudo ]] || fail "it installed something"
}

test_root_installs_only_what_is_missing() {
	prepare 0
	./setup.sh build test
	assert_equal "$(cat installed)" "new removed"
	[[ ! -e used-sudo ]] || fail "root used sudo"
}

test_user_installs_through_sudo() {
	prepare 1000
	./setup.sh lint
	assert_equal "$(cat installed)" other
	[[ -e used-sudo ]] || fail "sudo was not used"
}

test_user_without_sudo_is_told_the_way_out() {
	local output

	prepare 1000
	stand_in sudo 'exit 1'
	output=$(failure_of ./setup.sh lint)
	assert_contains "$output" "$PWD/setup.sh lint"
	assert_contains "$output" SETUP=no
}

test_new_server_runs_neither_now_nor_at_boot() {
	unshare --map-root-user --mount true || skip "no user namespaces"
	cp "$checkout/scripts/install-packages.sh" .
	printf '%s\n' 'test new new-server' 'test old old-server' >packages.txt
	mkdir sbin init.d
	touch init.d/old-server
	stand_in apt-get 'touch init.d/new-server; /usr/sbin/policy-rc.d; echo $? >policy-answer'
	stand_in update-rc.d 'echo "$*" >>at-boot'
	PATH=$PWD:$PATH unshare --map-root-user --mount sh -ec \
		'mount --bind init.d /etc/init.d; mount --bind sbin /usr/sbin; ./install-packages.sh new old'
	assert_equal "$(cat policy-answer)" 101
	assert_equal "$(cat at-boot)" "new-server disable"
	assert_equal "$(ls sbin)" ""
}

test_unknown_group_is_refused() {
	local output

	prepare 0
	output=$(failure_of ./setup.sh biuld)
	assert_contains "$output" 'no group "biuld"'
}

run_cases
