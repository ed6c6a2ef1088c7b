"""The sampling loop, HTTP and the metric families."""
