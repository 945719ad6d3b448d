{{- range $name, $credential := include "knockon.credentials" . | fromJson }}
{{- if eq .source "chart" }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "knockon.metadata" (list $ .secret) | nindent 2 }}
type: {{ eq $name "passwords" | ternary "Opaque" "kubernetes.io/tls" }}
data: {{- toYaml .data | nindent 2 }}
{{- else if eq .source "issuer" }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "knockon.metadata" (list $ .secret) | nindent 2 }}
spec:
  secretName: {{ .secret }}
  issuerRef: {{ toJson $.Values.tls.issuerRef }}
  dnsNames: {{ toJson .dnsNames }}
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  # NATS servers are each other's clients.
  usages: [digital signature, server auth{{ if eq $name "nats" }}, client auth{{ end }}]
{{- end }}
{{- end }}
