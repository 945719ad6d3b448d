{{/* Which operators run, and how. */}}

{{/* A component's entry in files/operators.yaml, as JSON. Takes (list $ COMPONENT). */}}
{{- define "knockon.traits" -}}
{{- get ((first .).Files.Get "files/operators.yaml" | fromYaml).operators (last .) | default dict | toJson }}
{{- end }}

{{/* An operator's `enabled` and `namespaces`, as JSON. Takes (list $ OPERATOR). */}}
{{- define "knockon.reach" -}}
{{- $all := (first .).Values.operators }}
{{- $own := get $all (last .) | default dict }}
{{- $leader := get $all ((include "knockon.traits" . | fromJson).follows | default "") | default dict }}
{{- $reach := dict }}
{{- range $key, $none := dict "enabled" false "namespaces" list }}
{{- $_ := set $reach $key (dig $key (dig $key $none $leader) $own) }}
{{- end }}
{{- toJson $reach }}
{{- end }}

{{/* The enabled operators' names, as JSON. */}}
{{- define "knockon.operators" -}}
{{- $names := list }}
{{- range $name, $_ := .Values.operators }}
{{- if (include "knockon.reach" (list $ $name) | fromJson).enabled }}{{ $names = append $names $name }}{{ end }}
{{- end }}
{{- toJson $names }}
{{- end }}

{{/* Those of them that have a trait, as JSON. Takes (list $ TRAIT). */}}
{{- define "knockon.operatorsWith" -}}
{{- $ := first . }}
{{- $trait := last . }}
{{- $names := list }}
{{- range include "knockon.operators" $ | fromJsonArray }}
{{- if get (include "knockon.traits" (list $ .) | fromJson) $trait }}{{ $names = append $names . }}{{ end }}
{{- end }}
{{- toJson $names }}
{{- end }}

{{/*
The revision that an operator's declarations ask for and its replicas state: a digest of all that
can change what a run does. Takes (list $ OPERATOR).
*/}}
{{- define "knockon.revision" -}}
{{- $ := first . }}
{{- $settings := include "knockon.settings" . | fromJson }}
{{- $flags := omit $settings.flags "log-level" "log-format" "concurrency" }}
{{- $inputs := list (include "knockon.image" $) $flags (pick $settings "env" "volumes" "podAnnotations") }}
{{- printf "%s+%s" $.Chart.AppVersion (toJson $inputs | sha256sum | trunc 16) }}
{{- end }}
