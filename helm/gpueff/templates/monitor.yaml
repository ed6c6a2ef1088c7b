{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "gpueff.metadata" (dict "root" . "of" .Values.serviceMonitor) }}
spec:
  {{- include "gpueff.monitorSpec" (dict "root" . "key" "endpoints") | nindent 2 }}
{{- else if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{ include "gpueff.metadata" (dict "root" . "of" .Values.podMonitor) }}
spec:
  {{- include "gpueff.monitorSpec" (dict "root" . "key" "podMetricsEndpoints") | nindent 2 }}
{{- end }}
