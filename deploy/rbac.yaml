---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: dynamicctl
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
  - namespaces
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: dynamicctl
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: dynamicctl
subjects:
- kind: ServiceAccount
  name: dynamicctl
  namespace: dynamicctl
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: dynamicctl
  namespace: dynamicctl
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - create
  - get
  - update
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: dynamicctl
  namespace: dynamicctl
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: dynamicctl
subjects:
- kind: ServiceAccount
  name: dynamicctl
  namespace: dynamicctl
