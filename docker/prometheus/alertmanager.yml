# Alerts show on Alertmanager's page and go nowhere else until the receiver gets a destination.
route:
  receiver: nobody
  group_by: [alertname]

receivers:
  - name: nobody
