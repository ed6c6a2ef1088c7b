"""The Prometheus rule files."""
