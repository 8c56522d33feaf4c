# Critical alerts page, and warnings become tickets.
# Put your own pager and ticket system in place of the two webhooks.
route:
  receiver: ticket
  # A monitor's incidents that began in one window are one notification. A later incident is a notification of its own,
  # so it is not lost in a page that someone has already acknowledged.
  group_by: [monitor, since]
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
  # Whoever is paged for a window needs no ticket for the rest of what began in it.
  - source_matchers: [severity="critical", 'incident=~".+"']
    target_matchers: [severity="warning", 'incident=~".+"']
    equal: [monitor, since]

receivers:
  - name: page
    webhook_configs:
      - url: http://localhost:5001/page
  - name: ticket
    webhook_configs:
      - url: http://localhost:5001/ticket
