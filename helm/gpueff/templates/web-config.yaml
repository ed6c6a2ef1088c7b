{{- $web := .Values.web }}
{{- if and (include "gpueff.webSecret" .) (not $web.existingSecret) }}
{{- $file := dict "basic_auth_users" $web.basicAuthUsers }}
{{- if $web.tls.secretName }}
{{- $tls := dict "cert_file" "/etc/gpueff/tls/tls.crt" "key_file" "/etc/gpueff/tls/tls.key" }}
{{- if $web.tls.requireClientCertificate }}
{{- $_ := set $tls "client_auth_type" "RequireAndVerifyClientCert" }}
{{- $_ := set $tls "client_ca_file" "/etc/gpueff/tls/ca.crt" }}
{{- end }}
{{- with $web.tls.clientAllowedSans }}
{{- $_ := set $tls "client_allowed_sans" . }}
{{- end }}
{{- $_ := set $file "tls_server_config" $tls }}
{{- end }}
apiVersion: v1
kind: Secret
{{ include "gpueff.metadata" (dict "root" . "suffix" "web") }}
data:
  web-config.yaml: {{ toYaml $file | b64enc }}
{{- end }}
