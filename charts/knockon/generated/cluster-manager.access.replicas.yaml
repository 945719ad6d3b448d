---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: knockon-cluster-manager
  namespace: placeholder-namespace
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: knockon-cluster-manager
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
  - namespaces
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
  - cluster.open-cluster-management.io
  resources:
  - managedclusters
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - cluster.open-cluster-management.io
  resources:
  - managedclusters/finalizers
  verbs:
  - update
- apiGroups:
  - cluster.open-cluster-management.io
  resources:
  - managedclusters/status
  verbs:
  - patch
- apiGroups:
  - networking.k8s.io
  resources:
  - networkpolicies
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - operator.open-cluster-management.io
  resources:
  - clustermanagers
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - operator.open-cluster-management.io
  resources:
  - clustermanagers/finalizers
  verbs:
  - update
- apiGroups:
  - operator.open-cluster-management.io
  resources:
  - clustermanagers/status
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
  - work.open-cluster-management.io
  resources:
  - manifestworks
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - clusterroles
  verbs:
  - escalate
  - bind
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: knockon-cluster-manager
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: knockon-cluster-manager
subjects:
- kind: ServiceAccount
  name: knockon-cluster-manager
  namespace: placeholder-namespace
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: knockon-cluster-manager
  namespace: placeholder-operator-namespace
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: knockon-cluster-manager
  namespace: placeholder-operator-namespace
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: knockon-cluster-manager
subjects:
- kind: ServiceAccount
  name: knockon-cluster-manager
  namespace: placeholder-namespace
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: knockon-cluster-manager:inputs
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
  - namespaces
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
  - cluster.open-cluster-management.io
  resources:
  - managedclusters
  verbs:
  - list
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - networkpolicies
  verbs:
  - list
  - watch
- apiGroups:
  - operator.open-cluster-management.io
  resources:
  - clustermanagers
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
  - work.open-cluster-management.io
  resources:
  - manifestworks
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: knockon-cluster-manager:inputs
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: knockon-cluster-manager:inputs
subjects:
- kind: ServiceAccount
  name: knockon-watcher
  namespace: placeholder-namespace
---
apiVersion: knockon.dev/v1alpha1
kind: OperatorInputs
metadata:
  name: cluster-manager
spec:
  finalizer: operator.open-cluster-management.io/cluster-manager-cleanup
  inputs:
  - names:
    - ocm-tls-profile
    namespaces:
    - placeholder-operator-namespace
    resource: configmaps
    version: v1
  - names:
    - external-hub-kubeconfig
    resource: secrets
    version: v1
  - managedFields: true
    names:
    - placeholder-pull-secret
    - work-driver-config
    - registration-controller-sa-kubeconfig
    - registration-webhook-sa-kubeconfig
    - work-controller-sa-kubeconfig
    - work-webhook-sa-kubeconfig
    - placement-controller-sa-kubeconfig
    - addon-manager-controller-sa-kubeconfig
    - grpc-server-sa-kubeconfig
    - registration-webhook-serving-cert
    - work-webhook-serving-cert
    - addon-webhook-serving-cert
    - placement-debug-serving-cert
    - grpc-server-serving-cert
    - signer-secret
    resource: secrets
    version: v1
  - managedFields: true
    names:
    - ca-bundle-configmap
    resource: configmaps
    version: v1
  - group: apiextensions.k8s.io
    managedFields: true
    names:
    - managedclusteraddons.addon.open-cluster-management.io
    - manifestworks.work.open-cluster-management.io
    - managedclusters.cluster.open-cluster-management.io
    - manifestworkreplicasets.work.open-cluster-management.io
    - addondeploymentconfigs.addon.open-cluster-management.io
    - addonplacementscores.cluster.open-cluster-management.io
    - addontemplates.addon.open-cluster-management.io
    - clustermanagementaddons.addon.open-cluster-management.io
    - managedclustersetbindings.cluster.open-cluster-management.io
    - managedclustersets.cluster.open-cluster-management.io
    - placementdecisions.cluster.open-cluster-management.io
    - placements.cluster.open-cluster-management.io
    - clusterprofiles.multicluster.x-k8s.io
    resource: customresourcedefinitions
    version: v1
  - managedFields: true
    names:
    - open-cluster-management-hub
    resource: namespaces
    version: v1
  - labelSelector:
      matchExpressions:
      - key: open-cluster-management.io/created-by-clustermanager
        operator: Exists
    managedFields: true
    resource: namespaces
    version: v1
  - group: rbac.authorization.k8s.io
    labelSelector:
      matchExpressions:
      - key: open-cluster-management.io/created-by-clustermanager
        operator: Exists
    managedFields: true
    resource: clusterroles
    version: v1
  - group: rbac.authorization.k8s.io
    labelSelector:
      matchExpressions:
      - key: open-cluster-management.io/created-by-clustermanager
        operator: Exists
    managedFields: true
    resource: clusterrolebindings
    version: v1
  - managedFields: true
    names:
    - registration-controller-sa
    - registration-webhook-sa
    - work-controller-sa
    - work-webhook-sa
    - placement-controller-sa
    - addon-manager-controller-sa
    - addon-webhook-sa
    - grpc-server-sa
    resource: serviceaccounts
    version: v1
  - labelSelector:
      matchExpressions:
      - key: open-cluster-management.io/created-by-clustermanager
        operator: Exists
    managedFields: true
    resource: services
    version: v1
  - group: networking.k8s.io
    managedFields: true
    names:
    - default-deny-all
    - allow-egress
    - allow-intra-namespace
    - allow-hub-ingress
    - allow-prometheus-ingress
    resource: networkpolicies
    version: v1
  - group: apps
    labelSelector:
      matchExpressions:
      - key: open-cluster-management.io/created-by-clustermanager
        operator: Exists
    managedFields: true
    resource: deployments
    version: v1
  - group: admissionregistration.k8s.io
    managedFields: true
    names:
    - managedclustervalidators.admission.cluster.open-cluster-management.io
    - managedclustersetbindingvalidators.admission.cluster.open-cluster-management.io
    - manifestworkvalidators.admission.work.open-cluster-management.io
    resource: validatingwebhookconfigurations
    version: v1
  - group: admissionregistration.k8s.io
    managedFields: true
    names:
    - managedclustermutators.admission.cluster.open-cluster-management.io
    resource: mutatingwebhookconfigurations
    version: v1
  previewable: true
  primary:
    group: operator.open-cluster-management.io
    resource: clustermanagers
    version: v1
  revision: placeholder-revision
  serviceAccount:
    name: knockon-cluster-manager
    namespace: placeholder-namespace
