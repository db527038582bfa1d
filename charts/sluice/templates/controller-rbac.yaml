apiVersion: v1
kind: ServiceAccount
metadata:
  name: argo
  namespace: {{ .Release.Namespace | quote }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sluice-controller
  namespace: {{ .Release.Namespace | quote }}
rules:
  # Leader election.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update]
  # The config is read. Memoization caches and the copies of last good settings are written too.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, delete]
  # The user name and password of a database.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  # Applied and refused edits of the config.
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sluice-controller
  namespace: {{ .Release.Namespace | quote }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: sluice-controller
subjects:
  - kind: ServiceAccount
    name: argo
    namespace: {{ .Release.Namespace | quote }}
