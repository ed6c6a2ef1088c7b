# Beside the NVIDIA GPU Operator. Prepare the Operator as gpu-operator/values.yaml says.
runtimeClassName: nvidia
# With the Operator's NRI plugin there is no such class. Install into the Operator's namespace, and use:
# podAnnotations:
#   nvidia.cdi.k8s.io/container.gpueff: management.nvidia.com/gpu=all

# The Operator changes this label while it upgrades the driver or repartitions MIG, so gpueff
# leaves the node and lets go of the driver. Operator 26.7 adds a label for this very purpose,
# nvidia.com/gpu.deploy.client; this one is on older versions too.
nodeSelector:
  nvidia.com/gpu.deploy.dcgm-exporter: "true"

# GPUs before Hopper give SM and tensor activity only through DCGM. Leave this out on newer ones.
config:
  dcgm_exporter_url: http://nvidia-dcgm-exporter.gpu-operator.svc:9400/metrics
