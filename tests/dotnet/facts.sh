# shellcheck shell=bash
# For the tests of precise roots.
source tests/support/recordings.sh

# Usage: assert_parked_facts FACTS REPORT  The report has what Parked.cs declared, and is precise.
assert_parked_facts() {
	local wrong

	wrong=$(jq -rs --rawfile facts "$1" '
		def flags: if .pinned then "pinned" elif .interior then "interior" else "plain" end;
		map(select(.type == "root")) as $roots
		| ($roots[] | select(.conservative or (.object_type == "" and (.interior | not))) | tojson),
		  ($facts | split("\n")[] | select(. != "") | split("\t") as [$kind, $type, $flags, $method]
		   | select([$roots[] | select(.object_type == $type)] as $found
		     | if $kind == "dead" then $found != []
		       elif $kind == "handle" then $found | map([.source, flags]) != [["handle", $flags]]
		       elif $kind == "finalizer" then $found | map(.source) != [range($flags | tonumber) | "finalizer"]
		       elif $kind == "dependent" then $found | map([.source, .primary]) != [["dependent", $flags]]
		       elif $kind == "code" then
		         $found | map(select(.value == $flags))
		         | all(.source == "code") and any(.function == ($method // "")) | not
		       else $found | any(.function == ($method // "") and ($flags == "plain" or flags == $flags)) | not
		       end))' "$2")
	assert_equal "$wrong" ""
	grep -q '^live' "$1"
}
