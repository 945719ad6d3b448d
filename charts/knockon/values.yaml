image:
  # docs/install.md shows how to build and push the image.
  repository: knockon
  # The chart's appVersion if empty. It may end in a digest: 0.1.0@sha256:…
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets, for every image of the chart.
  pullSecrets: []

# The watcher, the indexer and each operator take every one of these, and start from what is here.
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
  topologySpreadConstraints: []
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}
  podSecurityContext: {}

watcher: {}

indexer:
  replicas: 2
  # Each replica holds every declared object in memory.
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}

# The aggregated API behind `knockon status`, `why` and the like. While no indexer runs it is
# unavailable, and Kubernetes then cannot finish deleting any namespace.
explainAPI:
  enabled: true

# With `crds`, an operator's CRDs are installed and upgraded unless someone else installed them.
operators:
  example:
    enabled: false
    crds: true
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
  # Enabled with control-plane, unless you set `enabled`. No plane with Keystone is Ready without it.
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

# The ServiceAccounts of operators from other charts, as NAMESPACE/NAME. Each gets a NATS user, a
# way through the NetworkPolicies, and the Secret NAME-credentials in its namespace.
guests: []

nats:
  # Your own servers, such as tls://nats.example:4222, in place of the chart's.
  externalURL: ""
  # A Secret with each NATS user's password under the user's name. Generated if empty.
  existingSecret: ""
  # Starts the name of every stream and subject, so that several clusters can share servers.
  installation: knockon
  # The rest is for the chart's servers. The image needs a shell.
  image: nats:2.15.3-alpine
  # 1 or 3.
  replicas: 1
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    # GOMEMLIMIT is 80% of this.
    limits: {memory: 2Gi}
  # Without a volume, a single server loses its streams with its pod, and every primary runs once.
  persistence:
    enabled: false
    size: 10Gi
    storageClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}
  # The image's own user is root. Set these to null where the cluster assigns IDs, as OpenShift does.
  podSecurityContext: {runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532}

# Each certificate comes from its existing Secret, or else from cert-manager, or else is generated.
tls:
  # Secrets with tls.crt, tls.key and ca.crt. For your own NATS servers, ca.crt alone.
  existingSecrets:
    nats: ""
    indexer: ""
    webhook: ""
  # A cert-manager issuer that fills in ca.crt, such as {kind: ClusterIssuer, name: internal}.
  issuerRef: {}
  # The PEM of the CAs behind either, for when the chart cannot read their Secrets.
  caBundle: ""

networkPolicy:
  enabled: true
  # The NetworkPolicy peers that may reach the port `admin`, for /metrics. Anyone if empty.
  scrapers: []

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

# The pod of `helm test`.
test:
  image: registry.k8s.io/kubectl:v1.34.3
  podSecurityContext: {runAsUser: 65532}
