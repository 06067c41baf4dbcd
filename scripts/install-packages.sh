#!/bin/bash
# Usage, as root: scripts/install-packages.sh PACKAGE...
# The tests start their own servers, so a server installed here runs neither now nor at boot.
set -euo pipefail

export DEBIAN_FRONTEND=noninteractive
policy=/usr/sbin/policy-rc.d
new_services=()
own_policy=

finish() {
	for service in "${new_services[@]}"; do
		if [[ -e /etc/init.d/$service ]]; then
			# A policy of the administrator's may have let it start.
			[[ -n $own_policy ]] || invoke-rc.d --quiet "$service" stop || true
			update-rc.d "$service" disable || echo "setup: cannot disable $service" >&2
		fi
	done
	[[ -z $own_policy ]] || rm -f "$policy"
}

for package; do
	service=$(awk -v package="$package" '$1 !~ /^#/ && $2 == package { print $3; exit }' \
		"$(dirname "$0")/packages.txt")
	[[ -z $service || -e /etc/init.d/$service ]] || new_services+=("$service")
done

trap finish EXIT
if ((${#new_services[@]} > 0)) && [[ ! -e $policy ]]; then
	own_policy=yes
	printf '#!/bin/sh\nexit 101\n' >"$policy" # 101 forbids starting a service
	chmod 755 "$policy"
fi

# One unreachable source need not stand in the way; the installation says if it does.
apt-get -qq update || true
available=()
for package; do
	if grep -qP "^test\t+\Q$package\E(\t|$)" "$(dirname "$0")/packages.txt" &&
		! apt-cache show "$package" &>/dev/null; then
		echo "setup: apt knows no $package, so the tests that need it cannot run" >&2
	else
		available+=("$package")
	fi
done
apt-get -qq -o DPkg::Lock::Timeout=120 install --no-install-recommends --no-remove "${available[@]}"
