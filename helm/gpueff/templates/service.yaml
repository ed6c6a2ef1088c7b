apiVersion: v1
kind: Service
{{ include "gpueff.metadata" (dict "root" . "of" .Values.service) }}
spec:
  {{- /* Every pod has its own node's data, and one that is not ready has the reason why. */}}
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "gpueff.selectorLabels" . | nindent 4 }}
  ports:
    - name: metrics
      port: {{ .Values.port }}
      targetPort: metrics
