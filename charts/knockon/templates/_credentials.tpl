{{/* The NATS user of a ServiceAccount, given as NAMESPACE/NAME. */}}
{{- define "knockon.natsUser" -}}
{{- . | replace "/" "_" | replace "." "_" }}
{{- end }}

{{/* The NATS users of the chart's operators and of its guests, as JSON. */}}
{{- define "knockon.reconcilerUsers" -}}
{{- $users := list }}
{{- range include "knockon.operators" . | fromJsonArray }}
{{- $users = append $users (include "knockon.natsUser" (printf "%s/knockon-%s" $.Release.Namespace .)) }}
{{- end }}
{{- range .Values.guests }}
{{- $users = append $users (include "knockon.natsUser" .) }}
{{- end }}
{{- uniq $users | toJson }}
{{- end }}

{{- define "knockon.natsUsers" -}}
{{- include "knockon.reconcilerUsers" . | fromJsonArray | concat (list "watcher" "indexer" "indexer-work") | toJson }}
{{- end }}

{{/*
Every credential, as JSON: `passwords`, and the certificates `nats`, `indexer` and `webhook` as far as
they are needed. Each has the name of its `secret`, its `source` (chart, issuer or user), and as much of
the Secret's `data` as is known. What a Secret already holds is kept.
*/}}
{{- define "knockon.credentials" -}}
{{- /* All templates share the root, so all get the same random values. */}}
{{- if not .credentials }}
{{- $all := dict "passwords" (include "knockon.passwords" . | fromJson) }}
{{- $service := printf "knockon-%%s.%s.svc" .Release.Namespace }}
{{- $names := dict "indexer" (list (printf $service "indexer") (printf $service "api")) }}
{{- if not .Values.nats.externalURL }}
{{- $_ := set $names "nats" (list (printf $service "nats") (printf $service "nats-peers" | print "*.")) }}
{{- else if .Values.tls.existingSecrets.nats }}
{{- $_ := set $names "nats" list }}
{{- end }}
{{- if (index .Values.operators "control-plane").enabled }}
{{- $_ := set $names "webhook" (list (printf $service "control-plane")) }}
{{- end }}
{{- range $server, $dnsNames := $names }}
{{- $_ := set $all $server (include "knockon.certificate" (list $ $server $dnsNames) | fromJson) }}
{{- end }}
{{- $_ := set . "credentials" $all }}
{{- end }}
{{- toJson .credentials }}
{{- end }}

{{- define "knockon.passwords" -}}
{{- $existing := .Values.nats.existingSecret }}
{{- if and .Values.nats.externalURL (not $existing) }}
{{- fail "nats.externalURL needs nats.existingSecret, a Secret with the passwords that those servers know" }}
{{- end }}
{{- $secret := $existing | default "knockon-nats-passwords" }}
{{- $stored := (lookup "v1" "Secret" .Release.Namespace $secret).data }}
{{- $data := dict }}
{{- range include "knockon.natsUsers" . | fromJsonArray }}
{{- if get ($stored | default dict) . }}
{{- $_ := set $data . (get $stored .) }}
{{- else if not $existing }}
{{- $_ := set $data . (randAlphaNum 40 | b64enc) }}
{{- else if $stored }}
{{- fail (printf "nats.existingSecret: the Secret %s has no password under the key %s" $secret .) }}
{{- end }}
{{- end }}
{{- dict "secret" $secret "source" ($existing | empty | ternary "chart" "user") "data" $data | toJson }}
{{- end }}

{{/* Takes (list $ SERVER DNS_NAMES). */}}
{{- define "knockon.certificate" -}}
{{- $ := first . }}
{{- $server := index . 1 }}
{{- $existing := get $.Values.tls.existingSecrets $server }}
{{- $secret := $existing | default (printf "knockon-%s-tls" $server) }}
{{- $source := "chart" }}
{{- if $existing }}{{ $source = "user" }}{{ else if $.Values.tls.issuerRef }}{{ $source = "issuer" }}{{ end }}
{{- $data := (lookup "v1" "Secret" $.Release.Namespace $secret).data | default dict }}
{{- if ne $source "chart" }}
{{- $data = pick $data "ca.crt" }}
{{- with $.Values.tls.caBundle }}{{ $data = dict "ca.crt" (trimPrefix "\ufeff" . | b64enc) }}{{ end }}
{{- else if not $data }}
{{- /* Each CA signs one certificate, and its key is kept nowhere. localhost is for port-forwards. */}}
{{- $ca := genCAWithKey (printf "knockon-%s-ca" $server) 3650 (genPrivateKey "ecdsa") }}
{{- $leaf := genSignedCertWithKey (print "knockon-" $server) nil (append (last .) "localhost") 3650 $ca (genPrivateKey "ecdsa") }}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $leaf.Cert) "tls.key" (b64enc $leaf.Key) }}
{{- end }}
{{- dict "secret" $secret "source" $source "dnsNames" (last .) "data" $data | toJson }}
{{- end }}

{{/*
What one client needs in order to connect, as JSON: for each file, the `secret` and `key` that hold
it, and its `content` if that is known. Each file is named as its flag, less "-file".
Takes (list $ NATS_USER).
*/}}
{{- define "knockon.clientFiles" -}}
{{- $credentials := include "knockon.credentials" (first .) | fromJson }}
{{- $user := last . }}
{{- $files := dict "nats-password" (list $credentials.passwords $user) }}
{{- with $credentials.nats }}{{ $_ := set $files "nats-ca" (list . "ca.crt") }}{{ end }}
{{- if eq $user "indexer" }}
{{- $_ := set $files "nats-work-password" (list $credentials.passwords "indexer-work") }}
{{- else if ne $user "watcher" }}
{{- $_ := set $files "indexer-ca" (list $credentials.indexer "ca.crt") }}
{{- end }}
{{- range $file, $place := $files }}
{{- $_ := set $files $file (dict "secret" (first $place).secret "key" (last $place) "content" (get (first $place).data (last $place))) }}
{{- end }}
{{- toJson $files }}
{{- end }}
