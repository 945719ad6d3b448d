{{- /*
One pod waits for every rollout. Then the test makes a declaration, which becomes Ready only by way of
the watcher, NATS and an indexer, and another pod waits for it and for those of the chart's operators.
A third waits for the explain API, which is registered only while it answers.
*/}}
{{- $names := include "knockon.operators" . | fromJsonArray | concat (list "knockon-test") }}
{{- range include "knockon.operatorsWith" (list . "hostsPrograms") | fromJsonArray }}{{ $names = without $names . }}{{ end }}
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
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1alpha1.explain.knockon.dev]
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
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "knockon.testMetadata" . | nindent 2 }}
  namespace: {{ quote .Release.Namespace }}
rules:
  - {apiGroups: [apps], resources: [deployments, statefulsets], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "knockon.testMetadata" . | nindent 2 }}
  namespace: {{ quote .Release.Namespace }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: knockon-test}
subjects:
  - {kind: ServiceAccount, namespace: {{ quote .Release.Namespace }}, name: knockon-test}

{{- $selector := print "--selector=app.kubernetes.io/name=knockon,app.kubernetes.io/instance=" .Release.Name }}
{{- $rollouts := list "rollout" "status" "deployments,statefulsets" $selector }}
{{- $declarations := list "wait" "--for=condition=Ready" }}
{{- range $names }}{{ $declarations = append $declarations (print "operatorinputs.knockon.dev/" .) }}{{ end }}
{{- $settings := pick .Values.defaults "nodeSelector" "tolerations" | merge (pick .Values.test "podSecurityContext") }}
{{- $timeout := int .Values.test.timeoutSeconds }}
{{- $api := list "wait" "--for=create" "apiservices.apiregistration.k8s.io/v1alpha1.explain.knockon.dev" }}
{{- $pods := list "knockon-test-rollouts" "knockon-test" }}
{{- if .Values.explainAPI.enabled }}{{ $pods = append $pods "knockon-test-api" }}{{ end }}
{{- range $index, $pod := $pods }}
---
apiVersion: v1
kind: Pod
metadata: {{- include "knockon.metadata" (list $ $pod) | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-weight: {{ add $index 2 | quote }}
spec:
  serviceAccountName: knockon-test
  restartPolicy: Never
  # kubectl's own limit is for each object, and does not cover the pull of its image.
  activeDeadlineSeconds: {{ mul $timeout 2 }}
  {{- include "knockon.podSpec" (list $ "test" $settings) | nindent 2 }}
  containers:
    - name: kubectl
      image: {{ quote $.Values.test.image }}
      args: {{ append (index (list $rollouts $declarations $api) $index) (printf "--timeout=%ds" $timeout) | toJson }}
      resources:
        requests: {cpu: 10m, memory: 32Mi}
        limits: {memory: 256Mi}
      {{- include "knockon.containerSecurity" $ | nindent 6 }}
{{- end }}
