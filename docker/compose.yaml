# The exporter with Prometheus, Alertmanager and Grafana, for one machine. Choose one profile:
#   docker compose -f docker/compose.yaml --profile demo up --build    # recorded GPUs
#   docker compose -f docker/compose.yaml --profile gpu up --build     # this machine's GPUs
name: gpueff

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-exporter: &exporter
  <<: *confined
  build:
    context: ..
    dockerfile: docker/Dockerfile
  # Never a stranger's image of the same name.
  pull_policy: build
  read_only: true
  ports: ["127.0.0.1:19400:19400"]
  networks:
    default:
      aliases: [exporter]

services:
  gpueff-demo:
    <<: *exporter
    profiles: [demo]
    command: [serve, --demo]
    environment:
      NVIDIA_VISIBLE_DEVICES: void

  gpueff:
    <<: *exporter
    profiles: [gpu]
    # The driver gives the host's process ids; these two turn them into names and users.
    pid: host
    volumes: ["/etc/passwd:/etc/passwd:ro"]
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu, utility]}

  prometheus:
    <<: *confined
    profiles: [demo, gpu]
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=35d
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../dashboards/rules:/etc/prometheus/rules:ro
      - prometheus:/prometheus

  alertmanager:
    <<: *confined
    profiles: [demo, gpu]
    image: prom/alertmanager:v0.28.1
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./prometheus/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
      - alertmanager:/alertmanager

  grafana:
    <<: *confined
    profiles: [demo, gpu]
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/gpueff.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/gpueff.yml:ro
      - ../dashboards/grafana:/etc/grafana/gpueff:ro
      - grafana:/var/lib/grafana

volumes:
  prometheus:
  alertmanager:
  grafana:
