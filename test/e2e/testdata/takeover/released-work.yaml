# Work that makes the controller store each of its own formats. A pod annotated "hold" runs until the test ends it.
apiVersion: v1
kind: ConfigMap
metadata: {name: limits, labels: {workflows.argoproj.io/configmap-type: Semaphore}}
data: {gpus: "3"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, labels: {workflows.argoproj.io/configmap-type: Parameter}}
data: {colour: red}
---
# The weight is in sluice.dev/lock-state.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: train-1}
spec:
  entrypoint: train
  templates:
    - name: train
      annotations: {sluice.dev/lock-weight: "2"}
      synchronization: {semaphores: [{configMapKeyRef: {name: limits, key: gpus}}]}
      metadata: {annotations: {sim.sluice.dev/hold: "true"}}
      container: {image: tool, command: [train]}
---
# Once this is deleted, only its pod's sluice.dev/holds says that the mutex is taken.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: deploy-1}
spec:
  entrypoint: deploy
  synchronization: {mutexes: [{name: release}]}
  templates:
    - name: deploy
      metadata: {annotations: {sim.sluice.dev/hold: "true", sim.sluice.dev/hold-stop: "true"}}
      container: {image: tool, command: [deploy]}
---
# Its nodes are compressed, in two chunks.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: wide}
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - {name: skipped, template: hold, when: "a == b", withSequence: {count: 150, format: "%0900d"}}
        - - {name: last, template: hold}
    - name: hold
      metadata: {annotations: {sim.sluice.dev/hold: "true"}}
      container: {image: tool, command: [hold]}
---
# It fills the cache.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: warm}
spec:
  entrypoint: count
  templates:
    - name: count
      memoize: {key: rows, cache: {configMap: {name: cache}}}
      metadata: {annotations: {sim.sluice.dev/parameter.rows: "42"}}
      container: {image: tool, command: [count]}
      outputs: {parameters: [{name: rows, valueFrom: {path: /tmp/rows}}]}
---
# Its parameter is pinned, and its second step finds the cache filled.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: paint}
spec:
  entrypoint: main
  arguments: {parameters: [{name: colour, valueFrom: {configMapKeyRef: {name: settings, key: colour}}}]}
  templates:
    - name: main
      steps:
        - - {name: hold, template: hold}
        - - {name: count, template: count}
        - - name: paint
            template: paint
            arguments: {parameters: [{name: text, value: "{{workflow.parameters.colour}} {{steps.count.outputs.parameters.rows}}"}]}
    - name: hold
      metadata: {annotations: {sim.sluice.dev/hold: "true"}}
      container: {image: tool, command: [hold]}
    - name: count
      memoize: {key: rows, cache: {configMap: {name: cache}}}
      metadata: {annotations: {sim.sluice.dev/parameter.rows: "0"}}
      container: {image: tool, command: [count]}
      outputs: {parameters: [{name: rows, valueFrom: {path: /tmp/rows}}]}
    - name: paint
      inputs: {parameters: [{name: text}]}
      container: {image: tool, command: [paint, "{{inputs.parameters.text}}"]}
---
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata: {name: nightly}
spec:
  schedules: ["@every 1s"]
  concurrencyPolicy: Forbid
  stopStrategy: {expression: cronworkflow.succeeded >= 1}
  workflowSpec:
    entrypoint: hold
    templates:
      - name: hold
        metadata: {annotations: {sim.sluice.dev/hold: "true"}}
        container: {image: tool, command: [hold]}
# Waiters
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: train-2}
spec:
  entrypoint: train
  templates:
    - name: train
      annotations: {sluice.dev/lock-weight: "2"}
      synchronization: {semaphores: [{configMapKeyRef: {name: limits, key: gpus}}]}
      container: {image: tool, command: [train]}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: deploy-2}
spec:
  entrypoint: deploy
  synchronization: {mutexes: [{name: release}]}
  templates:
    - name: deploy
      container: {image: tool, command: [deploy]}
