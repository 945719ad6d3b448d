---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: knockon-watcher
  namespace: placeholder-namespace
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: knockon-indexer
  namespace: placeholder-namespace
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: knockon-watcher
rules:
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
- apiGroups:
  - knockon.dev
  resources:
  - operatorinputs
  verbs:
  - list
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - clusterrolebindings
  - clusterroles
  - rolebindings
  - roles
  verbs:
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: knockon-watcher
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: knockon-watcher
subjects:
- kind: ServiceAccount
  name: knockon-watcher
  namespace: placeholder-namespace
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: knockon-indexer
rules:
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
- apiGroups:
  - knockon.dev
  resources:
  - operatorinputs
  verbs:
  - list
- apiGroups:
  - knockon.dev
  resources:
  - operatorinputs/status
  verbs:
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: knockon-indexer
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: knockon-indexer
subjects:
- kind: ServiceAccount
  name: knockon-indexer
  namespace: placeholder-namespace
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
  name: knockon-explain
rules:
- apiGroups:
  - explain.knockon.dev
  resources:
  - knockonplans
  - knockonquestions
  - knockontriggers
  verbs:
  - create
- apiGroups:
  - explain.knockon.dev
  resources:
  - knockonruns
  verbs:
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
  name: knockon-pause
rules:
- apiGroups:
  - explain.knockon.dev
  resources:
  - knockonpauses
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: knockon-indexer-authentication-reader
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: extension-apiserver-authentication-reader
subjects:
- kind: ServiceAccount
  name: knockon-indexer
  namespace: placeholder-namespace
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.explain.knockon.dev
spec:
  group: explain.knockon.dev
  groupPriorityMinimum: 100
  service:
    name: knockon-api
    namespace: placeholder-namespace
    port: 443
  version: v1alpha1
  versionPriority: 100
