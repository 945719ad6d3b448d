{{/*
The certificates in use, as JSON, by server. Each has its `secret`, its `hosts`, and its `source`:
registrar, issuer or user.
*/}}
{{- define "knockon.certificates" -}}
{{- $service := printf "knockon-%%s.%s.svc" .Release.Namespace }}
{{- $hosts := dict "indexer" (list (printf $service "indexer") (printf $service "api")) }}
{{- if not .Values.nats.externalURL }}
{{- $_ := set $hosts "nats" (list (printf $service "nats") (printf $service "nats-peers" | print "*.")) }}
{{- else if .Values.tls.existingSecrets.nats }}
{{- $_ := set $hosts "nats" list }}
{{- end }}
{{- range include "knockon.operatorsWith" (list . "webhooks") | fromJsonArray }}
{{- $_ := set $hosts "webhook" (append ($hosts.webhook | default list) (printf $service .)) }}
{{- end }}
{{- $all := dict }}
{{- range $server, $names := $hosts }}
{{- /* localhost is for port-forwards. */}}
{{- $certificate := dict "source" "registrar" "secret" (printf "knockon-%s-certificate" $server) "hosts" (append $names "localhost") }}
{{- if get $.Values.tls.existingSecrets $server }}
{{- $certificate = dict "source" "user" "secret" (get $.Values.tls.existingSecrets $server) }}
{{- else if $.Values.tls.issuerRef }}
{{- $certificate = dict "source" "issuer" "secret" (printf "knockon-%s-tls" $server) "hosts" $names }}
{{- end }}
{{- $_ := set $all $server $certificate }}
{{- end }}
{{- toJson $all }}
{{- end }}

{{/* The volume with a server's certificate, and without its CA's key. Takes (list $ SERVER). */}}
{{- define "knockon.certificateVolume" -}}
secret:
  secretName: {{ (get (include "knockon.certificates" (first .) | fromJson) (last .)).secret | quote }}
  items:
    - {key: tls.crt, path: tls.crt}
    - {key: tls.key, path: tls.key}
    {{- if eq (last .) "nats" }}
    - {key: ca.crt, path: ca.crt}
    {{- end }}
{{- end }}

{{/*
What one client needs in order to connect, as JSON: the `sources` of its volume at /etc/knockon, and
the `flags` that name those files. Takes (list $ NATS_USER).
*/}}
{{- define "knockon.clientFiles" -}}
{{- $ := first . }}
{{- $user := last . }}
{{- $sources := list (dict "serviceAccountToken" (dict "audience" "knockon.dev" "path" "token")) }}
{{- $files := dict }}

{{- $authorities := list }}
{{- if (include "knockon.certificates" $ | fromJson).nats }}{{ $authorities = list "nats-ca" }}{{ end }}
{{- if not (has $user (list "watcher" "indexer")) }}
{{- $authorities = append $authorities "indexer-ca" }}
{{- $_ := set $files "token" "token" }}
{{- end }}
{{- range $authorities }}
{{- $_ := set $files . . }}
{{- $sources = append $sources (dict "configMap" (dict "name" "knockon-connection" "items" (list (dict "key" . "path" .)))) }}
{{- end }}

{{- $logins := dict "nats-password" $user }}
{{- if eq $user "indexer" }}{{ $_ := set $logins "nats-work-password" "indexer-work" }}{{ end }}
{{- range $file, $key := $logins }}
{{- if $.Values.nats.externalURL }}
{{- $secret := required "nats.externalURL needs nats.existingSecret, a Secret with the passwords that those servers know" $.Values.nats.existingSecret }}
{{- $_ := set $files $file $file }}
{{- $sources = append $sources (dict "secret" (dict "name" $secret "items" (list (dict "key" $key "path" $file)))) }}
{{- else }}
{{- $_ := set $files $file "token" }}
{{- end }}
{{- end }}

{{- $flags := dict }}
{{- range $flag, $file := $files }}{{ $_ := set $flags (print $flag "-file") (print "/etc/knockon/" $file) }}{{ end }}
{{- dict "sources" $sources "flags" $flags | toJson }}
{{- end }}
