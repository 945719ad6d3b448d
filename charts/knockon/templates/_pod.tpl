{{/* What all pods share. */}}

{{/* Takes (list $ COMPONENT SETTINGS). */}}
{{- define "knockon.podLabels" -}}
{{- $selector := include "knockon.selector" (slice . 0 2) | fromYaml }}
{{- merge $selector (include "knockon.labels" (first .) | fromYaml) ((last .).podLabels | default dict) | toYaml }}
{{- end }}

{{/* Scheduling, and the pod's half of restricted Pod Security. Takes (list $ COMPONENT SETTINGS). */}}
{{- define "knockon.podSpec" -}}
{{- $ := first . }}
{{- $settings := last . }}
{{- $selector := dict "matchLabels" (include "knockon.selector" (slice . 0 2) | fromYaml) }}
{{- $restricted := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
{{- $context := deepCopy ($settings.podSecurityContext | default dict) }}
{{- /* OpenShift assigns IDs from the namespace's range, and refuses the chart's own. */}}
{{- if $.Capabilities.APIVersions.Has "security.openshift.io/v1" }}
{{- range list "runAsUser" "runAsGroup" "fsGroup" }}
{{- if eq (get $context . | int) 65532 }}{{ $_ := unset $context . }}{{ end }}
{{- end }}
{{- end -}}
# Kubernetes would set variables such as KNOCKON_NATS_PORT, and every KNOCKON_ variable is a flag.
enableServiceLinks: false
securityContext: {{- mergeOverwrite $restricted $context | toYaml | nindent 2 }}
{{- with $.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field, $value := pick $settings "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- if $value }}
{{ dict $field $value | toYaml }}
{{- end }}
{{- end }}
{{- with $settings.topologySpreadConstraints }}
topologySpreadConstraints:
  {{- range . }}
  - {{ set (deepCopy .) "labelSelector" (.labelSelector | default $selector) | toJson }}
  {{- end }}
{{- end }}
{{- end }}

{{/* The container's half of restricted Pod Security. */}}
{{- define "knockon.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* A quoted argument or variable in which the kubelet expands no $(NAME). */}}
{{- define "knockon.literal" -}}
{{- replace "$" "$$" . | toJson }}
{{- end }}

{{/* A PodDisruptionBudget. Takes (list $ COMPONENT MAX_UNAVAILABLE). */}}
{{- define "knockon.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "knockon.metadata" (list (first .) (print "knockon-" (index . 1))) | nindent 2 }}
spec:
  maxUnavailable: {{ last . | toJson }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "knockon.selector" (slice . 0 2) | nindent 6 }}
{{- end }}
