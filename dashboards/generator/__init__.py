"""The code from which dashboards/grafana and dashboards/rules are written."""
