{{- /* Only ingress is limited: where the API server and a collector are differs by cluster. */}}

{{- /* The peers that are these components, and every guest's namespace. Takes (list $ COMPONENTS). */}}
{{- define "knockon.peers" -}}
{{- $ := first . }}
{{- $peers := list }}
{{- range last . }}
{{- $labels := include "knockon.selector" (list $ .) | fromYaml }}
{{- $peers = append $peers (dict "podSelector" (dict "matchLabels" $labels)) }}
{{- end }}
{{- range $.Values.guests }}
{{- $labels := dict "kubernetes.io/metadata.name" (dir .) }}
{{- $peers = append $peers (dict "namespaceSelector" (dict "matchLabels" $labels)) }}
{{- end }}
{{- with uniq $peers }}{{ toYaml . }}{{ end }}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
{{- $components := include "knockon.components" . | fromJsonArray }}
{{- range $name := .Values.nats.externalURL | empty | ternary (append $components "nats") $components }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "knockon.metadata" (list $ (print "knockon-" $name)) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "knockon.selector" (list $ $name) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- if eq $name "nats" }}
    - ports: [{port: 4222}]
      from: {{- include "knockon.peers" (list $ $components) | nindent 8 }}
    - ports: [{port: 6222}]
      from:
        - podSelector:
            matchLabels: {{- include "knockon.selector" (list $ "nats") | nindent 14 }}
    {{- else }}
    - ports: [{port: 8080}]
      {{- with $.Values.networkPolicy.scrapers }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
    {{- if eq $name "indexer" }}
    {{- /* A rule with no peers would admit everyone. */}}
    {{- with include "knockon.peers" (list $ (without $components "watcher" "indexer")) }}
    - ports: [{port: 7420}]
      from: {{- nindent 8 . }}
    {{- end }}
    {{- if $.Values.explainAPI.enabled }}
    # For the API server, which no selector describes.
    - ports: [{port: 7443}]
    {{- end }}
    {{- else if eq $name "control-plane" }}
    # For the API server, which no selector describes.
    - ports: [{port: 9443}]
    {{- end }}
{{- end }}
{{- end }}
