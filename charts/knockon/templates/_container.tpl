{{/*
What sets one component apart, as JSON: its subcommand, ports, certificate and the `sources` of its
files, and the flags that go with them. Takes (list $ COMPONENT).
*/}}
{{- define "knockon.role" -}}
{{- $ := first . }}
{{- $name := last . }}
{{- $traits := include "knockon.traits" . | fromJson }}
{{- $settings := include "knockon.settings" . | fromJson }}
{{- $role := dict "command" (list $name) "flags" dict }}
{{- $ports := list "admin" }}
{{- $user := $name }}
{{- if has $name (list "watcher" "indexer") }}
{{- $_ := set $role.flags "installation" $.Values.nats.installation }}
{{- /* Without a volume, files would go with their pod too. */}}
{{- if not (or $.Values.nats.externalURL $.Values.nats.persistence.enabled) }}
{{- $_ := set $role.flags "state-storage" "memory" }}
{{- end }}
{{- else if ne $name "registrar" }}
{{- $user = printf "%s_knockon-%s" $.Release.Namespace $name }}
{{- $_ := set $role "command" (list "run" $name) }}
{{- $_ := set $role.flags "indexer-url" (include "knockon.indexerURL" $) }}
{{- /* A host declares its operators itself, at the revisions of their executables. */}}
{{- if not $traits.hostsPrograms }}{{ $_ := set $role.flags "revision" (include "knockon.revision" .) }}{{ end }}
{{- end }}
{{- if eq $name "indexer" }}
{{- $_ := set $role "certificate" "indexer" }}
{{- $_ := merge $role.flags (dict "tls-dir" "/etc/knockon-tls" "nats-work-user" "indexer-work") }}
{{- $ports = $.Values.explainAPI.enabled | ternary (list "admin" "grpc" "api") (list "admin" "grpc") }}
{{- else if $traits.webhooks }}
{{- $_ := set $role "certificate" "webhook" }}
{{- $_ := set $role.flags "webhook-cert-dir" "/etc/knockon-tls" }}
{{- $ports = append $ports "webhook" }}
{{- end }}
{{- if eq $name "registrar" }}
{{- $_ := set $role "sources" (list (dict "configMap" (dict "name" "knockon-registrar"))) }}
{{- $_ := set $role.flags "plan-file" "/etc/knockon/plan.json" }}
{{- else }}
{{- $_ := merge $role (include "knockon.clientFiles" (list $ $user) | fromJson) }}
{{- $_ := merge $role.flags (dict "nats-url" (include "knockon.natsURL" $) "nats-user" $user) }}
{{- end }}
{{- $_ := set $role "ports" dict }}
{{- range $ports }}
{{- $number := get $settings.ports . | int }}
{{- if has $number (values $role.ports) }}{{ fail (printf "%s: two of its ports are %d" $name $number) }}{{ end }}
{{- if and $settings.hostNetwork (eq $number 10250) }}
{{- fail (printf "%s: with hostNetwork, set ports.%s, since 10250 is the kubelet's" $name .) }}
{{- end }}
{{- $_ := set $role.ports . $number }}
{{- $_ := set $role.flags (print . "-address") (printf "[::]:%d" $number) }}
{{- end }}
{{- toJson $role }}
{{- end }}

{{/* Takes (list COMPONENT TRAITS ROLE SETTINGS). */}}
{{- define "knockon.args" -}}
{{- $name := first . }}
{{- $traits := index . 1 }}
{{- $role := index . 2 }}
{{- $settings := last . }}
{{- $flags := deepCopy $role.flags }}
{{- with $traits.volumeFlag }}
{{- if hasKey $settings.volumes . }}{{ $_ := set $flags . (print "/volumes/" .) }}{{ end }}
{{- end }}
{{- range $flag, $value := $settings.flags }}
{{- with get $role.flags $flag }}
{{- if not (hasSuffix "-address" $flag) }}
{{- fail (printf "%s: the chart sets --%s itself; remove it from flags" $name $flag) }}
{{- else if not (hasSuffix (regexFind ":[0-9]+$" .) (toString $value)) }}
{{- fail (printf "%s: --%s must have the port of ports.%s" $name $flag (trimSuffix "-address" $flag)) }}
{{- end }}
{{- end }}
{{- $_ := set $flags $flag $value }}
{{- end }}
{{- if and $traits.hostsPrograms (not (get $flags $traits.volumeFlag)) }}
{{- fail (printf "operators.%s has nothing to host; set volumes.%s to a volume of executables" $name $traits.volumeFlag) }}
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
{{- with eq $name "watcher" | ternary "replica-name" (include "knockon.traits" (list $ $name) | fromJson).podNameFlag }}
{{- $_ := set $fields (print "KNOCKON_" (upper . | replace "-" "_")) "metadata.name" }}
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
