# The second backup finds the first still running, so it succeeds without running.
#
#   sluice run examples/locks/skip.yaml
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: backup
spec:
  entrypoint: backup
  synchronization:
    mutexes:
      - name: backup
  templates:
    - name: backup
      container:
        image: busybox:1.37
        command: [sh, -c, "echo backing up; sleep 3"]
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: first-
  annotations:
    sluice.dev/lock-policy: skip
spec:
  workflowTemplateRef: {name: backup}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: second-
  annotations:
    sluice.dev/lock-policy: skip
spec:
  workflowTemplateRef: {name: backup}
