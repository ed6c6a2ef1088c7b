"""`gpueff record`: samples GPUs and the host into a file, for a time or around a command."""
