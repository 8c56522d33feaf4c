# Cases for `promtool test rules`. Each alert fires in one, and stays quiet beside a series that differs in one thing.
rule_files: [../../configs/prometheus/alerts.yml]
evaluation_interval: 5m

tests:
  - name: each open incident is one alert, named by its kind and severity
    interval: 5m
    input_series:
      - {series: 'driftmon_incident{monitor="shop", incident="1", kind="broken", severity="page", summary="It changed"}', values: 1 stale}
      - {series: 'driftmon_incident{monitor="shop", incident="2", kind="broken", severity="ticket", summary="It changed"}', values: 1 stale}
      - {series: 'driftmon_incident{monitor="shop", incident="3", kind="drift", severity="page", summary="It changed"}', values: 1 stale}
      - {series: 'driftmon_incident{monitor="shop", incident="4", kind="drift", severity="ticket", summary="It changed"}', values: 1 stale}
      - {series: 'driftmon_incident{monitor="shop", incident="5", kind="performance", severity="page", summary="It changed"}', values: 1 stale}
      - {series: 'driftmon_incident{monitor="shop", incident="6", kind="performance", severity="ticket", summary="It changed"}', values: 1 stale}
      - {series: 'driftmon_incident{monitor="shop", incident="7", kind="broken", severity="none", summary="It changed"}', values: 1 1}
      - {series: 'driftmon_incident{monitor="shop", incident="8", kind="drift", severity="none", summary="It changed"}', values: 1 1}
      - {series: 'driftmon_incident{monitor="shop", incident="9", kind="performance", severity="none", summary="It changed"}', values: 1 1}
      - {series: 'driftmon_status{monitor="shop", kind="distribution", feature="price"}', values: 2 2}
      - {series: 'driftmon_info{monitor="shop", dashboard_url="http://d/?a=1&b=2", report_url="http://r"}', values: 1 1}
    alert_rule_test:
      - eval_time: 0m
        alertname: DriftmonDataBroken
        exp_alerts:
          - exp_labels: {severity: critical, monitor: shop, incident: "1", kind: broken}
            exp_annotations:
              <<: &common {summary: "shop: It changed", dashboard_url: "http://d/?a=1&b=2", report_url: "http://r"}
              runbook_url: docs/runbook.md#driftmondatabroken
      - eval_time: 0m
        alertname: DriftmonDataSuspect
        exp_alerts:
          - exp_labels: {severity: warning, monitor: shop, incident: "2", kind: broken}
            exp_annotations:
              <<: *common
              runbook_url: docs/runbook.md#driftmondatasuspect
      - eval_time: 0m
        alertname: DriftmonDriftCritical
        exp_alerts:
          - exp_labels: {severity: critical, monitor: shop, incident: "3", kind: drift}
            exp_annotations:
              <<: *common
              runbook_url: docs/runbook.md#driftmondriftcritical
      - eval_time: 0m
        alertname: DriftmonDriftWarning
        exp_alerts:
          - exp_labels: {severity: warning, monitor: shop, incident: "4", kind: drift}
            exp_annotations:
              <<: *common
              runbook_url: docs/runbook.md#driftmondriftwarning
      - eval_time: 0m
        alertname: DriftmonPerformanceCritical
        exp_alerts:
          - exp_labels: {severity: critical, monitor: shop, incident: "5", kind: performance}
            exp_annotations:
              <<: *common
              runbook_url: docs/runbook.md#driftmonperformancecritical
      - eval_time: 0m
        alertname: DriftmonPerformanceWarning
        exp_alerts:
          - exp_labels: {severity: warning, monitor: shop, incident: "6", kind: performance}
            exp_annotations:
              <<: *common
              runbook_url: docs/runbook.md#driftmonperformancewarning
      - {eval_time: 5m, alertname: DriftmonDataBroken}
      - {eval_time: 5m, alertname: DriftmonDataSuspect}
      - {eval_time: 5m, alertname: DriftmonDriftCritical}
      - {eval_time: 5m, alertname: DriftmonDriftWarning}
      - {eval_time: 5m, alertname: DriftmonPerformanceCritical}
      - {eval_time: 5m, alertname: DriftmonPerformanceWarning}

  - name: an incident stays the same alert when its sentence changes, and when two routes carry it
    interval: 5m
    input_series:
      - {series: 'driftmon_incident{job="driftmon", monitor="shop", team="risk", incident="1", since="then", kind="drift", severity="page", summary="Up by 1", features="price"}', values: 1 stale}
      - {series: 'driftmon_incident{job="driftmon", monitor="shop", team="risk", incident="1", since="then", kind="drift", severity="page", summary="Up by <2> & {{ more }}", features="weight, price"}', values: _ 1}
      - {series: 'driftmon_incident{job="node", monitor="shop", team="risk", incident="1", since="then", kind="drift", severity="page", summary="Up by <2> & {{ more }}", features="weight, price"}', values: _ 1}
      - {series: 'driftmon_info{monitor="shop", report_url="http://r/1"}', values: 1 stale}
      - {series: 'driftmon_info{monitor="shop", report_url="http://r/2"}', values: _ 1}
    alert_rule_test:
      - eval_time: 5m
        alertname: DriftmonDriftCritical
        exp_alerts:
          - exp_labels: {severity: critical, monitor: shop, team: risk, incident: "1", since: then, kind: drift}
            exp_annotations:
              summary: "shop: Up by <2> & {{ more }}"
              dashboard_url: ""
              report_url: http://r/2
              runbook_url: docs/runbook.md#driftmondriftcritical
    promql_expr_test:
      - eval_time: 5m # it has been active since minute 0
        expr: max by (incident) (ALERTS_FOR_STATE{monitor="shop"})
        exp_samples: [{labels: '{incident="1"}', value: 0}]

  - name: a window without data pages, unless it is in a known outage or an incident says so already
    interval: 5m
    input_series:
      - {series: 'driftmon_monitor_status{monitor="shop"}', values: 0 -1 stale}
      - {series: 'driftmon_monitor_status{monitor="outage"}', values: 0 -1 stale}
      - {series: 'driftmon_muted{monitor="outage"}', values: _ 1 stale}
      - {series: 'driftmon_monitor_status{monitor="empty"}', values: 0 -1 stale}
      - {series: 'driftmon_incident{monitor="empty", incident="1", kind="broken", severity="page"}', values: _ 2 stale}
      - {series: 'driftmon_incident{monitor="shop", incident="1", kind="broken", severity="ticket", features="price"}', values: 1 1 stale}
    alert_rule_test:
      - {eval_time: 0m, alertname: DriftmonNoData}
      - eval_time: 5m
        alertname: DriftmonNoData
        exp_alerts:
          - exp_labels: {severity: critical, monitor: shop}
            exp_annotations:
              summary: "shop: nothing in the last window could be checked"
              dashboard_url: ""
              report_url: ""
              runbook_url: docs/runbook.md#driftmonnodata
    promql_expr_test:
      - {eval_time: 10m, expr: 'ALERTS{alertstate="firing"}'} # retired

  - name: a monitor has stopped when its own due time has passed
    interval: 5m
    input_series:
      - {series: 'driftmon_due_timestamp_seconds{monitor="hourly"}', values: 5400x30}
      - {series: 'driftmon_due_timestamp_seconds{monitor="daily"}', values: 108000x30}
    alert_rule_test:
      - {eval_time: 85m, alertname: DriftmonMonitorStopped}
      - eval_time: 2h
        alertname: DriftmonMonitorStopped
        exp_alerts:
          - exp_labels: {severity: critical, monitor: hourly}
            exp_annotations:
              summary: "hourly: its next result is overdue by 30m 0s"
              dashboard_url: ""
              report_url: ""
              runbook_url: docs/runbook.md#driftmonmonitorstopped

  - name: expected monitors that never ran, were lost in a restart or do not load
    interval: 5m
    input_series:
      - {series: 'driftmon_expected{inventory="default", monitor="new", team="risk"}', values: 1x20}
      - {series: 'driftmon_expected{inventory="default", monitor="lost"}', values: 1x20}
      - {series: 'driftmon_expected{inventory="default", monitor="well"}', values: 1x20}
      - {series: 'driftmon_expected{inventory="default", monitor="typo.yml"}', values: _ _ 0x18}
      - {series: 'driftmon_monitor_status{monitor="lost"}', values: 0 0 stale}
      - {series: 'driftmon_monitor_status{monitor="well"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 25m, alertname: DriftmonMonitorMissing}
      - eval_time: 1h
        alertname: DriftmonMonitorMissing
        exp_alerts:
          - exp_labels: {severity: warning, inventory: default, monitor: new, team: risk}
            exp_annotations:
              summary: "new: it has no metrics, because it never ran or the gateway lost them"
              runbook_url: docs/runbook.md#driftmonmonitormissing
          - exp_labels: {severity: warning, inventory: default, monitor: lost}
            exp_annotations:
              summary: "lost: it has no metrics, because it never ran or the gateway lost them"
              runbook_url: docs/runbook.md#driftmonmonitormissing
      - {eval_time: 5m, alertname: DriftmonConfigBroken}
      - eval_time: 10m
        alertname: DriftmonConfigBroken
        exp_alerts:
          - exp_labels: {severity: warning, inventory: default, monitor: typo.yml}
            exp_annotations:
              summary: "typo.yml: the config does not load, so this monitor is not running"
              runbook_url: docs/runbook.md#driftmonconfigbroken

  - name: the gateway goes down and takes the inventory with it
    interval: 5m
    input_series:
      - {series: 'driftmon_inventory_timestamp_seconds{inventory="default"}', values: 0+300x12 stale}
    alert_rule_test:
      - {eval_time: 115m, alertname: DriftmonInventoryStale}
      - eval_time: 3h
        alertname: DriftmonInventoryStale
        exp_alerts:
          - exp_labels: {severity: critical, inventory: default}
            exp_annotations:
              summary: The monitors of inventory default were last listed 2h 0m 0s ago
              runbook_url: docs/runbook.md#driftmoninventorystale
      - {eval_time: 3h, alertname: DriftmonInventoryAbsent}
      - eval_time: 27h
        alertname: DriftmonInventoryAbsent
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Nothing says which monitors to expect, so one that is lost would go unnoticed
              runbook_url: docs/runbook.md#driftmoninventoryabsent
