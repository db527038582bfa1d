# Version 1 is being deployed when 2 and 3 arrive. It finishes, and 3 takes the place of 2 in the queue.
# Version 2 fails, so the exit code is 1.
#
#   sluice run examples/locks/replace-waiting.yaml
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: deploy
spec:
  entrypoint: deploy
  synchronization:
    mutexes:
      - name: production
  templates:
    - name: deploy
      container:
        image: busybox:1.37
        command: [sh, -c, "echo deploying; sleep 3"]
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: v1-
  annotations:
    sluice.dev/lock-policy: replace-waiting
spec:
  workflowTemplateRef: {name: deploy}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: v2-
  annotations:
    sluice.dev/lock-policy: replace-waiting
spec:
  workflowTemplateRef: {name: deploy}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: v3-
  annotations:
    sluice.dev/lock-policy: replace-waiting
spec:
  workflowTemplateRef: {name: deploy}
