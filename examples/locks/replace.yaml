# A new preview stops the old one, and starts when the old one's pod has stopped.
# The old one fails, so the exit code is 1.
#
#   sluice run examples/locks/replace.yaml
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: old-
spec:
  entrypoint: preview
  synchronization:
    mutexes:
      - name: preview
  templates:
    - name: preview
      container:
        image: busybox:1.37
        command: [sh, -c, "trap 'echo stopped; exit 143' TERM; echo serving the old preview; sleep 600 & wait"]
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: new-
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - {name: build, template: build}
        - - {name: preview, template: preview}
    - name: build
      container:
        image: busybox:1.37
        command: [sleep, "2"]
    - name: preview
      annotations:
        sluice.dev/lock-policy: replace
      synchronization:
        mutexes:
          - name: preview
      container:
        image: busybox:1.37
        command: [echo, serving the new preview]
