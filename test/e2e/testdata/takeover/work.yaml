# The work that is in flight when one controller takes over from another.
# A pod's label "lock" names what it holds. One annotated "hold" runs until the test ends it.
apiVersion: v1
kind: ConfigMap
metadata: {name: limits}
data: {database: "2", gpu: "2"}
---
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata: {name: library}
spec:
  entrypoint: query
  synchronization: {semaphores: [{configMapKeyRef: {name: limits, key: database}}]}
  templates:
    - name: query
      metadata: {labels: {lock: database}, annotations: {sim.sluice.dev/hold: "true"}}
      container: {image: tool, command: [query]}
    - name: train
      synchronization: {semaphores: [{configMapKeyRef: {name: limits, key: gpu}}]}
      metadata: {labels: {lock: gpu}, annotations: {sim.sluice.dev/hold: "true"}}
      container: {image: tool, command: [train]}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: query-1}
spec: {workflowTemplateRef: {name: library}}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: query-2}
spec: {workflowTemplateRef: {name: library}}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: query-3}
spec: {workflowTemplateRef: {name: library}}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: query-4}
spec: {workflowTemplateRef: {name: library}}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: fan-out}
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - {name: train, templateRef: {name: library, template: train}, withItems: [a, b, c, d]}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: deploys}
spec:
  entrypoint: main
  templates:
    - name: main
      dag:
        tasks: [{name: east, template: deploy}, {name: west, template: deploy}]
    - name: deploy
      synchronization: {mutexes: [{name: release}]}
      metadata: {labels: {lock: release}, annotations: {sim.sluice.dev/hold: "true"}}
      container: {image: tool, command: [deploy]}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: half-run}
spec:
  entrypoint: main
  onExit: notify
  templates:
    - name: main
      dag:
        tasks:
          - {name: extract, template: extract}
          - {name: transform, template: transform, depends: extract}
          - name: load
            template: load
            depends: transform
            arguments:
              parameters: [{name: text, value: "{{tasks.extract.outputs.result}} {{tasks.transform.outputs.parameters.rows}}"}]
    - name: extract
      metadata: {annotations: {sim.sluice.dev/result: extracted}}
      container: {image: tool, command: [extract]}
    - name: transform
      retryStrategy: {limit: 2}
      metadata:
        annotations:
          sim.sluice.dev/exit-code: "{{=retries == '0' ? 1 : 0}}"
          sim.sluice.dev/hold: "{{=retries != '0'}}"
          sim.sluice.dev/parameter.rows: "42"
      container: {image: tool, command: [transform]}
      outputs: {parameters: [{name: rows, valueFrom: {path: /tmp/rows}}]}
    - name: load
      inputs: {parameters: [{name: text}]}
      container: {image: tool, command: [load, "{{inputs.parameters.text}}"]}
    - name: notify
      container: {image: tool, command: [notify]}
