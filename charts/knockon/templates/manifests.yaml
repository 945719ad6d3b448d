{{- if .Values.guests }}
{{- fail "guests: an operator now joins by itself, and its Secret would be deleted; see CHANGELOG.md, and then remove this value" }}
{{- end }}
{{- if and .Values.nats.existingSecret (not .Values.nats.externalURL) }}
{{- fail "nats.existingSecret is only for nats.externalURL, since the chart's own servers take tokens; remove it" }}
{{- end }}
{{- $objects := include "knockon.platformManifests" . | fromJsonArray }}
{{- $hosts := include "knockon.operatorsWith" (list . "hostsPrograms") | fromJsonArray }}
{{- range include "knockon.operators" . | fromJsonArray }}
{{- if not (has . $hosts) }}
{{- $objects = concat $objects (include "knockon.operatorManifests" (list $ .) | fromJsonArray) }}
{{- else if (include "knockon.reach" (list $ .) | fromJson).namespaces }}
{{- fail (printf "operators.%s.namespaces: its executables declare their own namespaces" .) }}
{{- else }}
{{- /* A host's manifests, which the user applies, hold this account too. Either may come first. */}}
{{- $account := dict "apiVersion" "v1" "kind" "ServiceAccount" "metadata" (dict "name" (print "knockon-" .) "namespace" $.Release.Namespace) }}
{{- if not (include "knockon.isForeign" (list $ $account)) }}{{ $objects = append $objects $account }}{{ end }}
{{- end }}
{{- end }}

{{- range $name, $subjects := dict "knockon-explain" .Values.explainAPI.subjects "knockon-pause" .Values.explainAPI.pauseSubjects }}
{{- if and $.Values.explainAPI.enabled $subjects }}
{{- $role := dict "apiGroup" "rbac.authorization.k8s.io" "kind" "ClusterRole" "name" $name }}
{{- $binding := dict "apiVersion" "rbac.authorization.k8s.io/v1" "kind" "ClusterRoleBinding" "metadata" (pick $role "name") }}
{{- $objects = append $objects (merge $binding (dict "roleRef" $role "subjects" $subjects)) }}
{{- end }}
{{- end }}

{{- /* A role needs its namespace, which may come to hold the user's objects and so is kept. */}}
{{- $namespaces := list }}
{{- range $objects }}{{ $namespaces = append $namespaces .metadata.namespace }}{{ end }}
{{- range without (compact $namespaces | uniq) .Release.Namespace "default" "kube-system" }}
{{- $kept := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- $namespace := dict "apiVersion" "v1" "kind" "Namespace" "metadata" (dict "name" . "annotations" $kept) }}
{{- if not (include "knockon.isForeign" (list $ $namespace)) }}{{ $objects = append $objects $namespace }}{{ end }}
{{- end }}

{{- range $objects }}
{{- /* The registrar makes these two, once they can work. */}}
{{- if not (or .webhooks (eq .kind "APIService")) }}
{{- $_ := set .metadata "labels" (include "knockon.labels" $ | fromYaml | merge (.metadata.labels | default dict)) }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
