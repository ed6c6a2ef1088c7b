# Values for the GPU Operator's chart, not for gpueff's. First:
#   kubectl -n gpu-operator create configmap gpueff-counters --from-file=dcgm-metrics.csv
dcgmExporter:
  config:
    name: gpueff-counters
  env:
    - {name: DCGM_EXPORTER_COLLECTORS, value: /etc/dcgm-exporter/dcgm-metrics.csv}
    # The default of 30 s is longer than the window on which a state is judged.
    - {name: DCGM_EXPORTER_INTERVAL, value: "5000"}
  service:
    # Without this, the Service answers with any node's GPUs.
    internalTrafficPolicy: Local
