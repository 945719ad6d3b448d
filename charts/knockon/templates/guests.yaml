{{- range .Values.guests }}
{{- $user := include "knockon.natsUser" . }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ base . }}-credentials
  namespace: {{ dir . | quote }}
  labels: {{- include "knockon.labels" $ | nindent 4 }}
data:
  nats-url: {{ include "knockon.natsURL" $ | b64enc | quote }}
  nats-user: {{ b64enc $user | quote }}
  indexer-url: {{ include "knockon.indexerURL" $ | b64enc | quote }}
  {{- range $file, $place := include "knockon.clientFiles" (list $ $user) | fromJson }}
  {{- with $place.content }}
  {{ $file }}: {{ quote . }}
  {{- end }}
  {{- end }}
{{- end }}
