---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: knockon-control-plane
  namespace: placeholder-namespace
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: knockon-control-plane
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - backup.openstack.org
  resources:
  - openstackbackupconfigs
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - barbican.openstack.org
  resources:
  - barbicans
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - cert-manager.io
  resources:
  - certificates
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - cert-manager.io
  resources:
  - issuers
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - cinder.openstack.org
  resources:
  - cinders
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - client.openstack.org
  resources:
  - openstackclients
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - config.openshift.io
  resources:
  - images
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - core.openstack.org
  resources:
  - openstackcontrolplanes
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - core.openstack.org
  resources:
  - openstackcontrolplanes/finalizers
  verbs:
  - update
- apiGroups:
  - core.openstack.org
  resources:
  - openstackcontrolplanes/status
  verbs:
  - patch
- apiGroups:
  - core.openstack.org
  resources:
  - openstackversions
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - core.openstack.org
  resources:
  - openstackversions/status
  verbs:
  - patch
- apiGroups:
  - cyborg.openstack.org
  resources:
  - cyborgs
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - dataplane.openstack.org
  resources:
  - openstackdataplanedeployments
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - dataplane.openstack.org
  resources:
  - openstackdataplanenodesets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - dataplane.openstack.org
  resources:
  - openstackdataplaneservices
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - designate.openstack.org
  resources:
  - designates
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - glance.openstack.org
  resources:
  - glances
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - heat.openstack.org
  resources:
  - heats
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - horizon.openstack.org
  resources:
  - horizons
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - ironic.openstack.org
  resources:
  - ironics
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - keystone.openstack.org
  resources:
  - keystoneapis
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - keystone.openstack.org
  resources:
  - keystoneapplicationcredentials
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - manila.openstack.org
  resources:
  - manilas
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - mariadb.openstack.org
  resources:
  - galeras
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - memcached.openstack.org
  resources:
  - memcacheds
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - network.openstack.org
  resources:
  - dnsmasqs
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - neutron.openstack.org
  resources:
  - neutronapis
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - nova.openstack.org
  resources:
  - nova
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - octavia.openstack.org
  resources:
  - octavias
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - ovn.openstack.org
  resources:
  - ovncontrollers
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - ovn.openstack.org
  resources:
  - ovndbclusters
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - ovn.openstack.org
  resources:
  - ovnnorthds
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - placement.openstack.org
  resources:
  - placementapis
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - rabbitmq.openstack.org
  resources:
  - rabbitmqs
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - redis.openstack.org
  resources:
  - redises
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - route.openshift.io
  resources:
  - routes
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - swift.openstack.org
  resources:
  - swifts
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - telemetry.openstack.org
  resources:
  - telemetries
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - topology.openstack.org
  resources:
  - topologies
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - watcher.openstack.org
  resources:
  - watchers
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - route.openshift.io
  resources:
  - routes/custom-host
  verbs:
  - create
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: knockon-control-plane
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: knockon-control-plane
subjects:
- kind: ServiceAccount
  name: knockon-control-plane
  namespace: placeholder-namespace
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: knockon-control-plane:inputs
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - list
  - watch
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - list
  - watch
- apiGroups:
  - backup.openstack.org
  resources:
  - openstackbackupconfigs
  verbs:
  - list
  - watch
- apiGroups:
  - barbican.openstack.org
  resources:
  - barbicans
  verbs:
  - list
  - watch
- apiGroups:
  - cert-manager.io
  resources:
  - certificates
  verbs:
  - list
  - watch
- apiGroups:
  - cert-manager.io
  resources:
  - issuers
  verbs:
  - list
  - watch
- apiGroups:
  - cinder.openstack.org
  resources:
  - cinders
  verbs:
  - list
  - watch
- apiGroups:
  - client.openstack.org
  resources:
  - openstackclients
  verbs:
  - list
  - watch
- apiGroups:
  - config.openshift.io
  resources:
  - images
  verbs:
  - list
  - watch
- apiGroups:
  - core.openstack.org
  resources:
  - openstackcontrolplanes
  verbs:
  - list
  - watch
- apiGroups:
  - core.openstack.org
  resources:
  - openstackversions
  verbs:
  - list
  - watch
- apiGroups:
  - cyborg.openstack.org
  resources:
  - cyborgs
  verbs:
  - list
  - watch
- apiGroups:
  - dataplane.openstack.org
  resources:
  - openstackdataplanedeployments
  verbs:
  - list
  - watch
- apiGroups:
  - dataplane.openstack.org
  resources:
  - openstackdataplanenodesets
  verbs:
  - list
  - watch
- apiGroups:
  - dataplane.openstack.org
  resources:
  - openstackdataplaneservices
  verbs:
  - list
  - watch
- apiGroups:
  - designate.openstack.org
  resources:
  - designates
  verbs:
  - list
  - watch
