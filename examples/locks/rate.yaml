# At most two calls start within any three seconds, however quickly they end.
#
#   sluice run examples/locks/rate.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: quotas
  labels:
    workflows.argoproj.io/configmap-type: Semaphore
  annotations:
    sluice.dev/rate: "api=2/3s"
data:
  api: "10"
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: calls-
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - name: call
            template: call
            withSequence: {count: "5"}
    - name: call
      synchronization:
        semaphores:
          - configMapKeyRef: {name: quotas, key: api}
      container:
        image: busybox:1.37
        command: [sh, -c, "echo calling at $(date +%T)"]
