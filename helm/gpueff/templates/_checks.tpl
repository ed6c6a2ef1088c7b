{{/* Values that are each valid, but would together lose data or protection without a word. */}}
{{- define "gpueff.checks" -}}
{{- $v := .Values }}
{{- $tls := $v.web.tls }}
{{- if and $v.serviceMonitor.enabled $v.podMonitor.enabled }}
{{- fail "serviceMonitor and podMonitor would scrape every node twice: enable one of them" }}
{{- end }}
{{- if and $tls.requireClientCertificate (not $tls.secretName) }}
{{- fail "web.tls.requireClientCertificate needs web.tls.secretName" }}
{{- end }}
{{- if and $tls.clientAllowedSans (not $tls.requireClientCertificate) }}
{{- fail "web.tls.clientAllowedSans needs web.tls.requireClientCertificate" }}
{{- end }}
{{- if and $v.web.existingSecret (or $v.web.basicAuthUsers $tls.clientAllowedSans) }}
{{- fail "web.existingSecret replaces web.basicAuthUsers and web.tls.clientAllowedSans: put them in its file" }}
{{- end }}
{{- if and $v.readyOnlyWithGpu $tls.requireClientCertificate }}
{{- fail "readyOnlyWithGpu cannot work with web.tls.requireClientCertificate: the kubelet has no certificate" }}
{{- end }}
{{- if or $v.serviceMonitor.enabled $v.podMonitor.enabled }}
{{- if and $tls.secretName (not $v.scrape.tlsConfig) }}
{{- fail "web.tls needs scrape.tlsConfig, or Prometheus cannot scrape: see examples/tls.yaml" }}
{{- end }}
{{- if and $v.web.basicAuthUsers (not $v.scrape.basicAuth) }}
{{- fail "web.basicAuthUsers needs scrape.basicAuth, or Prometheus cannot scrape: see examples/tls.yaml" }}
{{- end }}
{{- end }}
{{- if and $v.dcgmCounters (ne $v.mode "dcgm-exporter") }}
{{- fail "dcgmCounters needs mode: dcgm-exporter" }}
{{- end }}
{{- if ne $v.mode "demo" }}
{{- if and (or $v.config.team_label $v.config.pod_labels) (not $v.access.kubernetesApi) }}
{{- fail "config.team_label and config.pod_labels need access.kubernetesApi: pod labels come from the API server" }}
{{- end }}
{{- end }}
{{- end }}
