# One round of work for the limits in page-limits.yaml.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: report-
spec:
  entrypoint: report
  workflowTemplateRef: {name: chores}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: backfill-
spec:
  entrypoint: query
  priority: -1
  workflowTemplateRef: {name: chores}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: train-vision-
  labels: {team: vision}
spec:
  entrypoint: train
  workflowTemplateRef: {name: chores}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: train-search-
  labels: {team: search}
spec:
  entrypoint: train
  workflowTemplateRef: {name: chores}
