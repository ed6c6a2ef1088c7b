global:
  scrape_interval: 15s
  evaluation_interval: 1m

rule_files:
  - rules/*.yaml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: gpueff
    honor_labels: true
    static_configs:
      - targets: ["exporter:19400"]
        labels:
          node: local
