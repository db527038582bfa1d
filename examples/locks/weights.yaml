# Training takes 3 of 4 GPUs. It waits for the first two scoring steps, and the later ones cannot slip past it.
#
#   sluice run examples/locks/weights.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: hardware
  labels:
    workflows.argoproj.io/configmap-type: Semaphore
data:
  gpus: "4"
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: weights-
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - {name: early, template: score, withSequence: {count: "2"}}
          - {name: train, template: train}
          - {name: late, template: score, withSequence: {count: "2"}}
    - name: train
      annotations:
        sluice.dev/lock-weight: "3"
      synchronization:
        semaphores:
          - configMapKeyRef: {name: hardware, key: gpus}
      container:
        image: busybox:1.37
        command: [sh, -c, "echo training at $(date +%T); sleep 2"]
    - name: score
      synchronization:
        semaphores:
          - configMapKeyRef: {name: hardware, key: gpus}
      container:
        image: busybox:1.37
        command: [sh, -c, "echo scoring at $(date +%T); sleep 2"]
