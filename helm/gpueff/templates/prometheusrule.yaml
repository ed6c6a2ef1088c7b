{{- $values := .Values.prometheusRule }}
{{- if $values.enabled }}
{{- $groups := list }}
{{- range $path, $_ := .Files.Glob "rules/*.yaml" }}
{{- $groups = concat $groups ($.Files.Get $path | fromYaml).groups }}
{{- else }}
{{- fail "the chart's rules/ is empty: it is a link into the repository, so copy the chart with `helm package`" }}
{{- end }}

{{- $thresholds := list }}
{{- $alerts := list }}
{{- range $group := $groups }}
{{- $kept := list }}
{{- range $rule := $group.rules }}
{{- $record := $rule.record | default "" }}
{{- if $rule.alert }}
  {{- $alerts = append $alerts $rule.alert }}
  {{- $_ := mergeOverwrite $rule (dict "labels" $values.alertLabels) }}
{{- else if eq $record "setting:gpueff_threshold:value" }}
  {{- $name := $rule.labels.name }}
  {{- $thresholds = append $thresholds $name }}
  {{- if hasKey $values.thresholds $name }}
    {{- $limit := get $values.thresholds $name | float64 }}
    {{- if and (gt $limit 1.0) (not (hasSuffix "_seconds" $name)) }}
      {{- fail (printf "prometheusRule.thresholds.%s must be a share from 0 to 1" $name) }}
    {{- end }}
    {{- $_ := set $rule "expr" (printf "vector(%v)" $limit) }}
  {{- end }}
{{- else if eq $record "setting:gpueff_exempt:info" }}
  {{- range $entry := $values.exempt }}
    {{- $matchers := list }}
    {{- range $label, $pattern := $entry }}
      {{- $_ := mustRegexMatch $pattern "" }}
      {{- $matchers = append $matchers (printf "%s=~%q" $label $pattern) }}
    {{- end }}
    {{- $_ := set $rule "expr" (printf "%s\nor gpu_workload:gpueff_holder:info{%s}" $rule.expr (join ", " $matchers)) }}
  {{- end }}
{{- else if and (eq $record "setting:gpueff_runbooks:info") $values.runbookUrl }}
  {{- $_ := set $rule.labels "url" (trimSuffix "/" $values.runbookUrl) }}
{{- else if eq $record "setting:gpueff_scrape_job:info" }}
  {{- $_ := set $rule.labels "job" $.Values.scrape.jobName }}
{{- end }}
{{- if not (has $rule.alert $values.disabledAlerts) }}
  {{- $kept = append $kept $rule }}
{{- end }}
{{- end }}
{{- $_ := set $group "rules" $kept }}
{{- end }}

{{- range $name, $_ := $values.thresholds }}
{{- if not (has $name $thresholds) }}
{{- fail (printf "prometheusRule.thresholds: %s is not one of %s" $name (join ", " $thresholds)) }}
{{- end }}
{{- end }}
{{- range $values.disabledAlerts }}
{{- if not (has . $alerts) }}
{{- fail (printf "prometheusRule.disabledAlerts: %s is not one of %s" . (uniq $alerts | join ", ")) }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "gpueff.metadata" (dict "root" . "of" $values) }}
spec:
  groups:
    {{- range $groups }}
    {{- if .rules }}
    {{- list . | toYaml | nindent 4 }}
    {{- end }}
    {{- end }}
{{- end }}
