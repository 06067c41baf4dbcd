# For `promtool test rules`.
rule_files: [../../deploy/alerts.yml]
evaluation_interval: 5m
tests:
  - interval: 5m
    input_series:
      - series: rootscan_growth_bytes_per_second{name="shop",kind="retained",owner="sessions"}
        values: 4096x12
      - series: rootscan_growth_bytes_per_second{name="shop",kind="retained",owner="slow"}
        values: 2000x12
      - series: rootscan_growth_bytes_per_second{name="shop",kind="retained",owner="warming"}
        values: 9000x3 stale
      - series: rootscan_growth_bytes_per_second{name="pool",kind="unjoined-threads"}
        values: 8192x12
      - series: rootscan_growth_bytes_per_second{name="shop",kind="leak",owner="Order"}
        values: 512x12
    alert_rule_test:
      - {eval_time: 25m, alertname: MemoryGrows, exp_alerts: []}
      - eval_time: 35m
        alertname: MemoryGrows
        exp_alerts:
          - exp_labels: {severity: warning, name: shop, kind: retained, owner: sessions}
            exp_annotations:
              summary: "shop: sessions grows by 4kiB a second"
              action: &audit "Run `rootscan heap` on it, for the evidence and what to change."
          - exp_labels: {severity: warning, name: pool, kind: unjoined-threads}
            exp_annotations:
              summary: "pool: unjoined-threads grows by 8kiB a second"
              action: *audit
      - eval_time: 35m
        alertname: MemoryLeaks
        exp_alerts:
          - exp_labels: {severity: warning, name: shop, kind: leak, owner: Order}
            exp_annotations:
              summary: "shop loses 512B of Order a second"
              action: "Run `rootscan blame` on it, for the line that allocates."
  - interval: 5m
    input_series:
      - {series: 'rootscan_scan_complete{name="denied"}', values: 0x48}
      - {series: 'rootscan_process_running{name="denied"}', values: 1x48}
      - {series: 'rootscan_update_timestamp_seconds{name="denied"}', values: 0+300x48}
      - {series: 'rootscan_scan_complete{name="ended"}', values: 0x48}
      - {series: 'rootscan_process_running{name="ended"}', values: 0x48}
      - {series: 'rootscan_update_timestamp_seconds{name="killed"}', values: 0x48}
    alert_rule_test:
      - eval_time: 3h
        alertname: MemoryUnwatched
        exp_alerts:
          - exp_labels: {severity: info, name: denied}
            exp_annotations:
              summary: "denied: scans fail or are incomplete"
              action: "The watch's log says why. For a pause or memory over the limit, raise that limit."
      - {eval_time: 3h, alertname: MemoryWatchStalled, exp_alerts: []}
      - eval_time: 4h
        alertname: MemoryWatchStalled
        exp_alerts:
          - exp_labels: {severity: info, name: killed}
            exp_annotations:
              summary: "killed: no scan for over three hours"
              action: "Start the watch again, or raise its --pause-budget."
