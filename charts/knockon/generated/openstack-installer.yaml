---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: knockon-openstack-installer
  namespace: placeholder-namespace
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: knockon-openstack-installer
rules:
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - mutatingwebhookconfigurations
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - validatingwebhookconfigurations
  verbs:
  - create
  - delete
  - get
  - list
  - patch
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
  - operator.openstack.org
  resources:
  - openstacks
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - operator.openstack.org
  resources:
  - openstacks/finalizers
  verbs:
  - update
- apiGroups:
  - operator.openstack.org
  resources:
  - openstacks/status
  verbs:
  - patch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - clusterrolebindings
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - clusterroles
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - create
  - patch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - clusterroles
  verbs:
  - bind
  - escalate
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: knockon-openstack-installer
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: knockon-openstack-installer
subjects:
- kind: ServiceAccount
  name: knockon-openstack-installer
  namespace: placeholder-namespace
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: knockon-openstack-installer
  namespace: placeholder-service-namespace
rules:
- apiGroups:
  - ""
  resources:
  - serviceaccounts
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
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - apps
  resources:
  - deployments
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
  - rbac.authorization.k8s.io
  resources:
  - rolebindings
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - roles
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - roles
  verbs:
  - bind
  - escalate
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: knockon-openstack-installer
  namespace: placeholder-service-namespace
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: knockon-openstack-installer
subjects:
- kind: ServiceAccount
  name: knockon-openstack-installer
  namespace: placeholder-namespace
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: knockon-openstack-installer:inputs
rules:
- apiGroups:
  - ""
  resources:
  - serviceaccounts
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
  - admissionregistration.k8s.io
  resources:
  - mutatingwebhookconfigurations
  verbs:
  - list
  - watch
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - validatingwebhookconfigurations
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
  - apps
  resources:
  - deployments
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
  - operator.openstack.org
  resources:
  - openstacks
  verbs:
  - list
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - clusterrolebindings
  verbs:
  - list
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - clusterroles
  verbs:
  - list
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - rolebindings
  verbs:
  - list
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - roles
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: knockon-openstack-installer:inputs
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: knockon-openstack-installer:inputs
subjects:
- kind: ServiceAccount
  name: knockon-watcher
  namespace: placeholder-namespace
---
apiVersion: knockon.dev/v1alpha1
kind: OperatorInputs
metadata:
  name: openstack-installer
spec:
  finalizer: openstack.org/openstack
  inputs:
  - group: apps
    managedFields: true
    namespaces:
    - placeholder-service-namespace
    resource: deployments
    version: v1
  - group: rbac.authorization.k8s.io
    labelSelector:
      matchExpressions:
      - key: knockon.dev/installed-by
        operator: In
        values:
        - openstack-installer
    managedFields: true
    resource: clusterroles
    version: v1
  - group: rbac.authorization.k8s.io
    managedFields: true
    resource: clusterrolebindings
    version: v1
  - group: apiextensions.k8s.io
    labelSelector:
      matchExpressions:
      - key: knockon.dev/installed-by
        operator: In
        values:
        - openstack-installer
    managedFields: true
    resource: customresourcedefinitions
    version: v1
  - group: apiextensions.k8s.io
    names:
    - dnsmasqs.network.openstack.org
    - rabbitmqs.rabbitmq.openstack.org
    - galeras.mariadb.openstack.org
    - memcacheds.memcached.openstack.org
    - redises.redis.openstack.org
    - ovndbclusters.ovn.openstack.org
    - ovnnorthds.ovn.openstack.org
    - ovncontrollers.ovn.openstack.org
    - keystoneapis.keystone.openstack.org
    - openstackclients.client.openstack.org
    - placementapis.placement.openstack.org
    - glances.glance.openstack.org
    - cinders.cinder.openstack.org
    - neutronapis.neutron.openstack.org
    - nova.nova.openstack.org
    - heats.heat.openstack.org
    - ironics.ironic.openstack.org
    - manilas.manila.openstack.org
    - horizons.horizon.openstack.org
    - telemetries.telemetry.openstack.org
    - barbicans.barbican.openstack.org
    - octavias.octavia.openstack.org
    - designates.designate.openstack.org
    - swifts.swift.openstack.org
    - watchers.watcher.openstack.org
    - cyborgs.cyborg.openstack.org
    resource: customresourcedefinitions
    version: v1
  - managedFields: true
    namespaces:
    - placeholder-service-namespace
    resource: serviceaccounts
    version: v1
  - group: rbac.authorization.k8s.io
    managedFields: true
    namespaces:
    - placeholder-service-namespace
    resource: roles
    version: v1
  - group: rbac.authorization.k8s.io
    managedFields: true
    namespaces:
    - placeholder-service-namespace
    resource: rolebindings
    version: v1
  - managedFields: true
    namespaces:
    - placeholder-service-namespace
    resource: services
    version: v1
  - group: cert-manager.io
    managedFields: true
    namespaces:
    - placeholder-service-namespace
    resource: issuers
    version: v1
  - group: cert-manager.io
    managedFields: true
    namespaces:
    - placeholder-service-namespace
    resource: certificates
    version: v1
  - group: admissionregistration.k8s.io
    labelSelector:
      matchExpressions:
      - key: knockon.dev/installed-by
        operator: In
        values:
        - openstack-installer
    managedFields: true
    resource: mutatingwebhookconfigurations
    version: v1
  - group: admissionregistration.k8s.io
    names:
    - openstack-operator-mutating-webhook-configuration
    resource: mutatingwebhookconfigurations
    version: v1
  - group: admissionregistration.k8s.io
    labelSelector:
      matchExpressions:
      - key: knockon.dev/installed-by
        operator: In
        values:
        - openstack-installer
    managedFields: true
    resource: validatingwebhookconfigurations
    version: v1
  - group: admissionregistration.k8s.io
    names:
    - openstack-operator-validating-webhook-configuration
    resource: validatingwebhookconfigurations
    version: v1
  previewable: true
  primary:
    group: operator.openstack.org
    resource: openstacks
    version: v1beta1
    wakeOn: generation
  revision: placeholder-revision
  serviceAccount:
    name: knockon-openstack-installer
    namespace: placeholder-namespace
