# In place of NVIDIA's dcgm-exporter chart: its name, port and series. Uninstall that one first.
mode: dcgm-exporter
fullnameOverride: dcgm-exporter
port: 9400

serviceMonitor:
  enabled: true
# For queries that expect the job name and the exported_pod labels of NVIDIA's ServiceMonitor:
# scrape:
#   jobName: dcgm-exporter
#   honorLabels: false

# What was customMetrics there. Leave it out for the default set.
dcgmCounters: |
  DCGM_FI_DEV_GPU_UTIL, gauge, GPU utilization (in %).
  DCGM_FI_DEV_FB_USED, gauge, Framebuffer memory used (in MiB).
  DCGM_FI_DEV_POWER_USAGE, gauge, Power draw (in W).
  DCGM_FI_PROF_SM_ACTIVE, gauge, Share of cycles with a warp on an SM.
