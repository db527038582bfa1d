# Each customer may run one export at a time, apart from globex, which may run two.
#
#   sluice run examples/locks/default-limit.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: customers
  labels:
    workflows.argoproj.io/configmap-type: Semaphore
  annotations:
    sluice.dev/default-limit: "1"
data:
  globex: "2"
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: exports-
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - name: export
            template: export
            withItems: [acme, acme, globex, globex, initech]
            arguments:
              parameters:
                - {name: customer, value: "{{item}}"}
    - name: export
      inputs:
        parameters:
          - name: customer
      synchronization:
        semaphores:
          - configMapKeyRef: {name: customers, key: "{{inputs.parameters.customer}}"}
      container:
        image: busybox:1.37
        command: [sh, -c, "echo exporting at $(date +%T); sleep 2"]
