apiVersion: v1
kind: ConfigMap
{{ include "gpueff.metadata" (dict "root" .) }}
data:
  config.yaml: |
    {{- toYaml .Values.config | nindent 4 }}
  {{- with .Values.dcgmCounters }}
  {{- dict "counters.csv" . | toYaml | nindent 2 }}
  {{- end }}
