---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: knockon-openstack-client
  namespace: placeholder-namespace
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: knockon-openstack-client
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - get
  - list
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
  - pods
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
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
  - client.openstack.org
  resources:
  - openstackclients
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - client.openstack.org
  resources:
  - openstackclients/finalizers
  verbs:
  - update
- apiGroups:
  - client.openstack.org
  resources:
  - openstackclients/status
  verbs:
  - patch
- apiGroups:
  - keystone.openstack.org
  resources:
  - keystoneapis
  verbs:
  - get
  - list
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
  - telemetry.openstack.org
  resources:
  - metricstorages
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - security.openshift.io
  resourceNames:
  - anyuid
  resources:
  - securitycontextconstraints
  verbs:
  - use
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - create
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: knockon-openstack-client
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: knockon-openstack-client
subjects:
- kind: ServiceAccount
  name: knockon-openstack-client
  namespace: placeholder-namespace
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: knockon-openstack-client:inputs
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
  - pods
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
  - serviceaccounts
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
  - keystone.openstack.org
  resources:
  - keystoneapis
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
- apiGroups:
  - telemetry.openstack.org
  resources:
  - metricstorages
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: knockon-openstack-client:inputs
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: knockon-openstack-client:inputs
subjects:
- kind: ServiceAccount
  name: knockon-watcher
  namespace: placeholder-namespace
---
apiVersion: knockon.dev/v1alpha1
kind: OperatorInputs
metadata:
  name: openstack-client
spec:
  inputs:
  - group: keystone.openstack.org
    resource: keystoneapis
    version: v1beta1
  - group: telemetry.openstack.org
    names:
    - metric-storage
    resource: metricstorages
    version: v1beta1
    wakeOn: generation
  - resource: configmaps
    version: v1
  - resource: secrets
    version: v1
  - labelSelector:
      matchExpressions:
      - key: service
        operator: In
        values:
        - openstackclient
    resource: pods
    version: v1
  - managedFields: true
    resource: serviceaccounts
    version: v1
  - group: rbac.authorization.k8s.io
    managedFields: true
    resource: roles
    version: v1
  - group: rbac.authorization.k8s.io
    managedFields: true
    resource: rolebindings
    version: v1
  previewable: true
  primary:
    group: client.openstack.org
    resource: openstackclients
    version: v1beta1
  revision: placeholder-revision
  serviceAccount:
    name: knockon-openstack-client
    namespace: placeholder-namespace
