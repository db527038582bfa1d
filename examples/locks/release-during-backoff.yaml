# The flaky call fails once. While it backs off, the steady one has the lock.
#
#   sluice run examples/locks/release-during-backoff.yaml
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: backoff-
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - {name: flaky, template: flaky}
          - {name: steady, template: steady}
    - name: flaky
      annotations:
        sluice.dev/lock-release-during-backoff: "true"
      synchronization:
        mutexes:
          - name: partner-api
      retryStrategy:
        limit: 1
        backoff: {duration: 4s}
      container:
        image: busybox:1.37
        command: [sh, -c, "echo attempt {{retries}} at $(date +%T); test {{retries}} -gt 0"]
    - name: steady
      synchronization:
        mutexes:
          - name: partner-api
      container:
        image: busybox:1.37
        command: [sh, -c, "echo calling at $(date +%T)"]
