apiVersion: v1
kind: Service
metadata: {{- include "knockon.metadata" (list . "knockon-indexer") | nindent 2 }}
spec:
  selector: {{- include "knockon.selector" (list . "indexer") | nindent 4 }}
  ports:
    - {name: grpc, port: 7420, targetPort: grpc}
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
