# Two migrations of one schema run one after the other. The lock is the whole workflow's.
#
#   sluice run examples/locks/mutex.yaml
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: migrate
spec:
  entrypoint: migrate
  synchronization:
    mutexes:
      - name: schema
  templates:
    - name: migrate
      container:
        image: busybox:1.37
        command: [sh, -c, "echo began at $(date +%T); sleep 2; echo ended at $(date +%T)"]
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: first-
spec:
  workflowTemplateRef: {name: migrate}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: second-
spec:
  workflowTemplateRef: {name: migrate}
