apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sluice-executor
rules:
  - apiGroups: [argoproj.io]
    resources: [workflowtaskresults]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sluice-executor
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: sluice-executor
subjects:
  - kind: ServiceAccount
    name: default