- apiGroups:
  - glance.openstack.org
  resources:
  - glances
  verbs:
  - list
  - watch
- apiGroups:
  - heat.openstack.org
  resources:
  - heats
  verbs:
  - list
  - watch
- apiGroups:
  - horizon.openstack.org
  resources:
  - horizons
  verbs:
  - list
  - watch
- apiGroups:
  - ironic.openstack.org
  resources:
  - ironics
  verbs:
  - list
  - watch
- apiGroups:
  - keystone.openstack.org
  resources:
  - keystoneapis
  verbs:
  - list
  - watch
- apiGroups:
  - keystone.openstack.org
  resources:
  - keystoneapplicationcredentials
  verbs:
  - list
  - watch
- apiGroups:
  - manila.openstack.org
  resources:
  - manilas
  verbs:
  - list
  - watch
- apiGroups:
  - mariadb.openstack.org
  resources:
  - galeras
  verbs:
  - list
  - watch
- apiGroups:
  - memcached.openstack.org
  resources:
  - memcacheds
  verbs:
  - list
  - watch
- apiGroups:
  - network.openstack.org
  resources:
  - dnsmasqs
  verbs:
  - list
  - watch
- apiGroups:
  - neutron.openstack.org
  resources:
  - neutronapis
  verbs:
  - list
  - watch
- apiGroups:
  - nova.openstack.org
  resources:
  - nova
  verbs:
  - list
  - watch
- apiGroups:
  - octavia.openstack.org
  resources:
  - octavias
  verbs:
  - list
  - watch
- apiGroups:
  - ovn.openstack.org
  resources:
  - ovncontrollers
  verbs:
  - list
  - watch
- apiGroups:
  - ovn.openstack.org
  resources:
  - ovndbclusters
  verbs:
  - list
  - watch
- apiGroups:
  - ovn.openstack.org
  resources:
  - ovnnorthds
  verbs:
  - list
  - watch
- apiGroups:
  - placement.openstack.org
  resources:
  - placementapis
  verbs:
  - list
  - watch
- apiGroups:
  - rabbitmq.openstack.org
  resources:
  - rabbitmqs
  verbs:
  - list
  - watch
- apiGroups:
  - redis.openstack.org
  resources:
  - redises
  verbs:
  - list
  - watch
- apiGroups:
  - route.openshift.io
  resources:
  - routes
  verbs:
  - list
  - watch
- apiGroups:
  - swift.openstack.org
  resources:
  - swifts
  verbs:
  - list
  - watch
- apiGroups:
  - telemetry.openstack.org
  resources:
  - telemetries
  verbs:
  - list
  - watch
- apiGroups:
  - topology.openstack.org
  resources:
  - topologies
  verbs:
  - list
  - watch
- apiGroups:
  - watcher.openstack.org
  resources:
  - watchers
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: knockon-control-plane:inputs
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: knockon-control-plane:inputs
subjects:
- kind: ServiceAccount
  name: knockon-watcher
  namespace: placeholder-namespace
---
apiVersion: knockon.dev/v1alpha1
kind: OperatorInputs
metadata:
  name: control-plane
