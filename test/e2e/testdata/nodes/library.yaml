apiVersion: v1
kind: ConfigMap
metadata: {name: limits}
data: {pool: "1"}
---
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata: {name: library}
spec:
  entrypoint: pair
  templates:
    - {name: pair, steps: [[{name: one, template: leaf}], [{name: two, template: leaf}]]}
    - {name: leaf, container: {image: tool, command: [work]}}
