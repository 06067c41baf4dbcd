# Alert rules for the metrics of `rootscan watch --prometheus`; see docs/guides/fleet.md.
groups:
  - name: rootscan
    rules:
      - alert: MemoryGrows
        # More than 10 MiB an hour.
        expr: rootscan_growth_bytes_per_second{kind!="leak"} > 10 * 1024 * 1024 / 3600
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }}: {{ or $labels.owner $labels.kind }} grows by {{ $value | humanize1024 }}B a second"
          action: "Run `rootscan heap` on it, for the evidence and what to change."

      - alert: MemoryLeaks
        # More than 1 MiB an hour.
        expr: rootscan_growth_bytes_per_second{kind="leak"} > 1024 * 1024 / 3600
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }} loses {{ $value | humanize1024 }}B of {{ or $labels.owner \"memory\" }} a second"
          action: "Run `rootscan blame` on it, for the line that allocates."

      - alert: MemoryUnwatched
        expr: rootscan_scan_complete == 0 and rootscan_process_running == 1
        for: 2h
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.name }}: scans fail or are incomplete"
          action: "The watch's log says why. For a pause or memory over the limit, raise that limit."

      - alert: MemoryWatchStalled
        expr: time() - rootscan_update_timestamp_seconds > 3 * 3600
        for: 10m
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.name }}: no scan for over three hours"
          action: "Start the watch again, or raise its --pause-budget."
