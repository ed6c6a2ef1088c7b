"""Logs that are tables: nvidia-smi's CSV and dmon, dcgmi dmon, and our own traces."""
