"""Measurements that the docs quote. Run them as `python -m benchmarks.NAME`."""
