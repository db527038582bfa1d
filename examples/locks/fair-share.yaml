# Red comes first and takes both runners. As they come free, blue gets one, though red's builds are older.
#
#   sluice run examples/locks/fair-share.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: shared
  labels:
    workflows.argoproj.io/configmap-type: Semaphore
  annotations:
    sluice.dev/fair-share: label:team
data:
  runners: "2"
---
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: builds
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - {name: build, template: build, withSequence: {count: "4"}}
    - name: build
      synchronization:
        semaphores:
          - configMapKeyRef: {name: shared, key: runners}
      container:
        image: busybox:1.37
        command: [sh, -c, "echo building at $(date +%T); sleep 2"]
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: red-
  labels:
    team: red
spec:
  workflowTemplateRef: {name: builds}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: blue-
  labels:
    team: blue
spec:
  workflowTemplateRef: {name: builds}
