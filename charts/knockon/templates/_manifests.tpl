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

{{/* An operator's ServiceAccount, roles, declarations and webhooks under its values, as JSON. Takes (list $ OPERATOR). */}}
{{- define "knockon.operatorManifests" -}}
{{- $ := first . }}
{{- $name := last . }}
{{- $traits := include "knockon.traits" . | fromJson }}
{{- $flags := (include "knockon.settings" . | fromJson).flags }}
{{- range $traits.refusedFlags }}
{{- if get $flags . }}{{ fail (printf "the chart cannot give %s the roles for --%s; see docs/operators/%s.md" $name . $name) }}{{ end }}
{{- end }}
{{- $variant := $name }}
{{- range $traits.variants }}
{{- if gt (get $flags .flag | int) 0 }}{{ $variant = printf "%s.%s" $variant .suffix }}{{ end }}
{{- end }}
{{- $text := include "knockon.documents" (list $ (printf "generated/%s.yaml" $variant))
  | replace "placeholder-revision" (include "knockon.revision" .)
  | replace "placeholder-namespace" $.Release.Namespace }}
{{- range $traits.placeholders }}
{{- $parts := get $flags .flag | default .default | splitList "=" }}
{{- range $index, $word := .words }}{{ $text = replace $word (index $parts $index) $text }}{{ end }}
{{- end }}
{{- with (include "knockon.reach" . | fromJson).namespaces }}
{{- $text = include "knockon.narrowed" (list $ $name . (fromJsonArray $text)) }}
{{- end }}
{{- $text }}
{{- end }}
