image:
  # Required. docs/install.md shows how to build and push the image.
  repository: ""
  # The chart's appVersion if empty. It may end in a digest: 0.1.0@sha256:…
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets, for every image of the chart.
  pullSecrets: []

# The watcher, the indexer, the registrar and each operator take every one of these, and start from what is here.
defaults:
  replicas: 1
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 1Gi}
  # Flags of the service, without their dashes. A list repeats its flag.
  flags:
    log-format: json
  # Variables by name. Each is text, or a valueFrom such as {secretKeyRef: {name: a, key: b}}.
  env: {}
  # Volume sources by name, each mounted read-only at /volumes/<name>.
  volumes: {}
  # Each listens on those that it needs. The API server calls `api` and `webhook`, and private GKE
  # clusters let it reach only 443 and 10250.
  ports: {admin: 8080, grpc: 7420, api: 10250, webhook: 10250}
  # For an API server that cannot reach pods. Choose `ports` that are free on the nodes.
  hostNetwork: false
  livenessProbe:
    httpGet: {path: /livez, port: admin}
    timeoutSeconds: 5
    failureThreshold: 6
  readinessProbe:
    httpGet: {path: /readyz, port: admin}
    periodSeconds: 2
    timeoutSeconds: 2
  disruptionBudget:
    enabled: true
    maxUnavailable: 1
  # Scales from `replicas` up, by the percentage of the requested CPU that is in use.
  autoscaler:
    enabled: false
    maxReplicas: 5
    cpuUtilization: 80
  # Longer than --run-timeout, so that a stopping reconciler finishes its runs.
  terminationGracePeriodSeconds: 130
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # One without a labelSelector gets that of its own pods.
  topologySpreadConstraints:
    - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, matchLabelKeys: [pod-template-hash]}
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}
  podSecurityContext: {}

watcher:
  replicas: 2
  # What `knockon history` keeps in NATS, at most:
  # flags: {history-mib: 32, history-age: 7d}

indexer:
  replicas: 2
  # Each replica holds every declared object in memory.
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}

# Keeps the certificates, the operators' CRDs and webhooks, and the explain API's registration.
registrar:
  replicas: 2
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 256Mi}

# The aggregated API behind `knockon status`, `why` and the like.
explainAPI:
  enabled: true
  # Who may use it besides those who have `view`, `edit` or `admin` in the whole cluster, such as
  # {apiGroup: rbac.authorization.k8s.io, kind: Group, name: developers}.
  subjects: []
  # Who may use `knockon pause` and `resume` besides those who have `edit` or `admin` in the whole
  # cluster. Each may pause only what they may update.
  pauseSubjects: []

# With `crds`, an operator's CRDs are installed and upgraded unless someone else installed them.
# `namespaces` confines its work and its rights, and creates those that are missing. Without any, it
# has every namespace. Read docs/install.md before you set or delete one.
operators:
  example:
    enabled: false
    crds: true
    namespaces: [default]
  cluster-manager:
    enabled: false
    crds: true
    flags: {}
    #   enable-sync-labels: true
    volumes: {}
    #   hub-crds: {configMap: {name: hub-crds}}   # a volume of this name becomes --hub-crds
  operator-policy:
    enabled: false
    crds: true
  control-plane:
    enabled: false
    crds: true
    # Its admission webhooks refuse every change to a plane while no replica is ready.
    replicas: 2
    # The webhooks need neither NATS nor an indexer, so they stay in their Service without them.
    readinessProbe:
      httpGet: {path: /livez}
    env: {}
    #   OPENSTACK_RELEASE_VERSION: "1.0.0"
  # It takes `enabled` and `namespaces` from control-plane, unless you set them. No plane with Keystone is Ready without it.
  openstack-client:
    crds: true
  # Installs the service operators. It may write any CRD, role and webhook of the cluster.
  openstack-installer:
    enabled: false
    crds: true
    flags: {}
    #   service-operator-namespace: openstack-operators
    env: {}
    #   RELATED_IMAGE_NOVA_OPERATOR_MANAGER_IMAGE_URL: registry.example/nova-operator:1.0.0
    volumes: {}
    #   openstack-manifests: {persistentVolumeClaim: {claimName: manifests}}   # becomes --openstack-manifests
  # Its roles depend on the executables, so you apply them: see docs/install.md.
  operator-host:
    enabled: false
    volumes: {}
    #   hosted-operator: {persistentVolumeClaim: {claimName: operators}}   # becomes --hosted-operator

nats:
  # Your own servers, such as tls://nats.example:4222, in place of the chart's.
  externalURL: ""
  # For those servers, a Secret with each NATS user's password under the user's name.
  existingSecret: ""
  # Starts the name of every stream and subject, so that several clusters can share servers.
  installation: knockon
  # The rest is for the chart's servers. The image needs a shell.
  image: nats:2.15.3-alpine
  # 3 or 1.
  replicas: 3
  # How many cores a server may use at once; 0 for all. One spends less on each message.
  threads: 0
  # How far, in percent, a server's heap may grow between garbage collections. Less costs more CPU.
  gcPercent: 25
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    # GOMEMLIMIT is 80% of this, and STATE may take a third.
    limits: {memory: 2Gi}
  # The container beside each server that checks its clients' tokens.
  login:
    resources:
      requests: {cpu: 10m, memory: 16Mi}
      limits: {memory: 128Mi}
  # Without a volume, STATE is in memory. If no server keeps running, every primary then runs once.
  persistence:
    enabled: false
    size: 10Gi
    storageClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # Two servers share a node only if fewer than three nodes could take them.
  topologySpreadConstraints:
    - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, nodeTaintsPolicy: Honor}
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}
  # The image's own user is root. On OpenShift, which assigns IDs, the chart leaves these out.
  podSecurityContext: {runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532}

# Each certificate comes from its existing Secret, or else from cert-manager, or else from the registrar.
tls:
  # Secrets with tls.crt, tls.key and ca.crt. For your own NATS servers, ca.crt alone.
  existingSecrets:
    nats: ""
    indexer: ""
    webhook: ""
  # A cert-manager issuer that fills in ca.crt, such as {kind: ClusterIssuer, name: internal}.
  issuerRef: {}
  # The PEM of the CAs behind either, to give to clients in place of ca.crt.
  caBundle: ""

networkPolicy:
  enabled: true
  # The NetworkPolicy peers that may reach the port `admin`, for /metrics. Anyone if empty.
  scrapers: []
  # The peers besides the release's own pods that may reach NATS and the indexers. Anyone if empty.
  operators: []

otlp:
  # Where traces go, such as http://collector.monitoring:4318. Nowhere if empty.
  endpoint: ""
  # Or grpc, whose usual port is 4317.
  protocol: http/protobuf

monitoring:
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor:
    enabled: false
  alerts:
    enabled: false
  # A ConfigMap for Grafana's sidecar.
  dashboard:
    enabled: false
  # Added to all three, for whatever selects them.
  labels: {}

# The pods of `helm test`.
test:
  image: registry.k8s.io/kubectl:v1.34.3
  timeoutSeconds: 120
  podSecurityContext: {runAsUser: 65532}
