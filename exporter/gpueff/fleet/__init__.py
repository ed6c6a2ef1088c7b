"""`gpueff report --prometheus`: a fleet's GPU-hours, from the counters that Prometheus scraped."""
