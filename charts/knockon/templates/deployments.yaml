{{- range $name := include "knockon.components" . | fromJsonArray }}
{{- $settings := include "knockon.settings" (list $ $name) | fromJson }}
{{- $role := include "knockon.role" (list $ $name) | fromJson }}
{{- $traits := include "knockon.traits" (list $ $name) | fromJson }}
{{- $annotations := $settings.podAnnotations | default dict }}
{{- if eq $name "registrar" }}{{ $_ := set $annotations "knockon.dev/checksum" (include "knockon.plan" $ | sha256sum) }}{{ end }}
{{- $metadata := include "knockon.metadata" (list $ (print "knockon-" $name)) }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- nindent 2 $metadata }}
    app.kubernetes.io/component: {{ $name }}
spec:
  {{- if not $settings.autoscaler.enabled }}
  replicas: {{ int $settings.replicas }}
  {{- end }}
  {{- if $settings.hostNetwork }}
  # A new pod may need the ports that an old one holds.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels: {{- include "knockon.selector" (list $ $name) | nindent 6 }}
  template:
    metadata:
      labels: {{- include "knockon.podLabels" (list $ $name $settings) | nindent 8 }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: knockon-{{ $name }}
      terminationGracePeriodSeconds: {{ int $settings.terminationGracePeriodSeconds }}
      {{- if $settings.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- if $traits.hostsPrograms }}
      # The pod's pause process then reaps the children that a killed executable leaves.
      shareProcessNamespace: true
      {{- end }}
      {{- include "knockon.podSpec" (list $ $name $settings) | nindent 6 }}
      containers:
        - name: knockon
          image: {{ include "knockon.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args: {{- include "knockon.args" (list $name $traits $role $settings) | trim | nindent 12 }}
          env: {{- include "knockon.env" (list $ $name $settings) | trim | nindent 12 }}
          ports:
            {{- range $port, $number := $role.ports }}
            - {name: {{ $port }}, containerPort: {{ int $number }}}
            {{- end }}
          {{- pick $settings "resources" "livenessProbe" "readinessProbe" | toYaml | nindent 10 }}
          {{- include "knockon.containerSecurity" $ | nindent 10 }}
          {{- if $role.certificate }}
          # It keeps serving until its Service has stopped sending it new connections.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          {{- end }}
          volumeMounts:
            - {name: knockon-credentials, mountPath: /etc/knockon, readOnly: true}
            {{- if $role.certificate }}
            - {name: knockon-tls, mountPath: /etc/knockon-tls, readOnly: true}
            {{- end }}
            {{- if $traits.hostsPrograms }}
            - {name: knockon-scratch, mountPath: /tmp}
            {{- end }}
            {{- range $volume, $_ := $settings.volumes }}
            - {name: {{ quote $volume }}, mountPath: /volumes/{{ $volume }}, readOnly: true}
            {{- end }}
      volumes:
        - name: knockon-credentials
          projected:
            sources: {{- toYaml $role.sources | nindent 14 }}
        {{- with $role.certificate }}
        - name: knockon-tls
          {{- include "knockon.certificateVolume" (list $ .) | nindent 10 }}
        {{- end }}
        {{- if $traits.hostsPrograms }}
        # Inputs hold Secrets, which must not reach the node's disk.
        - {name: knockon-scratch, emptyDir: {medium: Memory}}
        {{- end }}
        {{- range $volume, $source := $settings.volumes }}
        - {{ set $source "name" $volume | toJson }}
        {{- end }}
{{- if $settings.disruptionBudget.enabled }}
---
{{ include "knockon.disruptionBudget" (list $ $name $settings.disruptionBudget.maxUnavailable) }}
{{- end }}
{{- if $settings.autoscaler.enabled }}
{{- if or (lt (int $settings.replicas) 1) (gt (int $settings.replicas) (int $settings.autoscaler.maxReplicas)) }}
{{- fail (printf "%s: with an autoscaler, replicas must be from 1 to autoscaler.maxReplicas" $name) }}
{{- end }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- nindent 2 $metadata }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: knockon-{{ $name }}}
  minReplicas: {{ int $settings.replicas }}
  maxReplicas: {{ int $settings.autoscaler.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ int $settings.autoscaler.cpuUtilization }}}
{{- end }}
{{- end }}
