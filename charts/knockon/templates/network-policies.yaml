{{- /* Only ingress is limited: where the API server and a collector are differs by cluster. */}}

{{- /* A rule that admits the release's own pods and these peers, or anyone. Takes (list $ PORT PEERS). */}}
{{- define "knockon.ingress" -}}
- ports: [{port: {{ int (index . 1) }}}]
  {{- $own := omit (include "knockon.selector" (list (first .) "any") | fromYaml) "app.kubernetes.io/component" }}
  {{- with last . }}
  from: {{- append . (dict "podSelector" (dict "matchLabels" $own)) | toYaml | nindent 4 }}
  {{- end }}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
{{- $components := include "knockon.components" . | fromJsonArray }}
{{- range $name := .Values.nats.externalURL | empty | ternary (append $components "nats") $components }}
{{- $ports := dict "nats" 4222 "admin" 8080 }}
{{- if ne $name "nats" }}{{ $ports = (include "knockon.role" (list $ $name) | fromJson).ports }}{{ end }}
{{- /* No selector describes the API server, which calls the other ports. */}}
{{- $peers := dict "admin" $.Values.networkPolicy.scrapers "nats" $.Values.networkPolicy.operators "grpc" $.Values.networkPolicy.operators }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "knockon.metadata" (list $ (print "knockon-" $name)) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "knockon.selector" (list $ $name) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- range $port, $number := $ports }}
    {{- include "knockon.ingress" (list $ $number (get $peers $port)) | nindent 4 }}
    {{- end }}
    {{- if eq $name "nats" }}
    - ports: [{port: 6222}]
      from:
        - podSelector:
            matchLabels: {{- include "knockon.selector" (list $ "nats") | nindent 14 }}
    {{- end }}
{{- end }}
{{- end }}
