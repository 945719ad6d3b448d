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
  # The registrar sets publishNotReadyAddresses while all indexers wait, so that they can say why.
  selector: {{- include "knockon.selector" (list . "indexer") | nindent 4 }}
  ports:
    - {name: api, port: 443, targetPort: api}
{{- end }}
{{- range include "knockon.operatorsWith" (list . "webhooks") | fromJsonArray }}
---
apiVersion: v1
kind: Service
metadata: {{- include "knockon.metadata" (list $ (print "knockon-" .)) | nindent 2 }}
spec:
  selector: {{- include "knockon.selector" (list $ .) | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
{{- end }}
---
# Every pod that has the port `admin`, ready or not.
apiVersion: v1
kind: Service
metadata: {{- include "knockon.metadata" (list . "knockon-metrics") | nindent 2 }}
    app.kubernetes.io/component: metrics
    knockon.dev/metrics: "true"
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: knockon
    app.kubernetes.io/instance: {{ quote .Release.Name }}
  ports:
    - {name: admin, port: 8080, targetPort: admin}
