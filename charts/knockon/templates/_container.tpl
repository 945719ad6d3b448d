{{/*
What sets one component apart, as JSON: its subcommand, NATS user, ports and certificate, and the
flags that go with them. Takes (list $ COMPONENT).
*/}}
{{- define "knockon.role" -}}
{{- $ := first . }}
{{- $name := last . }}
{{- $role := dict "command" (list $name) "user" $name "ports" dict "flags" dict }}
{{- if has $name (list "watcher" "indexer") }}
{{- $_ := set $role.flags "installation" $.Values.nats.installation }}
{{- end }}
{{- if eq $name "indexer" }}
{{- $_ := merge $role (dict "certificate" "indexer" "ports" (dict "grpc" 7420)) }}
{{- $_ := merge $role.flags (dict "tls-dir" "/etc/knockon-tls" "nats-work-user" "indexer-work") }}
{{- if $.Values.explainAPI.enabled }}{{ $_ := set $role.ports "api" 7443 }}{{ end }}
{{- else if ne $name "watcher" }}
{{- $_ := set $role "command" (list "run" $name) }}
{{- $_ := set $role "user" (include "knockon.natsUser" (printf "%s/knockon-%s" $.Release.Namespace $name)) }}
{{- $_ := merge $role.flags (dict "indexer-url" (include "knockon.indexerURL" $) "token-file" "/etc/knockon/token") }}
{{- /* The host declares its operators itself, at the revisions of their executables. */}}
{{- if ne $name "operator-host" }}{{ $_ := set $role.flags "revision" (include "knockon.revision" .) }}{{ end }}
{{- end }}
{{- if eq $name "control-plane" }}
{{- $_ := merge $role (dict "certificate" "webhook" "ports" (dict "webhook" 9443)) }}
{{- $_ := set $role.flags "webhook-cert-dir" "/etc/knockon-tls" }}
{{- end }}
{{- $_ := set $role.ports "admin" 8080 }}
{{- $_ := merge $role.flags (dict "nats-url" (include "knockon.natsURL" $) "nats-user" $role.user) }}
{{- range $port, $number := $role.ports }}
{{- $_ := set $role.flags (print $port "-address") (printf "0.0.0.0:%d" $number) }}
{{- end }}
{{- range $file, $_ := include "knockon.clientFiles" (list $ $role.user) | fromJson }}
{{- $_ := set $role.flags (print $file "-file") (print "/etc/knockon/" $file) }}
{{- end }}
{{- toJson $role }}
{{- end }}

{{/* Takes (list COMPONENT ROLE SETTINGS). */}}
{{- define "knockon.args" -}}
{{- $name := first . }}
{{- $role := index . 1 }}
{{- $settings := last . }}
{{- $flags := deepCopy $role.flags }}
{{- with get (dict "cluster-manager" "hub-crds" "openstack-installer" "openstack-manifests" "operator-host" "hosted-operator") $name }}
{{- if hasKey $settings.volumes . }}{{ $_ := set $flags . (print "/volumes/" .) }}{{ end }}
{{- end }}
{{- range $flag, $value := $settings.flags }}
{{- /* An address may be replaced, as with [::] for IPv6. */}}
{{- if and (hasKey $role.flags $flag) (not (hasSuffix "-address" $flag)) }}
{{- fail (printf "%s: the chart sets --%s itself; remove it from flags" $name $flag) }}
{{- end }}
{{- $_ := set $flags $flag $value }}
{{- end }}
{{- if and (eq $name "operator-host") (not (get $flags "hosted-operator")) }}
{{- fail "operators.operator-host has nothing to host; set volumes.hosted-operator to a volume of executables" }}
{{- end }}
{{- range $role.command }}
- {{ . }}
{{- end }}
{{- range $flag, $value := $flags }}
{{- range kindIs "slice" $value | ternary $value (list $value) }}
- {{ printf "--%s=%s" $flag (kindIs "string" . | ternary . (toJson .)) | include "knockon.literal" }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes (list $ COMPONENT SETTINGS). */}}
{{- define "knockon.env" -}}
{{- $ := first . }}
{{- $name := index . 1 }}
{{- $env := deepCopy (last .).env }}
{{- range $variable, $_ := $env }}
{{- /* The declarations and roles follow the flags alone. */}}
{{- if hasPrefix "KNOCKON_" $variable }}
{{- fail (printf "%s: set flags.%s in place of env.%s" $name (trimPrefix "KNOCKON_" $variable | lower | replace "_" "-") $variable) }}
{{- end }}
{{- end }}
{{- with $.Values.otlp.endpoint }}
{{- $_ := merge $env (dict "OTEL_EXPORTER_OTLP_ENDPOINT" . "OTEL_EXPORTER_OTLP_PROTOCOL" $.Values.otlp.protocol) }}
{{- end }}
{{- $fields := dict "POD_NAME" "metadata.name" "POD_UID" "metadata.uid" "POD_NAMESPACE" "metadata.namespace" "NODE_NAME" "spec.nodeName" }}
{{- with get (dict "watcher" "KNOCKON_REPLICA_NAME" "operator-policy" "KNOCKON_INSTANCE_NAME") $name }}
{{- $_ := set $fields . "metadata.name" }}
{{- end }}
{{- range $variable, $field := $fields }}
{{- $_ := set $env $variable (get $env $variable | default (dict "fieldRef" (dict "fieldPath" $field))) }}
{{- end }}
{{- range $variable, $value := omit $env "OTEL_RESOURCE_ATTRIBUTES" }}
- name: {{ quote $variable }}
  {{- if kindIs "string" $value }}
  value: {{ include "knockon.literal" $value }}
  {{- else }}
  valueFrom: {{ toJson $value }}
  {{- end }}
{{- end }}
{{- $attributes := print "k8s.pod.name=$(POD_NAME),k8s.pod.uid=$(POD_UID),k8s.namespace.name=$(POD_NAMESPACE),k8s.node.name=$(NODE_NAME),k8s.deployment.name=knockon-" $name }}
- name: OTEL_RESOURCE_ATTRIBUTES
  value: {{ list $attributes (get $env "OTEL_RESOURCE_ATTRIBUTES" | replace "$" "$$") | compact | join "," | toJson }}
{{- end }}
