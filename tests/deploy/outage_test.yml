# The gateway is down from minute 2 to minute 20. Before it, one monitor is mended and one is retired.
rule_files: [../../configs/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: open alerts outlast an outage, and end at once when their window is clean or their monitor is retired
    interval: 1m
    input_series:
      - {series: 'driftmon_inventory_timestamp_seconds{job="driftmon", inventory="default"}', values: 0 0 stale _x17 0x2}
      - {series: 'driftmon_expected{job="driftmon", inventory="default", monitor="shop"}', values: 1 1 stale _x17 1x2}
      - {series: 'driftmon_monitor_status{monitor="shop"}', values: 2 2 stale _x17 2 0}
      - {series: 'driftmon_status{monitor="shop", kind="distribution", feature="price"}', values: 2 2 stale _x17 2 0}
      - {series: 'driftmon_status{monitor="shop", kind="distribution", feature="weight"}', values: 1 1 stale _x17 1 0}
      - {series: 'driftmon_status{monitor="shop", kind="distribution", feature="mended"}', values: 2 0 stale _x17 0 0}
      - {series: 'driftmon_status{monitor="shop", kind="missing", feature="price"}', values: 2 2 stale _x17 2 0}
      - {series: 'driftmon_status{monitor="shop", kind="volume"}', values: 1 1 stale _x17 1 0}
      - {series: 'driftmon_expected{job="driftmon", inventory="default", monitor="empty"}', values: 1 1 stale _x17 1x2}
      - {series: 'driftmon_monitor_status{monitor="empty"}', values: -1 -1 stale _x17 -1 0}
      - {series: 'driftmon_expected{job="driftmon", inventory="default", monitor="retired"}', values: 1 stale}
      - {series: 'driftmon_monitor_status{monitor="retired"}', values: -1 stale}
    alert_rule_test:
      - {eval_time: 6m, alertname: DriftmonMetricsLost}
      - eval_time: 7m
        alertname: DriftmonMetricsLost
        exp_alerts:
          - exp_labels: {severity: critical, inventory: default}
            exp_annotations:
              summary: "The metrics of inventory default are gone: the gateway or node exporter is down, or was emptied"
              runbook_url: docs/runbook.md#driftmonmetricslost
    promql_expr_test:
      - eval_time: 20m # each has fired at all 20 evaluations since minute 1
        expr: count_over_time(ALERTS{alertstate="firing", monitor!=""}[19m30s])
        exp_samples:
          - {value: 20, labels: '{alertname="DriftmonDriftCritical", alertstate="firing", severity="critical", monitor="shop", kind="distribution", feature="price"}'}
          - {value: 20, labels: '{alertname="DriftmonDriftWarning", alertstate="firing", severity="warning", monitor="shop", kind="distribution", feature="weight"}'}
          - {value: 20, labels: '{alertname="DriftmonDataBroken", alertstate="firing", severity="critical", monitor="shop", kind="missing", feature="price"}'}
          - {value: 20, labels: '{alertname="DriftmonDataSuspect", alertstate="firing", severity="warning", monitor="shop", kind="volume"}'}
          - {value: 20, labels: '{alertname="DriftmonNoData", alertstate="firing", severity="critical", monitor="empty"}'}
      - {eval_time: 21m, expr: ALERTS}
