"""The Grafana dashboards. Only this package needs grafana-foundation-sdk."""
