#!/bin/bash
# Usage, as root and after `make test-dotnet`: tests/dotnet/record.sh DOTNET
# Records Parked.cs as tests/dotnet/parked.core.zst, with its facts beside it. It runs from /opt with
# an empty environment, so that the file says nothing about who made it.
set -euo pipefail

build=${BUILD:-build}
# shellcheck disable=SC2016
coproc target {
	exec unshare --mount --uts --cgroup sh -ec 'mount -t tmpfs none /mnt; mkdir /mnt/dotnet /mnt/app
		cp -r "$0/dotnet" "$0/host" "$0/shared" /mnt/dotnet; cp "$1"/Parked.* /mnt/app
		mount --move /mnt /opt; cd /opt; hostname host
		exec env -i DOTNET_EnableDiagnostics=0 /opt/dotnet/dotnet /opt/app/Parked.dll' \
		"$1" "$build/dotnet/programs"
}
pid=$!
while read -r line <&"${target[0]}" && [[ $line != ready ]]; do
	echo "$line"
done >tests/dotnet/parked.facts
"$build/rootscan" record --private "$pid" --only roots -o /dev/stdout |
	zstd -19 >tests/dotnet/parked.core.zst
