# shellcheck shell=bash
# For the tests that run programs on a real runtime.
source tests/dotnet/facts.sh

dotnet=$(realpath "${DOTNET:?}")/dotnet
programs=$build/dotnet/programs

# Usage: launch [VARIABLE=VALUE]... PROGRAM [ARGUMENT]...  As start, for one that may never sleep.
launch() {
	local line

	while [[ $1 == *=* ]]; do
		local -x "${1?}"
		shift
	done
	coproc target { exec "$dotnet" "$programs/$1.dll" "${@:2}"; }
	pid=$!
	while read -r line <&"${target[0]}" && [[ $line != ready ]]; do echo "$line"; done >facts
	[[ $line == ready ]] || fail "$1 did not start"
}

# Usage: createdump OPTION FILE  Of the target.
createdump() {
	local tools=("${dotnet%/*}"/shared/Microsoft.NETCore.App/10.*/createdump)

	"${tools[-1]}" "$1" --name "$2" "$pid" >/dev/null
}
