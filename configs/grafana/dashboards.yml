# Goes in Grafana's provisioning/dashboards folder. Copy dashboards/*.json to the path below.
apiVersion: 1
providers:
  - name: driftmon
    folder: driftmon
    type: file
    options:
      path: /var/lib/grafana/dashboards/driftmon
