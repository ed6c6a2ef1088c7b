"""The driver, through NVIDIA's NVML binding."""
