{{- if not .Values.nats.externalURL }}
apiVersion: v1
kind: Service
metadata: {{- include "knockon.metadata" (list . "knockon-nats") | nindent 2 }}
spec:
  selector: {{- include "knockon.selector" (list . "nats") | nindent 4 }}
  ports:
    - {name: nats, port: 4222, targetPort: nats}
---
apiVersion: v1
kind: Service
metadata: {{- include "knockon.metadata" (list . "knockon-nats-peers") | nindent 2 }}
spec:
  clusterIP: None
  # The servers become ready by finding each other.
  publishNotReadyAddresses: true
  selector: {{- include "knockon.selector" (list . "nats") | nindent 4 }}
  ports:
    - {name: routes, port: 6222, targetPort: routes}
{{- end }}
