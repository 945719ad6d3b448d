{{- if not .Values.nats.externalURL }}
{{- $nats := .Values.nats }}
{{- $clustered := gt (int $nats.replicas) 1 }}
{{- $files := dict "nats.conf" (tpl (.Files.Get "files/nats.conf") .) "start.sh" (.Files.Get "files/start-nats.sh" | replace "\r" "") }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "knockon.metadata" (list . "knockon-nats") | nindent 2 }}
data:
  {{- toYaml $files | nindent 2 }}
---
apiVersion: apps/v1
kind: StatefulSet
# A change between one server and three replaces the set. Rolling it would leave two buses running.
# Rename the set whenever new servers cannot join the last release's, or the rollout never ends.
metadata: {{- include "knockon.metadata" (list . ($clustered | ternary "knockon-nats-ha" "knockon-nats")) | nindent 2 }}
    app.kubernetes.io/component: nats
spec:
  replicas: {{ int $nats.replicas }}
  serviceName: knockon-nats-peers
  # No server of a cluster is ready before another has started.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "knockon.selector" (list . "nats") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "knockon.podLabels" (list . "nats" $nats) | nindent 8 }}
      {{- $checksum := dict "knockon.dev/checksum" (toJson $files | sha256sum) }}
      annotations: {{- merge $checksum ($nats.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: knockon-nats
      # So that `login` reaches its own pod's server, by a name that the certificate has.
      hostAliases:
        - {ip: 127.0.0.1, hostnames: ["knockon-nats.{{ .Release.Namespace }}.svc"]}
      {{- include "knockon.podSpec" (list . "nats" $nats) | nindent 6 }}
      containers:
        - name: nats
          image: {{ quote $nats.image }}
          command: [sh, /etc/nats-config/start.sh]
          args: [--config=/etc/nats-config/nats.conf]
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: GOGC
              value: {{ int $nats.gcPercent | quote }}
            {{- with $nats.threads }}
            - name: GOMAXPROCS
              value: {{ int . | quote }}
            {{- end }}
            - name: GOMEMLIMIT
              value: {{ div (mul (include "knockon.natsMebibytes" .) 80) 100 }}MiB
          ports:
            - {name: nats, containerPort: 4222}
            - {name: routes, containerPort: 6222}
            - {name: monitor, containerPort: 8222}
          resources: {{- toYaml $nats.resources | nindent 12 }}
          # Have the streams been restored and, in a cluster, caught up? A rolling update waits for that.
          startupProbe:
            httpGet: {path: {{ $clustered | ternary "/healthz" "/healthz?js-enabled-only=true" | quote }}, port: monitor}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 1800
          # In a cluster, does it hear from the leader? Eight seconds outlast an ordinary election.
          # A single server stays ready with a damaged stream, so that its clients can create it again.
          readinessProbe:
            httpGet: {path: "/healthz?{{ $clustered | ternary "js-meta-only" "js-enabled-only" }}=true", port: monitor}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 4
          # Has a full disk stopped it for good? A single server then fails the stream, and one of a
          # cluster turns JetStream off. There, plain /healthz would also fail during an election.
          livenessProbe:
            httpGet: {path: {{ $clustered | ternary "/healthz?js-enabled-only=true" "/healthz" | quote }}, port: monitor}
            periodSeconds: 5
            timeoutSeconds: 15
            failureThreshold: 4
          {{- include "knockon.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/nats-config, readOnly: true}
            - {name: login, mountPath: /etc/nats-login, readOnly: true}
            - {name: tls, mountPath: /etc/nats-tls, readOnly: true}
            - {name: store, mountPath: /var/lib/nats}
        # Answers the server's auth callouts.
        - name: login
          image: {{ include "knockon.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - login
            - --namespace={{ .Release.Namespace }}
            - --installation={{ $nats.installation }}
            - --nats-url={{ include "knockon.natsURL" . }}
            - --nats-ca-file=/etc/nats-tls/ca.crt
            - --key-dir=/etc/nats-login
            - --admin-address=[::]:8080
            - --log-format={{ dig "flags" "log-format" "text" .Values.defaults }}
          ports:
            - {name: admin, containerPort: 8080}
          resources: {{- toYaml $nats.login.resources | nindent 12 }}
          {{- pick .Values.defaults "livenessProbe" "readinessProbe" | toYaml | nindent 10 }}
          {{- include "knockon.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - {name: login, mountPath: /etc/nats-login}
            - {name: tls, mountPath: /etc/nats-tls, readOnly: true}
      volumes:
        - name: config
          configMap: {name: knockon-nats}
        - name: login
          emptyDir: {medium: Memory}
        - name: tls
          {{- include "knockon.certificateVolume" (list . "nats") | nindent 10 }}
  {{- if not $nats.persistence.enabled }}
        - {name: store, emptyDir: {}}
  {{- else }}
  # The streams hold nothing that cannot be rebuilt.
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
  volumeClaimTemplates:
    - metadata: {name: store}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $nats.persistence.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote $nats.persistence.size }}}
  {{- end }}
{{- if $clustered }}
---
{{ include "knockon.disruptionBudget" (list . "nats" 1) }}
{{- end }}
{{- end }}
