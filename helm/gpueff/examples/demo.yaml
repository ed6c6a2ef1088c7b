# For a cluster without GPUs: every node reports 8 recorded GPUs, marked as replayed.
# Keep it out of a Prometheus that also holds real ones.
mode: demo
