{{/* What the registrar keeps, as JSON. */}}
{{- define "knockon.plan" -}}
{{- $certificates := dict }}
{{- range $server, $_ := include "knockon.certificates" . | fromJson }}
{{- $_ := set $certificates $server (eq .source "registrar" | ternary (pick . "secret" "hosts") (pick . "secret")) }}
{{- end }}
{{- $crds := list }}
{{- $webhooks := list }}
{{- range $name := include "knockon.operators" . | fromJsonArray }}
{{- if (get $.Values.operators $name).crds }}
{{- $crds = include "knockon.documents" (list $ (printf "generated/crds/%s.yaml" $name)) | fromJsonArray | concat $crds }}
{{- end }}
{{- end }}
{{- range include "knockon.operatorsWith" (list . "webhooks") | fromJsonArray }}
{{- range include "knockon.operatorManifests" (list $ .) | fromJsonArray }}
{{- if .webhooks }}{{ $webhooks = append $webhooks . }}{{ end }}
{{- end }}
{{- end }}
{{- $isCluster := and (not .Values.nats.externalURL) (gt (int .Values.nats.replicas) 1) }}
{{- dict
  "namespace" .Release.Namespace
  "natsUrl" (include "knockon.natsURL" .)
  "natsCluster" ($isCluster | ternary "knockon-nats-ha" nil)
  "indexerUrl" (include "knockon.indexerURL" .)
  "certificates" $certificates
  "caBundle" (trimPrefix "\ufeff" (.Values.tls.caBundle | default ""))
  "api" .Values.explainAPI.enabled
  "crds" $crds
  "webhooks" $webhooks
  | toJson }}
{{- end }}
