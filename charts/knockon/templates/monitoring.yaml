{{- $monitoring := .Values.monitoring }}
{{- $objects := list }}

{{- if $monitoring.serviceMonitor.enabled }}
{{- /* `manifests --image` gives the Service of an operator in any namespace the same label. */}}
{{- $selector := dict "matchLabels" (dict "knockon.dev/metrics" "true") }}
{{- $spec := dict "selector" $selector "namespaceSelector" (dict "any" true) "endpoints" (list (dict "port" "admin")) }}
{{- $objects = append $objects (dict "apiVersion" "monitoring.coreos.com/v1" "kind" "ServiceMonitor" "spec" $spec) }}
{{- end }}

{{- if $monitoring.alerts.enabled }}
{{- $spec := .Files.Get "files/alerts.yaml" | fromYaml }}
{{- $objects = append $objects (dict "apiVersion" "monitoring.coreos.com/v1" "kind" "PrometheusRule" "spec" $spec) }}
{{- end }}

{{- if $monitoring.dashboard.enabled }}
{{- $metadata := dict "name" "knockon-dashboard" "labels" (dict "grafana_dashboard" "1") }}
{{- $data := dict "knockon.json" (.Files.Get "files/dashboard.json") }}
{{- $objects = append $objects (dict "apiVersion" "v1" "kind" "ConfigMap" "metadata" $metadata "data" $data) }}
{{- end }}

{{- range $objects }}
{{- $common := dict "metadata" (include "knockon.metadata" (list $ "knockon") | fromYaml) }}
{{- $chosen := dict "metadata" (dict "labels" ($monitoring.labels | default dict)) }}
---
{{ mergeOverwrite $common . $chosen | toYaml }}
{{- end }}
