# One incident is one page: a monitor's alerts travel together, criticals page, and warnings become tickets.
# Put your own pager and ticket system in place of the two webhooks.
route:
  receiver: ticket
  group_by: [monitor]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 24h
  routes:
    # When Airflow or the gateway fails, every monitor stops. That is one incident too.
    - matchers: ['alertname=~"DriftmonMonitorStopped|DriftmonMonitorMissing|DriftmonMetricsLost|DriftmonInventoryStale"']
      group_by: [severity]
      routes:
        - matchers: [severity="critical"]
          receiver: page
    # To route by a monitor's `labels`, add routes here, with matchers such as [severity="critical", team="risk"].
    - matchers: [severity="critical"]
      receiver: page

inhibit_rules:
  # Whoever is paged for a monitor needs no ticket for its warnings.
  - source_matchers: [severity="critical", 'monitor=~".+"']
    target_matchers: ['alertname=~"DriftmonDriftWarning|DriftmonDataSuspect"']
    equal: [monitor]

receivers:
  - name: page
    webhook_configs:
      - url: http://localhost:5001/page
  - name: ticket
    webhook_configs:
      - url: http://localhost:5001/ticket
