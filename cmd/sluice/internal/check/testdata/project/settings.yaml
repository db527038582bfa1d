apiVersion: v1
kind: ConfigMap
metadata:
  name: workflow-controller-configmap
  namespace: system
data:
  workflowDefaults: |
    spec:
      templateDefaults:
        container:
          image: busybox
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: limits
  namespace: team
data:
  database: "3"
  broken: three
  note: not a limit, and not used as one
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: defaults
  namespace: team
  labels:
    workflows.argoproj.io/configmap-type: WorkflowDefaults
data:
  workflowDefaults: |
    spec:
      podGC:
        strategy: OnPodSucess
