# Each open incident is one alert. driftmon decides what is an incident, so thresholds live only in the monitors' YAML.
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

      # An incident's sentence and columns change from window to window, and an alert with new labels is a new alert.
      # So the rules drop those labels, and the annotations look them up: in the last day, if the metrics are gone.
      - alert: DriftmonDataBroken
        expr: >-
          max without (job, instance, severity, summary, features) (driftmon_incident{kind="broken", severity="page"})
          or max without (alertname, alertstate, severity) (ALERTS{alertname="DriftmonDataBroken"} and on (monitor) driftmon:unseen)
        labels: {severity: critical}
        annotations:
          summary: &sentence >-
            {{ $labels.monitor }}: {{ $own := printf "driftmon_incident{monitor=%q, incident=%q}" $labels.monitor $labels.incident }}
            {{- range printf "topk(1, %s or on () last_over_time(%s[1d]))" $own $own | query }}{{ .Labels.summary }}{{ end }}
          dashboard_url: &dashboard >-
            {{ $own := printf "driftmon_info{monitor=%q}" $labels.monitor }}
            {{- range printf "topk(1, %s or on () last_over_time(%s[1d]))" $own $own | query }}{{ .Labels.dashboard_url }}{{ end }}
          report_url: &report >-
            {{ $own := printf "driftmon_info{monitor=%q}" $labels.monitor }}
            {{- range printf "topk(1, %s or on () last_over_time(%s[1d]))" $own $own | query }}{{ .Labels.report_url }}{{ end }}
          runbook_url: docs/runbook.md#driftmondatabroken

      - alert: DriftmonDataSuspect
        expr: >-
          max without (job, instance, severity, summary, features) (driftmon_incident{kind="broken", severity="ticket"})
          or max without (alertname, alertstate, severity) (ALERTS{alertname="DriftmonDataSuspect"} and on (monitor) driftmon:unseen)
        labels: {severity: warning}
        annotations:
          summary: *sentence
          dashboard_url: *dashboard
          report_url: *report
          runbook_url: docs/runbook.md#driftmondatasuspect

      - alert: DriftmonDriftCritical
        expr: >-
          max without (job, instance, severity, summary, features) (driftmon_incident{kind="drift", severity="page"})
          or max without (alertname, alertstate, severity) (ALERTS{alertname="DriftmonDriftCritical"} and on (monitor) driftmon:unseen)
        labels: {severity: critical}
        annotations:
          summary: *sentence
          dashboard_url: *dashboard
          report_url: *report
          runbook_url: docs/runbook.md#driftmondriftcritical

      - alert: DriftmonDriftWarning
        expr: >-
          max without (job, instance, severity, summary, features) (driftmon_incident{kind="drift", severity="ticket"})
          or max without (alertname, alertstate, severity) (ALERTS{alertname="DriftmonDriftWarning"} and on (monitor) driftmon:unseen)
        labels: {severity: warning}
        annotations:
          summary: *sentence
          dashboard_url: *dashboard
          report_url: *report
          runbook_url: docs/runbook.md#driftmondriftwarning

      - alert: DriftmonPerformanceCritical
        expr: >-
          max without (job, instance, severity, summary, features) (driftmon_incident{kind="performance", severity="page"})
          or max without (alertname, alertstate, severity) (ALERTS{alertname="DriftmonPerformanceCritical"} and on (monitor) driftmon:unseen)
        labels: {severity: critical}
        annotations:
          summary: *sentence
          dashboard_url: *dashboard
          report_url: *report
          runbook_url: docs/runbook.md#driftmonperformancecritical

      - alert: DriftmonPerformanceWarning
        expr: >-
          max without (job, instance, severity, summary, features) (driftmon_incident{kind="performance", severity="ticket"})
          or max without (alertname, alertstate, severity) (ALERTS{alertname="DriftmonPerformanceWarning"} and on (monitor) driftmon:unseen)
        labels: {severity: warning}
        annotations:
          summary: *sentence
          dashboard_url: *dashboard
          report_url: *report
          runbook_url: docs/runbook.md#driftmonperformancewarning

      # An empty window is an incident of broken data. This covers any other window in which nothing was judged.
      - alert: DriftmonNoData
        expr: >-
          max without (job, instance) (driftmon_monitor_status == -1 unless driftmon_muted)
          unless on (monitor) driftmon_incident{kind="broken", features=""}
          or max without (alertname, alertstate, severity) (ALERTS{alertname="DriftmonNoData"} and on (monitor) driftmon:unseen)
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.monitor }}: nothing in the last window could be checked"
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
