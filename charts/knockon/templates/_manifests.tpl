{{/* Reading generated/, which holds what `knockon manifests` prints. */}}

{{/* The objects in a file, as JSON. Takes (list $ PATH). */}}
{{- define "knockon.documents" -}}
{{- $objects := list }}
{{- range regexSplit "(?m)^---\\r?$" ((first .).Files.Get (last .)) -1 }}
{{- with fromYaml . }}{{ $objects = append $objects . }}{{ end }}
{{- end }}
{{- toJson $objects }}
{{- end }}

{{/* The platform's ServiceAccounts, roles and APIService, as JSON. */}}
{{- define "knockon.platformManifests" -}}
{{- $variant := .Values.explainAPI.enabled | ternary "platform.api" "platform" }}
{{- include "knockon.documents" (list . (printf "generated/%s.yaml" $variant)) | replace "placeholder-namespace" .Release.Namespace }}
{{- end }}

{{/*
An operator's ServiceAccount, roles, declarations and webhooks under its flags, as JSON. Only
cluster-manager and openstack-installer have variants for their flags. Takes (list $ OPERATOR).
*/}}
{{- define "knockon.operatorManifests" -}}
{{- $ := first . }}
{{- $flags := (include "knockon.settings" . | fromJson).flags }}
{{- $variant := last . }}
{{- if or (get $flags "policy-namespaces") (get $flags "target-cluster") }}{{ fail "the chart cannot give operator-policy the roles for policy-namespaces or target-cluster; see docs/operators/operator-policy.md" }}{{ end }}
{{- if get $flags "manage-cluster-access" }}{{ $variant = print $variant ".access" }}{{ end }}
{{- if gt (get $flags "deployment-replicas" | int) 0 }}{{ $variant = print $variant ".replicas" }}{{ end }}
{{- $nodes := get $flags "control-plane-node-label-selector" | default "node-role.kubernetes.io/master=" | splitList "=" }}
{{- include "knockon.documents" (list $ (printf "generated/%s.yaml" $variant))
  | replace "placeholder-revision" (include "knockon.revision" .)
  | replace "placeholder-namespace" $.Release.Namespace
  | replace "placeholder-operator-namespace" (get $flags "operator-namespace" | default "open-cluster-management")
  | replace "placeholder-service-namespace" (get $flags "service-operator-namespace" | default "openstack-operators")
  | replace "placeholder-pull-secret" (get $flags "image-pull-secret-name" | default "open-cluster-management-image-pull-credentials")
  | replace "placeholder-node-label" (first $nodes)
  | replace "placeholder-node-value" (last $nodes) }}
{{- end }}

{{/*
Makes the API server trust a certificate when it calls the `clients` of an object.
Takes (list $ SERVER OBJECT CLIENTS).
*/}}
{{- define "knockon.injectCA" -}}
{{- $ := first . }}
{{- $certificate := get (include "knockon.credentials" $ | fromJson) (index . 1) }}
{{- if eq $certificate.source "issuer" }}
{{- $_ := set (index . 2).metadata "annotations" (dict "cert-manager.io/inject-ca-from" (printf "%s/%s" $.Release.Namespace $certificate.secret)) }}
{{- else }}
{{- $missing := printf "tls.existingSecrets.%s: cannot read ca.crt from the Secret %s; create it first, or set tls.caBundle" (index . 1) $certificate.secret }}
{{- range last . }}{{ $_ := set . "caBundle" (get $certificate.data "ca.crt" | required $missing) }}{{ end }}
{{- end }}
{{- end }}