spec:
  finalizer: openstack.org/openstackcontrolplane
  inputs:
  - resource: services
    version: v1
  - group: apiextensions.k8s.io
    metadataOnly: true
    resource: customresourcedefinitions
    version: v1
    wakeOn: generation
  - group: config.openshift.io
    names:
    - cluster
    resource: images
    version: v1
  - group: topology.openstack.org
    resource: topologies
    version: v1beta1
    wakeOn: generation
  - group: dataplane.openstack.org
    resource: openstackdataplanenodesets
    version: v1beta1
    wakeOn: generation
  - group: backup.openstack.org
    managedFields: true
    resource: openstackbackupconfigs
    version: v1beta1
    wakeOn: generation
  - group: route.openshift.io
    managedFields: true
    resource: routes
    sensitive: true
    version: v1
  - group: network.openstack.org
    managedFields: true
    resource: dnsmasqs
    version: v1beta1
  - group: rabbitmq.openstack.org
    managedFields: true
    resource: rabbitmqs
    version: v1beta1
  - group: mariadb.openstack.org
    managedFields: true
    resource: galeras
    version: v1beta1
  - group: memcached.openstack.org
    managedFields: true
    resource: memcacheds
    version: v1beta1
  - group: redis.openstack.org
    managedFields: true
    resource: redises
    version: v1beta1
  - group: ovn.openstack.org
    managedFields: true
    resource: ovndbclusters
    version: v1beta1
  - group: ovn.openstack.org
    managedFields: true
    resource: ovnnorthds
    version: v1beta1
  - group: ovn.openstack.org
    managedFields: true
    resource: ovncontrollers
    version: v1beta1
  - group: keystone.openstack.org
    managedFields: true
    resource: keystoneapis
    version: v1beta1
  - group: client.openstack.org
    managedFields: true
    resource: openstackclients
    version: v1beta1
  - group: placement.openstack.org
    managedFields: true
    resource: placementapis
    version: v1beta1
  - group: glance.openstack.org
    managedFields: true
    resource: glances
    version: v1beta1
  - group: cinder.openstack.org
    managedFields: true
    resource: cinders
    version: v1beta1
  - group: neutron.openstack.org
    managedFields: true
    resource: neutronapis
    version: v1beta1
  - group: nova.openstack.org
    managedFields: true
    resource: nova
    version: v1beta1
  - group: heat.openstack.org
    managedFields: true
    resource: heats
    version: v1beta1
  - group: ironic.openstack.org
    managedFields: true
    resource: ironics
    version: v1beta1
  - group: manila.openstack.org
    managedFields: true
    resource: manilas
    version: v1beta1
  - group: horizon.openstack.org
    managedFields: true
    resource: horizons
    version: v1beta1
  - group: telemetry.openstack.org
    managedFields: true
    resource: telemetries
    version: v1beta1
  - group: barbican.openstack.org
    managedFields: true
    resource: barbicans
    version: v1beta1
  - group: octavia.openstack.org
    managedFields: true
    resource: octavias
    version: v1beta1
  - group: designate.openstack.org
    managedFields: true
    resource: designates
    version: v1beta1
  - group: swift.openstack.org
    managedFields: true
    resource: swifts
    version: v1beta1
  - group: watcher.openstack.org
    managedFields: true
    resource: watchers
    version: v1beta1
  - group: cyborg.openstack.org
    managedFields: true
    resource: cyborgs
    version: v1beta1
  - group: core.openstack.org
    managedFields: true
    resource: openstackversions
    version: v1beta1
  - group: cert-manager.io
    managedFields: true
    resource: certificates
    version: v1
  - group: cert-manager.io
    managedFields: true
    resource: issuers
    version: v1
  - group: keystone.openstack.org
    managedFields: true
    resource: keystoneapplicationcredentials
    version: v1beta1
  - group: dataplane.openstack.org
    managedFields: true
    resource: openstackdataplaneservices
    version: v1beta1
  - managedFields: true
    resource: configmaps
    version: v1
  - managedFields: true
    resource: secrets
    version: v1
  previewable: true
  primary:
    group: core.openstack.org
    resource: openstackcontrolplanes
    version: v1beta1
  revision: placeholder-revision
  serviceAccount:
    name: knockon-control-plane
    namespace: placeholder-namespace
---
apiVersion: knockon.dev/v1alpha1
kind: OperatorInputs
metadata:
  name: control-plane-version
spec:
  inputs:
  - group: core.openstack.org
    resource: openstackcontrolplanes
    version: v1beta1
  - group: dataplane.openstack.org
    resource: openstackdataplanenodesets
    version: v1beta1
  - group: dataplane.openstack.org
    resource: openstackdataplanedeployments
    version: v1beta1
  - group: dataplane.openstack.org
    resource: openstackdataplaneservices
    version: v1beta1
    wakeOn: generation
  previewable: true
  primary:
    group: core.openstack.org
    resource: openstackversions
    version: v1beta1
  revision: placeholder-revision
  serviceAccount:
    name: knockon-control-plane
    namespace: placeholder-namespace
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: knockon-control-plane
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: knockon-control-plane
      namespace: placeholder-namespace
      path: /mutate/control-plane
  failurePolicy: Fail
  name: mutate.control-plane.knockon.dev
  rules:
  - apiGroups:
    - core.openstack.org
    apiVersions:
    - v1beta1
    operations:
    - CREATE
    - UPDATE
    resources:
    - openstackcontrolplanes
  sideEffects: None
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: knockon-control-plane
      namespace: placeholder-namespace
      path: /mutate/control-plane-version
  failurePolicy: Fail
  name: mutate.control-plane-version.knockon.dev
  rules:
  - apiGroups:
    - core.openstack.org
    apiVersions:
    - v1beta1
    operations:
    - CREATE
    - UPDATE
    resources:
    - openstackversions
  sideEffects: None
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: knockon-control-plane
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: knockon-control-plane
      namespace: placeholder-namespace
      path: /validate/control-plane
  failurePolicy: Fail
  name: validate.control-plane.knockon.dev
  rules:
  - apiGroups:
    - core.openstack.org
    apiVersions:
    - v1beta1
    operations:
    - CREATE
    - UPDATE
    resources:
    - openstackcontrolplanes
  sideEffects: None
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: knockon-control-plane
      namespace: placeholder-namespace
      path: /validate/control-plane-version
  failurePolicy: Fail
  name: validate.control-plane-version.knockon.dev
  rules:
  - apiGroups:
    - core.openstack.org
    apiVersions:
    - v1beta1
    operations:
    - CREATE
    - UPDATE
    resources:
    - openstackversions
  sideEffects: None
