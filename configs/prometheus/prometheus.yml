# A whole Prometheus config for driftmon. To add driftmon to your own, copy the rule file and the scrape job.
global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: pushgateway
    honor_labels: true # keep the pushed `job` label
    static_configs:
      - targets: ["localhost:9091"]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["localhost:9093"]
