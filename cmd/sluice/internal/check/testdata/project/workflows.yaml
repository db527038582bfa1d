apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: library
  namespace: team
spec:
  templates:
    - name: notify
      http:
        ulr: https://example.com
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  name: good
  namespace: team
spec:
  entrypoint: main
  synchronization:
    semaphores:
      - configMapKeyRef: {name: limits, key: database}
  templates:
    - name: main
      container:
        command: ["true"]
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  name: mistyped
  namespace: team
spec:
  entrypoint: main
  templates:
    - name: main
      container:
        comand: ["true"]
---
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata:
  name: nightly
  namespace: team
spec:
  schedules: ["@daily"]
  workflowSpec:
    entrypoint: main
    synchronization:
      semaphores:
        - configMapKeyRef: {name: limits, key: databse}
        - configMapKeyRef: {name: limits, key: broken}
        - configMapKeyRef: {name: elsewhere, key: any}
    templates:
      - name: main
        steps:
          - - name: notify
              templateRef: {name: library, template: notify}
            - name: other
              templateRef: {name: absent, template: any}
