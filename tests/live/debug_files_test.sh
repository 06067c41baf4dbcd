#!/bin/bash
# Types and variables come from wherever gdb would find them, and a file of no use is named.
source tests/support/recordings.sh

programs=$(mktemp -d)
trap 'rm -rf "$programs"' EXIT

# `svc` and `twin` share types, which only the unit without the variable defines.
cat >"$programs/types.h" <<-'END'
	struct parcel { struct parcel *next; char *label; long weight, height, width, depth; };
	struct depot { long opened, closed; struct parcel *parcels; double rent, area; };
END
cat >"$programs/fill.c" <<-'END'
	#include <stdlib.h>
	#include "types.h"
	struct depot *fill(void) {
		struct depot *depot = calloc(1, sizeof *depot);
		for (int i = 0; i < 2000; i++) {
			struct parcel *parcel = calloc(1, sizeof *parcel);
			parcel->next = depot->parcels;
			depot->parcels = parcel;
		}
		return depot;
	}
END
cat >"$programs/main.c" <<-'END'
	#include <unistd.h>
	struct depot *fill(void);
	static struct depot *north_depot;
	static int wait_for_the_end(void) {
		char byte;
		return write(1, "ready " NAME "\n", sizeof "ready " NAME) < 0 || read(0, &byte, 1) != 0;
	}
	int main(void) {
		north_depot = fill();
		return wait_for_the_end();
	}
END

# Usage: compile OUTPUT OPTION...
compile() {
	cc -DNAME="\"${1##*/}\"" -Wl,--build-id "${@:2}" "$programs"/{main,fill}.c -o "$1"
}

compile "$programs/svc" -g
compile "$programs/twin" -g

# Usage: split PROGRAM DEBUG_FILE [OPTION...]  The options are objcopy's for the debug file.
split() {
	mkdir -p "$(dirname "$2")"
	objcopy --only-keep-debug "${@:3}" "$1" "$2"
	objcopy --strip-all --add-gnu-debuglink "$2" "$1"
}

# Leaves a stripped `svc`, which is running, and dbg/svc.debug.
start_split() {
	cp "$programs/svc" .
	split svc dbg/svc.debug "$@"
	start ./svc
}

build_id() {
	readelf -n "$1" 2>/dev/null | sed -n 's/.*Build ID: //p'
}

has_names() {
	"$rootscan" heap --json "$@" >out 2>err
	grep -q north_depot out && grep -q '"parcel"' out
}

assert_names() {
	has_names "$@" || fail "no names with $*: $(cat err out)"
	assert_equal "$(remark)" ""
}

assert_no_names() {
	! has_names "$@" || fail "names with $*"
	assert_contains "$(cat out)" '"type":"summary"'
}

remark() {
	jq -r 'select(.code == "debug-file-unused").message' out
}

test_each_place_of_a_linked_file() {
	local place

	start_split
	mv dbg/svc.debug kept
	assert_no_names "$pid" --debug-dir dbg
	for place in . .debug dbg "dbg$PWD"; do
		install -D kept "$place/svc.debug"
		assert_names "$pid" --debug-dir dbg
		rm "$place/svc.debug"
	done
	finish
}

test_a_program_without_a_link_is_matched_by_name_and_build_id() {
	mkdir dbg
	cp "$programs/svc" dbg/svc
	strip -o svc dbg/svc
	start ./svc
	assert_names "$pid" --debug-dir dbg
	mv dbg/svc dbg/svc.debug
	assert_names "$pid" --debug-dir dbg
	finish
}

test_a_stripped_program_does_not_hide_a_debug_file_of_its_name() {
	cp "$programs/svc" .
	split svc .debug/svc
	start ./svc
	assert_names "$pid"
	finish
}

test_a_file_of_no_use_is_named() {
	start_split
	mv dbg good
	install -D "$programs/twin" dbg/svc.debug
	assert_no_names "$pid" --debug-dir dbg
	assert_contains "$(remark)" "$PWD/dbg/svc.debug is of another build"
	assert_contains "$(remark)" "$(build_id svc)"
	assert_names "$pid" --debug-dir dbg --debug-dir good
	head -c 2000 good/svc.debug >dbg/svc.debug
	assert_no_names "$pid" --debug-dir dbg
	assert_contains "$(remark)" "dbg/svc.debug is cut short"
	echo text >dbg/svc.debug
	assert_no_names "$pid" --debug-dir dbg
	assert_contains "$(remark)" "dbg/svc.debug cannot be read"
	finish
}

