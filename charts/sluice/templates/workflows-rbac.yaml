{{- $cluster := not (or .Values.namespaced .Values.managedNamespaces) }}
{{- $role := ternary "ClusterRole" "Role" $cluster }}
{{- range $namespace := .Values.managedNamespaces | default (list .Release.Namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}
metadata:
  name: sluice-workflows
  {{- if not $cluster }}
  namespace: {{ $namespace | quote }}
  {{- end }}
rules:
  {{- if or (not $cluster) $.Values.rbac.clusterWideSecrets }}
  # Pull secrets, to look up the entrypoint of a private image.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  {{- end }}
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
  {{- if $cluster }}
  - apiGroups: [argoproj.io]
    resources: [clusterworkflowtemplates]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  {{- end }}
  {{- if $.Values.rbac.namespaceCaches }}
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, update]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
metadata:
  name: sluice-workflows
  {{- if not $cluster }}
  namespace: {{ $namespace | quote }}
  {{- end }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $role }}
  name: sluice-workflows
subjects:
  - kind: ServiceAccount
    name: argo
    namespace: {{ $.Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}
metadata:
  name: sluice-executor
  {{- if not $cluster }}
  namespace: {{ $namespace | quote }}
  {{- end }}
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
  namespace: {{ $namespace | quote }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $role }}
  name: sluice-executor
subjects:
  {{- range $.Values.rbac.executorAccounts }}
  - kind: ServiceAccount
    name: {{ . | quote }}
    namespace: {{ $namespace | quote }}
  {{- end }}
{{- end }}
