# The scrape, rules and dashboards, for a kube-prometheus-stack release named `monitoring`.
serviceMonitor:
  enabled: true
  labels: {release: monitoring}
prometheusRule:
  enabled: true
  labels: {release: monitoring}
  thresholds:
    low_mfu: 0.25
  exempt:
    - {namespace: "dev|ci-.*"}
dashboards:
  enabled: true

# Teams from a pod label, classes from the owners' kinds and a rule, and money in the dashboards.
access:
  kubernetesApi: true
config:
  team_label: team
  workload_classes:
    - {class: training, match: {workload_kind: job|jobset, namespace: "research-.*"}}
  prices:
    default: 2.50
