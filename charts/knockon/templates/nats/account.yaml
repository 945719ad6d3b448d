{{- if not .Values.nats.externalURL }}
{{- /* For the container `login`. */}}
{{- include "knockon.account" (list . "knockon-nats") }}
rules:
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [knockon.dev], resources: [operatorinputs], verbs: [list]}
{{- end }}
