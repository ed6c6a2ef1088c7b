apiVersion: 1
providers:
  - name: gpueff
    type: file
    folder: gpueff
    options:
      path: /etc/grafana/gpueff
