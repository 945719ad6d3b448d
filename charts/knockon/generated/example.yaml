---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: knockon-example
  namespace: placeholder-namespace
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: knockon-example
rules:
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
  - get
  - list
  - watch
- apiGroups:
  - example.knockon.dev
  resources:
  - configs
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - example.knockon.dev
  resources:
  - targets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - example.knockon.dev
  resources:
  - targets/status
  verbs:
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: knockon-example
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: knockon-example
subjects:
- kind: ServiceAccount
  name: knockon-example
  namespace: placeholder-namespace
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: knockon-example:inputs
rules:
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - list
  - watch
- apiGroups:
  - example.knockon.dev
  resources:
  - configs
  verbs:
  - list
  - watch
- apiGroups:
  - example.knockon.dev
  resources:
  - targets
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: knockon-example:inputs
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: knockon-example:inputs
subjects:
- kind: ServiceAccount
  name: knockon-watcher
  namespace: placeholder-namespace
---
apiVersion: knockon.dev/v1alpha1
kind: OperatorInputs
metadata:
  name: example
spec:
  inputs:
  - group: example.knockon.dev
    references:
    - name: $.spec.targetNames[*]
    resource: configs
    version: v1
  - resource: secrets
    version: v1
  previewable: true
  primary:
    group: example.knockon.dev
    resource: targets
    version: v1
  revision: placeholder-revision
  serviceAccount:
    name: knockon-example
    namespace: placeholder-namespace