---
apiVersion: knockon.dev/v1alpha1
kind: OperatorInputs
metadata:
  name: cluster-manager-access
spec:
  finalizer: cluster.open-cluster-management.io/api-resource-cleanup
  inputs:
  - group: operator.open-cluster-management.io
    resource: clustermanagers
    version: v1
  - group: work.open-cluster-management.io
    metadataOnly: true
    resource: manifestworks
    version: v1
    wakeOn: generation
  - labelSelector:
      matchExpressions:
      - key: open-cluster-management.io/cluster-name
        operator: Exists
    managedFields: true
    resource: namespaces
    version: v1
  - group: rbac.authorization.k8s.io
    labelSelector:
      matchExpressions:
      - key: open-cluster-management.io/cluster-name
        operator: Exists
    managedFields: true
    resource: clusterroles
    version: v1
  - group: rbac.authorization.k8s.io
    labelSelector:
      matchExpressions:
      - key: open-cluster-management.io/cluster-name
        operator: Exists
    managedFields: true
    resource: clusterrolebindings
    version: v1
  - group: rbac.authorization.k8s.io
    labelSelector:
      matchExpressions:
      - key: open-cluster-management.io/cluster-name
        operator: Exists
    managedFields: true
    resource: rolebindings
    version: v1
  previewable: true
  primary:
    group: cluster.open-cluster-management.io
    resource: managedclusters
    version: v1
  revision: placeholder-revision
  runAfterDeletion: true
  serviceAccount:
    name: knockon-cluster-manager
    namespace: placeholder-namespace
---
apiVersion: knockon.dev/v1alpha1
kind: OperatorInputs
metadata:
  name: cluster-manager-shared-roles
spec:
  inputs:
  - group: operator.open-cluster-management.io
    resource: clustermanagers
    version: v1
  - group: cluster.open-cluster-management.io
    metadataOnly: true
    resource: managedclusters
    version: v1
    wakeOn: generation
  - group: rbac.authorization.k8s.io
    managedFields: true
    names:
    - open-cluster-management:managedcluster:registration
    - open-cluster-management:managedcluster:work
    resource: clusterroles
    version: v1
  previewable: true
  revision: placeholder-revision
  serviceAccount:
    name: knockon-cluster-manager
    namespace: placeholder-namespace
