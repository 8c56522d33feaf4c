# The rules read each check's exported status, so thresholds live in the monitors' YAML and nowhere else.
# A monitor's own `labels` pass through to its alerts.
groups:
  - name: driftmon
    rules:
      # Monitors that should have metrics and have none. Their open alerts stay open, since nothing says that the
      # trouble is over. `keep_firing_for` would do that too, but would also hold an alert after a clean window.
      - record: driftmon:unseen
        expr: >-
          group by (monitor) (
            driftmon_expected
            or (last_over_time(driftmon_expected[1d]) unless on (job, inventory) driftmon_inventory_timestamp_seconds)
          ) unless on (monitor) driftmon_monitor_status

      - alert: DriftmonDriftCritical
        expr: >-
          max without (job, instance) (driftmon_status{kind=~"distribution|joint"} == 2 unless driftmon_muted)
          or max without (alertname, alertstate, severity) (ALERTS{alertname="DriftmonDriftCritical"} and on (monitor) driftmon:unseen)
        labels: {severity: critical}
        annotations:
          summary: &drifted >-
            {{ $labels.monitor }}: {{ if eq $labels.kind "joint" }}the column group {{ end }}{{ $labels.feature }} has drifted
            {{- if $labels.segment }} in {{ $labels.segment }}{{ end }}
            {{- range $rank, $driver := printf "sort(min by (driver) (driftmon_driver_rank{monitor=%q, kind=%q, feature=%q, segment=%q}))" $labels.monitor $labels.kind $labels.feature $labels.segment | query }}
            {{- if $rank }},{{ else }}, led by{{ end }} {{ $driver.Labels.driver }}{{ end }}
          dashboard_url: &dashboard >-
            {{ range printf "topk(1, driftmon_info{monitor=%q})" $labels.monitor | query }}{{ .Labels.dashboard_url }}{{ end }}
          report_url: &report >-
            {{ range printf "topk(1, driftmon_info{monitor=%q})" $labels.monitor | query }}{{ .Labels.report_url }}{{ end }}
          runbook_url: docs/runbook.md#driftmondriftcritical

      - alert: DriftmonDriftWarning
        expr: >-
          max without (job, instance) (driftmon_status{kind=~"distribution|joint"} == 1 unless driftmon_muted)
          or max without (alertname, alertstate, severity) (ALERTS{alertname="DriftmonDriftWarning"} and on (monitor) driftmon:unseen)
        labels: {severity: warning}
        annotations:
          summary: *drifted
          dashboard_url: *dashboard
          report_url: *report
          runbook_url: docs/runbook.md#driftmondriftwarning

      - alert: DriftmonDataBroken
        expr: >-
          max without (job, instance) (driftmon_status{kind!~"distribution|joint"} == 2 unless driftmon_muted)
          or max without (alertname, alertstate, severity) (ALERTS{alertname="DriftmonDataBroken"} and on (monitor) driftmon:unseen)
        labels: {severity: critical}
        annotations:
          summary: &broken >-
            {{ $labels.monitor }}: {{ or $labels.feature "the row count" }} fails its {{ $labels.kind }} check
            {{- if $labels.segment }} in {{ $labels.segment }}{{ end }}
          dashboard_url: *dashboard
          report_url: *report
          runbook_url: docs/runbook.md#driftmondatabroken

      - alert: DriftmonDataSuspect
        expr: >-
          max without (job, instance) (driftmon_status{kind!~"distribution|joint"} == 1 unless driftmon_muted)
          or max without (alertname, alertstate, severity) (ALERTS{alertname="DriftmonDataSuspect"} and on (monitor) driftmon:unseen)
        labels: {severity: warning}
        annotations:
          summary: *broken
          dashboard_url: *dashboard
          report_url: *report
          runbook_url: docs/runbook.md#driftmondatasuspect

      - alert: DriftmonNoData
        expr: >-
          max without (job, instance) (driftmon_monitor_status == -1 unless driftmon_muted)
          or max without (alertname, alertstate, severity) (ALERTS{alertname="DriftmonNoData"} and on (monitor) driftmon:unseen)
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.monitor }}: the last window had too little data to check"
          dashboard_url: *dashboard
          report_url: *report
          runbook_url: docs/runbook.md#driftmonnodata

      # Pushed metrics never go stale, so each result says when the next one is overdue.
      - alert: DriftmonMonitorStopped
        expr: time() - max without (job, instance) (driftmon_due_timestamp_seconds) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.monitor }}: its next result is overdue by {{ $value | humanizeDuration }}"
          dashboard_url: *dashboard
          report_url: *report
          runbook_url: docs/runbook.md#driftmonmonitorstopped

      - alert: DriftmonMonitorMissing
        expr: max without (job, instance) (driftmon_expected == 1) unless on (monitor) driftmon_monitor_status
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.monitor }}: it has no metrics, because it never ran or the gateway lost them"
          runbook_url: docs/runbook.md#driftmonmonitormissing

      - alert: DriftmonConfigBroken
        expr: max without (job, instance) (driftmon_expected == 0)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.monitor }}: the config does not load, so this monitor is not running"
          runbook_url: docs/runbook.md#driftmonconfigbroken

      - alert: DriftmonMetricsLost
        expr: >-
          group by (inventory) (
            last_over_time(driftmon_inventory_timestamp_seconds[1d])
            unless on (job, inventory) driftmon_inventory_timestamp_seconds
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The metrics of inventory {{ $labels.inventory }} are gone: the gateway or node exporter is down, or was emptied"
          runbook_url: docs/runbook.md#driftmonmetricslost

      # The range keeps this firing when the gateway is down, and every other series is gone with it.
      - alert: DriftmonInventoryStale
        expr: time() - max by (inventory) (max_over_time(driftmon_inventory_timestamp_seconds[1d])) > 3600
        labels: {severity: critical}
        annotations:
          summary: "The monitors of inventory {{ $labels.inventory }} were last listed {{ $value | humanizeDuration }} ago"
          runbook_url: docs/runbook.md#driftmoninventorystale

      - alert: DriftmonInventoryAbsent
        expr: absent_over_time(driftmon_inventory_timestamp_seconds[1d])
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Nothing says which monitors to expect, so one that is lost would go unnoticed
          runbook_url: docs/runbook.md#driftmoninventoryabsent
