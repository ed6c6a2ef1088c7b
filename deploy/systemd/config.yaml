# /etc/gpueff/config.yaml. docs/configuration.md lists every key.

# Every interface, so that Prometheus can reach it. docs/security.md says what that shows.
listen: ":19400"

# On a Slurm node with the prolog and epilog of deploy/slurm:
# hpc_job_mapping_dir: /run/gpueff/jobs

# GpuLowMfu judges only the class training.
# workload_classes:
#   - class: training
#     match:
#       workload_kind: slurm

# prices:
#   default: 2.50
