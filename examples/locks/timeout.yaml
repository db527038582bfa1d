# The second import gives up after two seconds in the queue. It fails, so the exit code is 1.
#
#   sluice run examples/locks/timeout.yaml
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: import
spec:
  entrypoint: import
  synchronization:
    mutexes:
      - name: warehouse
  templates:
    - name: import
      container:
        image: busybox:1.37
        command: [sh, -c, "echo importing; sleep 5"]
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: slow-
spec:
  workflowTemplateRef: {name: import}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: impatient-
  annotations:
    sluice.dev/lock-timeout: 2s
spec:
  workflowTemplateRef: {name: import}
