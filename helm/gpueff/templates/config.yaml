{{- $config := deepCopy .Values.config }}
{{- $access := include "gpueff.access" . | fromYaml }}
{{- if $access.kubelet }}
{{- $_ := set $config "kubelet_socket" (include "gpueff.kubeletSocket" .) }}
{{- end }}
{{- if $access.kubernetesApi }}
{{- $_ := set $config "kubernetes_api" true }}
{{- /* The shipped rules exempt a pod by this label. */}}
{{- $_ := set $config "pod_labels" (append ($config.pod_labels | default list) "gpueff/exempt" | uniq) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
{{ include "gpueff.metadata" (dict "root" .) }}
data:
  config.yaml: |
    {{- toYaml $config | nindent 4 }}
  {{- with .Values.dcgmCounters }}
  {{- dict "counters.csv" . | toYaml | nindent 2 }}
  {{- end }}
