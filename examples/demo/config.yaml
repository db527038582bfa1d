# The controller's config. It gives every new workflow's pods a label, which report.yaml prints.
apiVersion: v1
kind: ConfigMap
metadata:
  name: workflow-controller-configmap
  namespace: argo
data:
  workflowDefaults: |
    spec:
      podMetadata:
        labels:
          team: data
