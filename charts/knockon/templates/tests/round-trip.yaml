{{- /*
A new declaration becomes Ready only by way of the watcher, NATS and an indexer. The test makes one,
and waits for it and for those of the chart's operators.
*/}}
{{- $names := without (include "knockon.operators" . | fromJsonArray) "operator-host" | concat (list "knockon-test") }}
{{- define "knockon.testMetadata" -}}
name: knockon-test
labels: {{- include "knockon.labels" . | nindent 2 }}
annotations:
  helm.sh/hook: test
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "knockon.testMetadata" . | nindent 2 }}
  namespace: {{ quote .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "knockon.testMetadata" . | nindent 2 }}
rules:
  - apiGroups: [knockon.dev]
    resources: [operatorinputs]
    resourceNames: {{ toJson $names }}
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- include "knockon.testMetadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: knockon-test}
subjects:
  - {kind: ServiceAccount, namespace: {{ quote .Release.Namespace }}, name: knockon-test}
---
apiVersion: knockon.dev/v1alpha1
kind: OperatorInputs
metadata: {{- include "knockon.testMetadata" . | nindent 2 }}
    helm.sh/hook-weight: "1"
spec:
  serviceAccount: {namespace: {{ quote .Release.Namespace }}, name: knockon-test}
  revision: test
  inputs:
    - {group: knockon.dev, version: v1alpha1, resource: operatorinputs, names: [knockon-test]}
---
apiVersion: v1
kind: Pod
metadata: {{- include "knockon.metadata" (list . "knockon-test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-weight: "2"
spec:
  serviceAccountName: knockon-test
  restartPolicy: Never
  {{- $settings := pick .Values.defaults "nodeSelector" "tolerations" | merge (pick .Values.test "podSecurityContext") }}
  {{- include "knockon.podSpec" (list . "test" $settings) | nindent 2 }}
  containers:
    - name: kubectl
      image: {{ quote .Values.test.image }}
      args:
        - wait
        - --for=condition=Ready
        - --timeout=2m
        {{- range $names }}
        - operatorinputs.knockon.dev/{{ . }}
        {{- end }}
      resources:
        requests: {cpu: 10m, memory: 32Mi}
        limits: {memory: 256Mi}
      {{- include "knockon.containerSecurity" . | nindent 6 }}
