{{/* Names do not hold the release's: a cluster has one set of declarations, and so one Knockon. */}}

{{- define "knockon.labels" -}}
app.kubernetes.io/name: knockon
app.kubernetes.io/instance: {{ quote .Release.Name }}
app.kubernetes.io/version: {{ quote .Chart.AppVersion }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The name, namespace and labels of an object. Takes (list $ NAME). */}}
{{- define "knockon.metadata" -}}
{{- $ := first . -}}
name: {{ last . }}
namespace: {{ quote $.Release.Namespace }}
labels: {{- include "knockon.labels" $ | nindent 2 }}
{{- end }}

{{/* The labels that select one component's pods. Takes (list $ COMPONENT). */}}
{{- define "knockon.selector" -}}
app.kubernetes.io/name: knockon
app.kubernetes.io/instance: {{ quote (first .).Release.Name }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* The names of all that run Knockon's image, as JSON. */}}
{{- define "knockon.components" -}}
{{- include "knockon.operators" . | fromJsonArray | concat (list "watcher" "indexer" "registrar") | toJson }}
{{- end }}

{{/* One component's values on top of the defaults, as JSON. Takes (list $ COMPONENT). */}}
{{- define "knockon.settings" -}}
{{- $values := (first .).Values }}
{{- $own := get $values.operators (last .) | default (get $values (last .)) | default dict }}
{{- mergeOverwrite (dict "flags" dict "env" dict "volumes" dict) (deepCopy $values.defaults) (deepCopy $own) | toJson }}
{{- end }}

{{- define "knockon.image" -}}
{{- $repository := required "set image.repository; no image is published, and docs/install.md shows how to build one" .Values.image.repository }}
{{- printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) }}
{{- end }}

{{- define "knockon.natsURL" -}}
{{- .Values.nats.externalURL | default (printf "tls://knockon-nats.%s.svc:4222" .Release.Namespace) }}
{{- end }}

{{/* The memory limit of a NATS server. */}}
{{- define "knockon.natsMebibytes" -}}
{{- $limit := .Values.nats.resources.limits.memory }}
{{- mul (regexFind "[0-9]+" $limit | atoi) (hasSuffix "Gi" $limit | ternary 1024 1) }}
{{- end }}

{{- define "knockon.indexerURL" -}}
https://knockon-indexer.{{ .Release.Namespace }}.svc:7420
{{- end }}

{{/* A ServiceAccount, and a ClusterRole of its name that lacks only its rules. Takes (list $ NAME). */}}
{{- define "knockon.account" -}}
{{- $metadata := include "knockon.metadata" . | fromYaml -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{ toJson $metadata }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{ omit $metadata "namespace" | toJson }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ last . }}}
subjects:
  - {{ set (omit $metadata "labels") "kind" "ServiceAccount" | toJson }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{ omit $metadata "namespace" | toJson }}
{{- end }}

{{/* Not empty if the object exists and is not this release's. Takes (list $ OBJECT). */}}
{{- define "knockon.isForeign" -}}
{{- $release := (first .).Release }}
{{- $object := last . }}
{{- with lookup $object.apiVersion $object.kind ($object.metadata.namespace | default "") $object.metadata.name }}
{{- $annotations := .metadata.annotations | default dict }}
{{- $owner := list (get $annotations "meta.helm.sh/release-namespace") (get $annotations "meta.helm.sh/release-name") }}
{{- if not (deepEqual $owner (list $release.Namespace $release.Name)) }}true{{ end }}
{{- end }}
{{- end }}
