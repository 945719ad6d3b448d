{{- $objects := include "knockon.platformManifests" . | fromJsonArray }}
{{- range without (include "knockon.operators" . | fromJsonArray) "operator-host" }}
{{- $objects = concat $objects (include "knockon.operatorManifests" (list $ .) | fromJsonArray) }}
{{- end }}

{{- /* The host's manifests, which the user applies, hold this account too. Either may come first. */}}
{{- if (index .Values.operators "operator-host").enabled }}
{{- $account := dict "apiVersion" "v1" "kind" "ServiceAccount" "metadata" (dict "name" "knockon-operator-host" "namespace" .Release.Namespace) }}
{{- if not (include "knockon.isForeign" (list . $account)) }}{{ $objects = append $objects $account }}{{ end }}
{{- end }}

{{- /* A role needs its namespace, which may come to hold the user's objects and so is kept. */}}
{{- $namespaces := list }}
{{- range $objects }}{{ $namespaces = append $namespaces .metadata.namespace }}{{ end }}
{{- range without (compact $namespaces | uniq) .Release.Namespace "default" "kube-system" }}
{{- $metadata := dict "name" . "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- $namespace := dict "apiVersion" "v1" "kind" "Namespace" "metadata" $metadata }}
{{- if not (include "knockon.isForeign" (list $ $namespace)) }}{{ $objects = append $objects $namespace }}{{ end }}
{{- end }}

{{- range $objects }}
{{- $_ := set .metadata "labels" (include "knockon.labels" $ | fromYaml | merge (.metadata.labels | default dict)) }}
{{- if eq .kind "APIService" }}
{{- include "knockon.injectCA" (list $ "indexer" . (list .spec)) }}
{{- else if .webhooks }}
{{- $clients := list }}
{{- range .webhooks }}{{ $clients = append $clients .clientConfig }}{{ end }}
{{- include "knockon.injectCA" (list $ "webhook" . $clients) }}
{{- end }}
---
{{ toYaml . }}
{{- end }}
