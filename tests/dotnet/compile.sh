#!/bin/bash
# Compiles one C# file into a program, without NuGet or a network.
# Usage: compile.sh DOTNET SOURCE OUTPUT.dll
set -euo pipefail
root=$1 source=$2 output=$3

newest() { printf '%s\n' "$@" | sort -V | tail -n 1; }
compiler=$(newest "$root"/sdk/*/Roslyn/bincore/csc.dll)
references=$(newest "$root"/packs/Microsoft.NETCore.App.Ref/*/ref/net*)
if [ ! -f "$compiler" ] || [ ! -d "$references" ]; then
	echo "$root holds no .NET SDK; set DOTNET to the folder with dotnet, sdk/ and packs/" >&2
	exit 1
fi
libraries=("$references"/*.dll)

mkdir -p "$(dirname "$output")"
DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 "$root/dotnet" "$compiler" \
	-nologo -noconfig -deterministic -optimize+ -unsafe "${libraries[@]/#/-r:}" \
	-out:"$output" "$source"
cat >"${output%.dll}.runtimeconfig.json" <<EOF
{
  "runtimeOptions": {
    "framework": { "name": "Microsoft.NETCore.App", "version": "${references##*/net}.0" },
    "configProperties": { "System.Globalization.Invariant": true }
  }
}
EOF