test_without_a_build_id_the_checksum_decides() {
	compile svc -g -Wl,--build-id=none
	split svc dbg/svc.debug
	start ./svc
	assert_names "$pid" --debug-dir dbg
	echo >>dbg/svc.debug
	assert_no_names "$pid" --debug-dir dbg
	assert_contains "$(remark)" "checksum"
	finish
}

# Usage: assert_recorded_names OPTION...  Also in a recording of the recording. Removes dbg.
assert_recorded_names() {
	"$rootscan" record "$pid" -o first "$@" >/dev/null
	rm -r dbg
	"$rootscan" record first -o second >/dev/null
	assert_names first
	assert_names second
}

check_compressed() {
	start_split --compress-debug-sections="$1"
	assert_names "$pid" --debug-dir dbg
	assert_recorded_names --debug-dir dbg
	finish
}

test_sections_in_zlib() {
	check_compressed zlib
}

test_sections_in_gnus_old_zlib() {
	check_compressed zlib-gnu
}

test_sections_in_zstd() {
	[[ $(objcopy --help) == *zstd* ]] || skip "objcopy lacks zstd"
	check_compressed zstd
}

# Usage: start_with_dwz OPTION...  The types are in dbg/shared/common.
start_with_dwz() {
	mkdir -p dbg/shared
	cp "$programs"/{svc,twin} .
	dwz "$@" -m dbg/shared/common -M ../shared/common svc twin
	split svc dbg/own/svc.debug
	assert_contains "$(strings dbg/shared/common)" parcels
	start ./svc
}

check_dwz() {
	start_with_dwz "$@"
	assert_names "$pid" --debug-dir dbg/own
	mv dbg/shared/common .
	assert_no_names "$pid" --debug-dir dbg/own
	cp twin dbg/shared/common
	assert_no_names "$pid" --debug-dir dbg/own
	assert_contains "$(remark)" "shared/common is of another build"
	cp common dbg/shared
	# Its first unit now ends too soon, so references into it lead nowhere.
	overwrite dbg/shared/common "$((0x$(objdump -h common | awk '$2 == ".debug_info" { print $6 }')))" '\x20'
	expect 0 north_depot "$rootscan" heap "$pid" --debug-dir dbg/own
	mv common dbg/shared
	assert_recorded_names --debug-dir dbg/own
	finish
}

test_the_file_of_dwz() {
	check_dwz
}

test_the_file_of_dwz_in_the_form_of_dwarf_5() {
	[[ $(dwz --help 2>&1) == *--dwarf-5* ]] || skip "dwz lacks --dwarf-5"
	check_dwz --dwarf-5
}

test_mini_debug_info_names_functions() {
	objcopy --only-keep-debug "$programs/svc" whole
	objcopy --strip-all --keep-symbol wait_for_the_end whole mini
	xz mini
	objcopy --strip-all --add-section .gnu_debugdata=mini.xz "$programs/svc" svc
	start ./svc
	expect 0 wait_for_the_end "$rootscan" threads "$pid"
	finish
}

test_a_recording_and_a_core_get_names_later() {
	start_split
	"$rootscan" record "$pid" -o recording >/dev/null
	gcore -o core "$pid" &>gcore.log
	finish
	mkdir root
	mv svc root
	assert_no_names recording
	assert_names recording --debug-dir dbg
	assert_names "core.$pid" --debug-dir dbg
	mv dbg/svc.debug root
	ln -s /usr /lib /lib64 root
	assert_names "core.$pid" --sysroot root
}

test_a_debug_file_in_the_targets_own_mounts() {
	need_mounts
	cp "$programs/svc" .
	split svc svc.debug
	mkdir inside
	start unshare --mount sh -c \
		"mount -t tmpfs none inside && cp svc svc.debug inside && exec inside/svc"
	assert_names "$pid"
	finish
}

need_downloads() {
	[[ ! $rootscan -ef $build/rootscand ]] || skip "the single file has no debuginfod client"
}

