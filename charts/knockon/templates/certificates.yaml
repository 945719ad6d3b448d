{{- range $server, $_ := include "knockon.certificates" . | fromJson }}
{{- if eq .source "issuer" }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "knockon.metadata" (list $ .secret) | nindent 2 }}
spec:
  secretName: {{ .secret }}
  issuerRef: {{ toJson $.Values.tls.issuerRef }}
  dnsNames: {{ toJson .hosts }}
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  # NATS servers are each other's clients.
  usages: [digital signature, server auth{{ if eq $server "nats" }}, client auth{{ end }}]
{{- end }}
{{- end }}
