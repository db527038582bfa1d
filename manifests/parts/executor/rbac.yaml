apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sluice-executor
rules:
  - apiGroups: [argoproj.io]
    resources: [workflowtaskresults]
    verbs: [create, patch]
  # The agent pod, for http and plugin steps.
  - apiGroups: [argoproj.io]
    resources: [workflowtasksets]
    verbs: [list, watch]
  - apiGroups: [argoproj.io]
    resources: [workflowtasksets/status]
    verbs: [patch]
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