# Usage: with_debuginfod KIND:FILE...  Serves dbg until it has these. debuginfod listens on every
# address, so it and rootscan get a network of their own.
with_debuginfod() {
	unshare --net true || skip "needs the right to make a network namespace"
	exec {server_output}< <(exec unshare --net sh -c 'ip link set lo up && echo &&
		exec debuginfod -vv -p 8002 -d :memory: -c 1 -t 0 -g 0 -F dbg 2>server.log')
	server=$!
	trap 'kill -KILL "$server"' EXIT
	read -r <&"$server_output"
	printf '#!/bin/sh\nexec nsenter -t %d -n "%s" "$@"\n' "$server" "$rootscan" >beside_server
	chmod +x beside_server
	rootscan=$PWD/beside_server
	export DEBUGINFOD_URLS=http://127.0.0.1:8002 no_proxy=127.0.0.1
	for file; do
		until DEBUGINFOD_CACHE_PATH=$(mktemp -d -p .) nsenter -t "$server" -n \
			debuginfod-find "${file%%:*}" "$(build_id "${file#*:}")" &>/dev/null; do
			sleep 0.1
		done
	done
	export DEBUGINFOD_CACHE_PATH=$PWD/cache
}

test_debuginfod_gives_what_the_program_lacks() {
	need_downloads
	start_with_dwz
	cp svc dbg
	"$rootscan" record "$pid" -o recording >/dev/null
	gcore -o core "$pid" &>gcore.log
	with_debuginfod debuginfo:svc debuginfo:dbg/shared/common executable:svc
	mkdir none
	"$rootscan" record "$pid" --stream -o held >/dev/null
	[[ ! -e cache ]] || fail "a download was tried during a hold"
	assert_names "$pid" --debug-dir none
	assert_equal "$(cat err)" ""
	assert_equal "$(find cache -mindepth 1 -type d -printf '%f\n' | sort)" \
		"$({ build_id svc && build_id dbg/shared/common; } | sort)"
	finish
	rm svc
	assert_names recording
	assert_names "core.$pid"
	[[ $(cat out) != *binary-not-found* ]]
}

# Usage: serve_slowly SECONDS FILE  Sends a tenth at a time. Each request adds a line to `requests`.
serve_slowly() {
	local port

	exec {server_output}< <(exec python3 -u - "$@" <<-'END'
		import http.server, sys, time
		class Handler(http.server.BaseHTTPRequestHandler):
		    def do_GET(self):
		        print(self.path, file=open("requests", "a"))
		        reply = b"HTTP/1.0 200 OK\r\n\r\n" + open(sys.argv[2], "rb").read()
		        step = len(reply) // 10 + 1
		        for at in range(0, len(reply), step):
		            time.sleep(float(sys.argv[1]))
		            self.wfile.write(reply[at:at + step])
		server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
		print(server.server_port)
		server.serve_forever()
	END
	)
	server=$!
	trap 'kill "$server"' EXIT
	read -r port <&"$server_output"
	export DEBUGINFOD_URLS=http://127.0.0.1:$port DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1
}

test_a_silent_server_costs_only_names() {
	need_downloads
	start_split
	serve_slowly 600 dbg/svc.debug
	DEBUGINFOD_TIMEOUT=1 assert_no_names "$pid"
	assert_contains "$(cat err)" "cannot download the debug file of svc: the server is too slow"
	assert_equal "$(wc -l <requests)" 1
	DEBUGINFOD_CACHE_PATH=no/such assert_no_names "$pid"
	assert_contains "$(cat err)" DEBUGINFOD_CACHE_PATH
	finish
}

test_a_daemon_waits_for_a_download_longer_than_for_an_idle_client() {
	need_downloads
	start_split
	serve_slowly 0.25 dbg/svc.debug
	echo "idle_timeout = 2s" >config
	"$build/rootscand" --socket socket --config config 2>daemon.log &
	daemon=$!
	trap 'kill "$server" "$daemon"' EXIT
	until [[ -S socket ]]; do kill -0 "$daemon" && sleep 0.01; done
	assert_names "$pid" --socket socket
	assert_contains "$(cat err)" "downloading the debug file of svc"
	finish
}

test_doctor_looks_at_the_folders() {
	mkdir dbg
	expect 0 "dbg has no debug file" "$rootscan" doctor --private --debug-dir dbg
	expect 0 "dbg has no program" "$rootscan" doctor --private --sysroot dbg
	cp "$programs/svc" dbg
	expect 0 "from dbg, beside each program" "$rootscan" doctor --private --debug-dir dbg
}

run_cases
