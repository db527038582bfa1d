# Six queries share a database that takes two at a time.
#
#   sluice run examples/locks/semaphore.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: limits
  labels:
    workflows.argoproj.io/configmap-type: Semaphore
data:
  database: "2"
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: semaphore-
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - name: query
            template: query
            withSequence: {count: "6"}
    - name: query
      synchronization:
        semaphores:
          - configMapKeyRef: {name: limits, key: database}
      container:
        image: busybox:1.37
        command: [sh, -c, "echo querying at $(date +%T); sleep 2"]
