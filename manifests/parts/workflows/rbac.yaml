apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sluice-workflows
rules:
  # Pull secrets, to look up the entrypoint of a private image.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  - apiGroups: [argoproj.io]
    resources: [workflows]
    verbs: [get, list, watch, create, update, patch, delete]
  # Setting blockOwnerDeletion takes this where owner references are checked, as on OpenShift.
  - apiGroups: [argoproj.io]
    resources: [workflows/finalizers, cronworkflows/finalizers]
    verbs: [update]
  - apiGroups: [argoproj.io]
    resources: [workflowtemplates]
    verbs: [get, list, watch]
  - apiGroups: [argoproj.io]
    resources: [cronworkflows]
    verbs: [get, list, watch, update, patch]
  - apiGroups: [argoproj.io]
    resources: [workflowtaskresults]
    verbs: [list, watch, delete, deletecollection]
  - apiGroups: [argoproj.io]
    resources: [workflowtasksets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, patch, delete]
  # Limits, parameters and a namespace's defaults.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, create, update, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [create, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # The names of a pod's pull secrets, and of the Secret with the executor's token.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sluice-workflows
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: sluice-workflows
subjects:
  - kind: ServiceAccount
    name: argo
    namespace: argo
