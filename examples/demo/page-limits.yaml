# The limits and the template of `make demo UI=true`: a database, weighted GPUs shared between teams, an API with a rate,
# and a warehouse that is closed for maintenance.
apiVersion: v1
kind: ConfigMap
metadata:
  name: limits
  labels:
    workflows.argoproj.io/configmap-type: Semaphore
  annotations:
    sluice.dev/rate: "partner-api=6/1m"
    sluice.dev/closed-limits: '{"warehouse":2}'
data:
  database: "3"
  partner-api: "10"
  warehouse: "0"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: shared
  labels:
    workflows.argoproj.io/configmap-type: Semaphore
  annotations:
    sluice.dev/fair-share: label:team
data:
  gpus: "8"
---
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: chores
spec:
  templates:
    - name: report
      steps:
        - - {name: extract, template: query}
        - - {name: enrich, template: call, withSequence: {count: "2"}}
        - - {name: publish, template: load}
    - name: query
      synchronization:
        semaphores:
          - configMapKeyRef: {name: limits, key: database}
      container: {image: "busybox:1.37", command: [sleep, "20"]}
    - name: call
      synchronization:
        semaphores:
          - configMapKeyRef: {name: limits, key: partner-api}
      container: {image: "busybox:1.37", command: [sleep, "5"]}
    - name: load
      synchronization:
        semaphores:
          - configMapKeyRef: {name: limits, key: warehouse}
      container: {image: "busybox:1.37", command: [sleep, "10"]}
    - name: train
      annotations: {sluice.dev/lock-weight: "3"}
      synchronization:
        semaphores:
          - configMapKeyRef: {name: shared, key: gpus}
      container: {image: "busybox:1.37", command: [sleep, "45"]}
