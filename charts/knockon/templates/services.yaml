apiVersion: v1
kind: Service
metadata: {{- include "knockon.metadata" (list . "knockon-indexer") | nindent 2 }}
spec:
  selector: {{- include "knockon.selector" (list . "indexer") | nindent 4 }}
  ports:
    - {name: grpc, port: 7420, targetPort: grpc}
{{- if .Values.explainAPI.enabled }}
---
apiVersion: v1
kind: Service
metadata: {{- include "knockon.metadata" (list . "knockon-api") | nindent 2 }}
spec:
  # An indexer that waits for NATS still answers discovery, without which no namespace can be deleted.
  publishNotReadyAddresses: true
  selector: {{- include "knockon.selector" (list . "indexer") | nindent 4 }}
  ports:
    - {name: api, port: 443, targetPort: api}
{{- end }}
{{- if (index .Values.operators "control-plane").enabled }}
---
apiVersion: v1
kind: Service
metadata: {{- include "knockon.metadata" (list . "knockon-control-plane") | nindent 2 }}
spec:
  selector: {{- include "knockon.selector" (list . "control-plane") | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
{{- end }}
---
# Every pod that has the port `admin`, ready or not.
apiVersion: v1
kind: Service
metadata: {{- include "knockon.metadata" (list . "knockon-metrics") | nindent 2 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: knockon
    app.kubernetes.io/instance: {{ quote .Release.Name }}
  ports:
    - {name: admin, port: 8080, targetPort: admin}
