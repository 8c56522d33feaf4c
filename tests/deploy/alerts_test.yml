# Cases for `promtool test rules`. Each alert fires in one, and stays quiet beside a series that differs in one thing.
rule_files: [../../configs/prometheus/alerts.yml]
evaluation_interval: 5m

tests:
  - name: checks alert by their status, unless they are muted
    interval: 5m
    input_series:
      - {series: 'driftmon_status{job="driftmon", monitor="shop", team="risk", kind="distribution", feature="price"}', values: 2 1 0 -1 stale}
      - {series: 'driftmon_status{job="node", monitor="shop", team="risk", kind="distribution", feature="price"}', values: 2 1 0 -1 stale}
      - {series: 'driftmon_status{monitor="shop", kind="joint", feature="all", segment="shop=north"}', values: 2 0 0 -1 stale}
      - {series: 'driftmon_driver_rank{monitor="shop", kind="joint", feature="all", segment="shop=north", driver="weight"}', values: 1}
      - {series: 'driftmon_driver_rank{monitor="shop", kind="joint", feature="all", segment="shop=north", driver="price"}', values: 2}
      - {series: 'driftmon_status{monitor="shop", kind="missing", feature="price"}', values: 2 0 0 -1 stale}
      - {series: 'driftmon_status{monitor="shop", kind="volume"}', values: 0 1 0 -1 stale}
      - {series: 'driftmon_status{monitor="shop", kind="distribution", feature="minor"}', values: 2 1 0 -1 stale}
      - {series: 'driftmon_muted{monitor="shop", kind="distribution", feature="minor"}', values: 1 1 stale}
      - {series: 'driftmon_status{monitor="shop", kind="values", feature="minor"}', values: 2 1 0 -1 stale}
      - {series: 'driftmon_muted{monitor="shop", kind="values", feature="minor"}', values: 1 1 stale}
      - {series: 'driftmon_monitor_status{monitor="shop"}', values: 2 1 0 -1 stale}
      - {series: 'driftmon_monitor_status{monitor="outage"}', values: 0 0 0 -1 stale}
      - {series: 'driftmon_muted{monitor="outage"}', values: _ _ _ 1 stale}
      - {series: 'driftmon_info{monitor="shop", dashboard_url="http://d/?a=1&b=2", report_url="http://r"}', values: 1x4}
    alert_rule_test:
      - eval_time: 0m
        alertname: DriftmonDriftCritical
        exp_alerts:
          - exp_labels: {severity: critical, monitor: shop, team: risk, kind: distribution, feature: price}
            exp_annotations:
              summary: "shop: price has drifted"
              <<: &links {dashboard_url: "http://d/?a=1&b=2", report_url: "http://r"}
              runbook_url: docs/runbook.md#driftmondriftcritical
          - exp_labels: {severity: critical, monitor: shop, kind: joint, feature: all, segment: shop=north}
            exp_annotations:
              summary: "shop: the column group all has drifted in shop=north, led by weight, price"
              <<: *links
              runbook_url: docs/runbook.md#driftmondriftcritical
      - eval_time: 5m
        alertname: DriftmonDriftWarning
        exp_alerts:
          - exp_labels: {severity: warning, monitor: shop, team: risk, kind: distribution, feature: price}
            exp_annotations:
              summary: "shop: price has drifted"
              <<: *links
              runbook_url: docs/runbook.md#driftmondriftwarning
      - eval_time: 0m
        alertname: DriftmonDataBroken
        exp_alerts:
          - exp_labels: {severity: critical, monitor: shop, kind: missing, feature: price}
            exp_annotations:
              summary: "shop: price fails its missing check"
              <<: *links
              runbook_url: docs/runbook.md#driftmondatabroken
      - eval_time: 5m
        alertname: DriftmonDataSuspect
        exp_alerts:
          - exp_labels: {severity: warning, monitor: shop, kind: volume}
            exp_annotations:
              summary: "shop: the row count fails its volume check"
              <<: *links
              runbook_url: docs/runbook.md#driftmondatasuspect
      - eval_time: 15m
        alertname: DriftmonNoData
        exp_alerts:
          - exp_labels: {severity: critical, monitor: shop}
            exp_annotations:
              summary: "shop: the last window had too little data to check"
              <<: *links
              runbook_url: docs/runbook.md#driftmonnodata
      - {eval_time: 5m, alertname: DriftmonDriftCritical}
      - {eval_time: 0m, alertname: DriftmonDriftWarning}
      - {eval_time: 5m, alertname: DriftmonDataBroken}
      - {eval_time: 0m, alertname: DriftmonDataSuspect}
      - {eval_time: 10m, alertname: DriftmonNoData}
    promql_expr_test:
      - {eval_time: 10m, expr: 'ALERTS{alertstate="firing"}'} # all is ok
      - eval_time: 15m # without data, one alert and no other
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="DriftmonNoData"}', value: 1}]
      - {eval_time: 20m, expr: 'ALERTS{alertstate="firing"}'} # retired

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
