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
      - {series: 'driftmon_incident{monitor="shop", incident="1", kind="broken", severity="page", summary="It changed"}', values: 1 1 stale _x17 1 stale}
      - {series: 'driftmon_incident{monitor="shop", incident="2", kind="broken", severity="ticket", summary="It changed"}', values: 1 1 stale _x17 1 stale}
      - {series: 'driftmon_incident{monitor="shop", incident="3", kind="drift", severity="page", summary="It changed"}', values: 1 1 stale _x17 1 stale}
      - {series: 'driftmon_incident{monitor="shop", incident="4", kind="drift", severity="ticket", summary="It changed"}', values: 1 1 stale _x17 1 stale}
      - {series: 'driftmon_incident{monitor="shop", incident="5", kind="performance", severity="page", summary="It changed"}', values: 1 1 stale _x17 1 stale}
      - {series: 'driftmon_incident{monitor="shop", incident="6", kind="performance", severity="ticket", summary="It changed"}', values: 1 1 stale _x17 1 stale}
      - {series: 'driftmon_incident{monitor="shop", incident="mended", kind="drift", severity="page"}', values: 1 stale}
      - {series: 'driftmon_info{monitor="shop", report_url="http://r"}', values: 1 1 stale _x17 1 1}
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
      - eval_time: 15m # the sentence and the link outlast the outage too
        alertname: DriftmonDataBroken
        exp_alerts:
          - exp_labels: {severity: critical, monitor: shop, incident: "1", kind: broken}
            exp_annotations:
              summary: "shop: It changed"
              dashboard_url: ""
              report_url: http://r
              runbook_url: docs/runbook.md#driftmondatabroken
    promql_expr_test:
      - eval_time: 20m # each has fired at all 20 evaluations since minute 1
        expr: count_over_time(ALERTS{alertstate="firing", monitor!=""}[19m30s])
        exp_samples:
          - {value: 20, labels: '{alertname="DriftmonDataBroken", alertstate="firing", severity="critical", monitor="shop", incident="1", kind="broken"}'}
          - {value: 20, labels: '{alertname="DriftmonDataSuspect", alertstate="firing", severity="warning", monitor="shop", incident="2", kind="broken"}'}
          - {value: 20, labels: '{alertname="DriftmonDriftCritical", alertstate="firing", severity="critical", monitor="shop", incident="3", kind="drift"}'}
          - {value: 20, labels: '{alertname="DriftmonDriftWarning", alertstate="firing", severity="warning", monitor="shop", incident="4", kind="drift"}'}
          - {value: 20, labels: '{alertname="DriftmonPerformanceCritical", alertstate="firing", severity="critical", monitor="shop", incident="5", kind="performance"}'}
          - {value: 20, labels: '{alertname="DriftmonPerformanceWarning", alertstate="firing", severity="warning", monitor="shop", incident="6", kind="performance"}'}
          - {value: 20, labels: '{alertname="DriftmonNoData", alertstate="firing", severity="critical", monitor="empty"}'}
      - {eval_time: 21m, expr: ALERTS}
