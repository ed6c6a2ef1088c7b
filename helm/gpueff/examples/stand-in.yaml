# In place of NVIDIA's dcgm-exporter chart: its name, port and series. Uninstall that one first.
# It serves none of gpueff's own series. For both kinds, use mode serve with dcgmCounters.
mode: dcgm-exporter
fullnameOverride: dcgm-exporter
port: 9400

# What was `arguments` there. Pod labels and DRA need access.kubernetesApi too.
extraArgs: [--collect-interval=5000]

serviceMonitor:
  enabled: true
# For queries that expect the job name and the exported_pod labels of NVIDIA's ServiceMonitor:
# scrape:
#   jobName: dcgm-exporter
#   honorLabels: false

# What was customMetrics there. Leave it out for the default set.
dcgmCounters: |
  DCGM_FI_DEV_GPU_UTIL, gauge, Percent of time with a kernel or a copy running.
  DCGM_FI_DEV_FB_USED, gauge, Used GPU memory in MiB.
  DCGM_FI_DEV_POWER_USAGE, gauge, Power that the card draws in W.
  DCGM_FI_PROF_SM_ACTIVE, gauge, Share of cycles with a warp on an SM.
