{{- if .Values.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "grafana/*.json" }}
{{- $name := base $path | trimSuffix ".json" | trimPrefix "gpueff-" | replace "_" "-" }}
---
apiVersion: v1
kind: ConfigMap
{{ include "gpueff.metadata" (dict "root" $ "suffix" (print "dashboard-" $name) "of" $.Values.dashboards) }}
data:
  {{- /* The sidecar writes every ConfigMap's files into one folder. */}}
  gpueff-{{ $name }}.json: |
    {{- $.Files.Get $path | trim | nindent 4 }}
{{- else }}
{{- fail "the chart's grafana/ is empty: it is a link into the repository, so copy the chart with `helm package`" }}
{{- end }}
{{- end }}
