# A step that fails twice is retried after a growing wait. The exit handler runs however the workflow ends.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: retry-
spec:
  entrypoint: flaky
  onExit: report
  templates:
    - name: flaky
      retryStrategy:
        limit: 3
        backoff:
          duration: 1s
          factor: 2
      container:
        image: busybox:1.37
        command: [sh, -c]
        args: ["echo attempt {{retries}}; test {{retries}} -ge 2"]
    - name: report
      container:
        image: busybox:1.37
        command: [echo]
        args: ["{{workflow.name}} ended as {{workflow.status}}"]
