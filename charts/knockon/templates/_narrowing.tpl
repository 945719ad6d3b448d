{{/*
Confines an operator's roles, declarations and webhooks to some namespaces, as JSON. What already
names its namespaces stays as it is. Takes (list $ OPERATOR NAMESPACES OBJECTS).
*/}}
{{- define "knockon.narrowed" -}}
{{- $ := first . }}
{{- $account := print "knockon-" (index . 1) }}
{{- $namespaces := index . 2 }}
{{- $objects := last . }}
{{- $clusterScoped := ($.Files.Get "files/operators.yaml" | fromYaml).clusterScoped }}
{{- $confined := list }}
{{- range $object := last . }}

{{- if and (eq .kind "ClusterRole") (eq .metadata.name $account) }}
{{- $everywhere := list }}
{{- range $rule := .rules }}
{{- range .resources }}
{{- $single := set (deepCopy $rule) "resources" (list .) }}
{{- if has (splitList "/" . | first) $clusterScoped }}
{{- $everywhere = append $everywhere $single }}
{{- else }}
{{- $confined = append $confined $single }}
{{- end }}
{{- end }}
{{- end }}
{{- $_ := set $object "rules" $everywhere }}

{{- else if eq .kind "OperatorInputs" }}
{{- range append (.spec.inputs | default list) .spec.primary | compact }}
{{- if not (or .namespaces (has .resource $clusterScoped)) }}{{ $_ := set . "namespaces" $namespaces }}{{ end }}
{{- end }}
{{- end }}

{{- range .webhooks }}
{{- $listed := dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" $namespaces }}
{{- $_ := set . "namespaceSelector" (.namespaceSelector | default (dict "matchExpressions" (list $listed))) }}
{{- end }}
{{- end }}

{{- range $namespaces }}
{{- $rbac := "rbac.authorization.k8s.io" }}
{{- $common := dict "apiVersion" (print $rbac "/v1") "metadata" (dict "namespace" . "name" (print $account ":confined")) }}
{{- $subject := dict "kind" "ServiceAccount" "namespace" $.Release.Namespace "name" $account }}
{{- $roleRef := dict "apiGroup" $rbac "kind" "Role" "name" $common.metadata.name }}
{{- $objects = append $objects (merge (dict "kind" "Role" "rules" $confined) $common) }}
{{- $objects = append $objects (merge (dict "kind" "RoleBinding" "roleRef" $roleRef "subjects" (list $subject)) $common) }}
{{- end }}
{{- toJson $objects }}
{{- end }}
