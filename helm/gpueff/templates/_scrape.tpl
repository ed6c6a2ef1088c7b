{{/* What a ServiceMonitor and a PodMonitor share. Takes `root`, and `key`: what it calls its endpoints. */}}
{{- define "gpueff.monitorSpec" -}}
{{- $scrape := .root.Values.scrape -}}
selector:
  matchLabels:
    {{- include "gpueff.selectorLabels" .root | nindent 4 }}
namespaceSelector:
  matchNames: [{{ include "gpueff.namespace" .root | quote }}]
{{- with $scrape.sampleLimit }}
sampleLimit: {{ int64 . }}
{{- end }}
{{ .key }}:
  - port: metrics
    path: /metrics
    scheme: {{ if .root.Values.web.tls.secretName }}https{{ else }}http{{ end }}
    interval: {{ $scrape.interval }}
    scrapeTimeout: {{ $scrape.timeout }}
    honorLabels: {{ $scrape.honorLabels }}
    relabelings:
      - action: replace
        targetLabel: job
        replacement: {{ quote $scrape.jobName }}
      {{- /* The instance is the node too, so that a new pod continues the old one's series. */}}
      {{- range list "node" "instance" }}
      - action: replace
        sourceLabels: [__meta_kubernetes_pod_node_name]
        targetLabel: {{ . }}
      {{- end }}
      {{- if $scrape.honorLabels }}
      {{- /* Where the exporter gives no pod, Prometheus would fill in the exporter's own. */}}
      - action: labeldrop
        regex: namespace|pod|container|service|endpoint
      {{- end }}
      {{- with $scrape.relabelings }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
    {{- range $key := list "metricRelabelings" "basicAuth" "tlsConfig" }}
    {{- with get $scrape $key }}
    {{ $key }}:
      {{- toYaml . | nindent 6 }}
    {{- end }}
    {{- end }}
{{- end }}
