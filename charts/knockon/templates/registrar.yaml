{{- /* The registrar's plan, and its rights. It may write only objects of the names in that plan. */}}
{{- $plan := include "knockon.plan" . }}
{{- $crds := list }}
{{- range (fromJson $plan).crds }}{{ $crds = append $crds .metadata.name }}{{ end }}
{{- $webhooks := list }}
{{- range (fromJson $plan).webhooks }}{{ $webhooks = append $webhooks .metadata.name | uniq }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "knockon.metadata" (list . "knockon-registrar") | nindent 2 }}
data:
  plan.json: {{ toJson $plan }}
---
{{ include "knockon.account" (list . "knockon-registrar") }}
rules:
  - {apiGroups: [knockon.dev], resources: [operatorinputs], verbs: [list]}
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [{{ quote .Release.Namespace }}]
    verbs: [watch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: {{ prepend $webhooks "knockon-registrar" | toJson }}
    verbs: [get]
  # It creates by apply, which resourceNames can limit. Some clusters ask for `delete` before an owner is set.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [knockon-connection]
    verbs: [get, create, patch, delete]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1alpha1.explain.knockon.dev]
    verbs: [get, create, patch, delete]
  {{- with $webhooks }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: {{ toJson . }}
    verbs: [get, create, patch, delete]
  {{- end }}
  {{- with $crds }}
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: {{ toJson . }}
    verbs: [get, create, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "knockon.metadata" (list . "knockon-registrar") | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [services], resourceNames: [knockon-api], verbs: [get, patch]}
  - {apiGroups: [""], resources: [services/proxy], resourceNames: ["https:knockon-api:api"], verbs: [get]}
  {{- with (fromJson $plan).natsCluster }}
  - {apiGroups: [apps], resources: [statefulsets], resourceNames: [{{ . }}], verbs: [get]}
  - {apiGroups: [""], resources: [pods], resourceNames: [{{ . }}-0, {{ . }}-1, {{ . }}-2], verbs: [delete]}
  {{- end }}
  {{- range (fromJson $plan).certificates }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ quote .secret }}]
    verbs: [get{{ if .hosts }}, create, patch, delete{{ end }}]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "knockon.metadata" (list . "knockon-registrar") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: knockon-registrar}
subjects:
  - {kind: ServiceAccount, namespace: {{ quote .Release.Namespace }}, name: knockon-registrar}
