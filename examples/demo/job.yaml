# Takes one slot of the limit in limit.yaml, and keeps it for a few seconds.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: job-
spec:
  entrypoint: work
  synchronization:
    semaphores:
      - configMapKeyRef: {name: demo-limits, key: database}
  templates:
    - name: work
      container:
        image: busybox:1.37
        command: [sleep, "5"]
