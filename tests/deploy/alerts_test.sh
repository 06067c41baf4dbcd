#!/bin/bash
# deploy/alerts.yml, by promtool and in a real Prometheus on loopback (docs/guides/fleet.md).
source tests/support/recordings.sh

free_port() {
	python3 -c 'import socket; s = socket.create_server(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

# Usage: firing PORT
firing() {
	python3 -c 'import sys, urllib.request as r
print(r.build_opener(r.ProxyHandler({})).open(sys.argv[1]).read().decode())' "http://127.0.0.1:$1/api/v1/alerts" \
		2>/dev/null | jq -r '.data.alerts[] | select(.state == "firing") | .annotations.summary'
}

test_the_rules_pass_their_cases() {
	command -v promtool >/dev/null || skip "needs promtool"
	promtool check rules "$checkout/deploy/alerts.yml"
	promtool test rules "$checkout/tests/deploy/alert_cases.yml"
}

test_an_alert_fires_with_the_owners_name() {
	command -v prometheus prometheus-node-exporter | grep -c . | grep -qx 2 ||
		skip "needs prometheus and prometheus-node-exporter"
	local exporter server options

	helpers=()
	exporter=$(free_port) server=$(free_port)
	start "$targets/workers" 2 grow
	trap 'kill "${helpers[@]}" 2>/dev/null || true; wait "${helpers[@]}" || true' EXIT
	"$rootscan" watch --private "$pid" --children --name shop --every 300ms --prometheus shop.prom >watch.log &
	helpers+=($!)
	mapfile -t options < <(sed -n "s|=/metrics\$|=$PWD|; s/^ *- \(--collector\|--web\)/\1/p" "$checkout/deploy/daemonset.yaml")
	prometheus-node-exporter "${options[@]}" --web.listen-address "127.0.0.1:$exporter" 2>exporter.log &
	helpers+=($!)
	# The rules as they are shipped, but for their patience.
	sed 's/for: 30m/for: 1s/' "$checkout/deploy/alerts.yml" >alerts.yml
	cat >prometheus.yml <<-END
		global: {scrape_interval: 500ms, evaluation_interval: 500ms}
		rule_files: [alerts.yml]
		scrape_configs: [{job_name: rootscan, static_configs: [{targets: ["127.0.0.1:$exporter"]}]}]
	END
	prometheus --config.file prometheus.yml --storage.tsdb.path data --web.listen-address "127.0.0.1:$server" 2>server.log &
	helpers+=($!)
	for _ in {1..150}; do
		[[ $(firing "$server" || true) != *sessions* ]] || break
		sleep 0.5
	done
	[[ $(firing "$server") == *"shop: sessions grows by "*"B a second"* ]] || fail "no alert: $(tail ./*.log shop.prom)"
	promtool check metrics <shop.prom
	finish
}

run_cases
