# The work of work.yaml in flight, as Argo v4.1.2 left it. Written by `make peer-test RECORD=true`.
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  annotations:
    workflows.argoproj.io/pod-name-format: v2
    workflows.argoproj.io/trace-id: ed7db494bb61b330e54398654a5a1cb3
  labels:
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/phase: Running
  name: deploys
  uid: 670b115a-27f1-499b-835b-cbf1f23ba819
spec:
  arguments: {}
  entrypoint: main
  templates:
  - dag:
      tasks:
      - arguments: {}
        name: east
        template: deploy
      - arguments: {}
        name: west
        template: deploy
    inputs: {}
    metadata: {}
    name: main
    outputs: {}
  - container:
      command:
      - deploy
      image: tool
      name: ""
      resources: {}
    inputs: {}
    metadata:
      annotations:
        sim.sluice.dev/hold: "true"
      labels:
        lock: release
    name: deploy
    outputs: {}
    synchronization:
      mutexes:
      - name: release
status:
  artifactGCStatus:
    notSpecified: true
  artifactRepositoryRef:
    artifactRepository: {}
    default: true
  conditions:
  - status: "False"
    type: PodRunning
  finishedAt: null
  nodes:
    deploys:
      children:
      - deploys-3006059270
      - deploys-1488156892
      displayName: deploys
      finishedAt: null
      id: deploys
      name: deploys
      phase: Running
      progress: 0/2
      startedAt: "2026-12-26T19:55:23Z"
      templateName: main
      templateScope: local/deploys
      type: DAG
    deploys-1488156892:
      boundaryID: deploys
      displayName: west
      finishedAt: null
      id: deploys-1488156892
      message: 'Waiting for recorded/Mutex/release lock. Lock status: 0/1'
      name: deploys.west
      phase: Pending
      progress: 0/1
      startedAt: "2026-12-26T19:55:23Z"
      synchronizationStatus:
        waiting: recorded/Mutex/release
      taskResultSynced: true
      templateName: deploy
      templateScope: local/deploys
      type: Pod
    deploys-3006059270:
      boundaryID: deploys
      displayName: east
      finishedAt: null
      hostNodeName: simulated
      id: deploys-3006059270
      name: deploys.east
      phase: Running
      progress: 0/1
      startedAt: "2026-12-26T19:55:23Z"
      taskResultSynced: true
      templateName: deploy
      templateScope: local/deploys
      type: Pod
  phase: Running
  progress: 0/2
  startedAt: "2026-12-26T19:55:23Z"
  synchronization:
    mutex:
      holding:
      - holder: recorded/deploys/deploys-3006059270
        mutex: recorded/Mutex/release
      waiting:
      - holder: recorded/deploys/deploys-3006059270
        mutex: recorded/Mutex/release
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  annotations:
    workflows.argoproj.io/pod-name-format: v2
    workflows.argoproj.io/trace-id: 99c38de5312cced8a970478ae097dd52
  labels:
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/phase: Running
  name: fan-out
  uid: b2650624-795b-412c-a404-416d1f889b5e
spec:
  arguments: {}
  entrypoint: main
  templates:
  - inputs: {}
    metadata: {}
    name: main
    outputs: {}
    steps:
    - - arguments: {}
        name: train
        templateRef:
          name: library
          template: train
        withItems:
        - a
        - b
        - c
        - d
status:
  artifactGCStatus:
    notSpecified: true
  artifactRepositoryRef:
    artifactRepository: {}
    default: true
  conditions:
  - status: "True"
    type: PodRunning
  finishedAt: null
  nodes:
    fan-out:
      children:
      - fan-out-108428835
      displayName: fan-out
      finishedAt: null
      id: fan-out
      name: fan-out
      phase: Running
      progress: 0/4
      startedAt: "2026-12-26T19:55:23Z"
      templateName: main
      templateScope: local/fan-out
      type: Steps
    fan-out-108428835:
      boundaryID: fan-out
      children:
      - fan-out-2814834841
      - fan-out-1743567131
      - fan-out-1770192905
      - fan-out-2069672215
      displayName: '[0]'
      finishedAt: null
      id: fan-out-108428835
      name: fan-out[0]
      nodeFlag: {}
      phase: Running
      progress: 0/4
      startedAt: "2026-12-26T19:55:23Z"
      templateScope: local/fan-out
      type: StepGroup
    fan-out-1743567131:
      boundaryID: fan-out
      displayName: train(1:b)
      finishedAt: null
      hostNodeName: simulated
      id: fan-out-1743567131
      name: fan-out[0].train(1:b)
      phase: Running
      progress: 0/1
      startedAt: "2026-12-26T19:55:26Z"
      taskResultSynced: true
      templateRef:
        name: library
        template: train
      templateScope: local/fan-out
      type: Pod
    fan-out-1770192905:
      boundaryID: fan-out
      displayName: train(2:c)
      finishedAt: null
      id: fan-out-1770192905
      message: 'Waiting for recorded/ConfigMap/limits/gpu lock. Lock status: 0/2'
      name: fan-out[0].train(2:c)
      phase: Pending
      progress: 0/1
      startedAt: "2026-12-26T19:55:27Z"
      synchronizationStatus:
        waiting: recorded/ConfigMap/limits/gpu
      taskResultSynced: true
      templateRef:
        name: library
        template: train
      templateScope: local/fan-out
      type: Pod
    fan-out-2069672215:
      boundaryID: fan-out
      displayName: train(3:d)
      finishedAt: null
      id: fan-out-2069672215
      message: 'Waiting for recorded/ConfigMap/limits/gpu lock. Lock status: 0/2'
      name: fan-out[0].train(3:d)
      phase: Pending
      progress: 0/1
      startedAt: "2026-12-26T19:55:27Z"
      synchronizationStatus:
        waiting: recorded/ConfigMap/limits/gpu
      taskResultSynced: true
      templateRef:
        name: library
        template: train
      templateScope: local/fan-out
      type: Pod
    fan-out-2814834841:
      boundaryID: fan-out
      displayName: train(0:a)
      finishedAt: null
      hostNodeName: simulated
      id: fan-out-2814834841
      name: fan-out[0].train(0:a)
      phase: Running
      progress: 0/1
      startedAt: "2026-12-26T19:55:24Z"
      taskResultSynced: true
      templateRef:
        name: library
        template: train
      templateScope: local/fan-out
      type: Pod
  phase: Running
  progress: 0/4
  startedAt: "2026-12-26T19:55:23Z"
  storedTemplates:
    namespaced/library/train:
      container:
        command:
        - train
        image: tool
        name: ""
        resources: {}
      inputs: {}
      metadata:
        annotations:
          sim.sluice.dev/hold: "true"
        labels:
          lock: gpu
      name: train
      outputs: {}
      synchronization:
        semaphores:
        - configMapKeyRef:
            key: gpu
            name: limits
  synchronization:
    semaphore:
      holding:
      - holders:
        - recorded/fan-out/fan-out-2814834841
        - recorded/fan-out/fan-out-1743567131
        semaphore: recorded/ConfigMap/limits/gpu
      waiting:
      - holders:
        - recorded/fan-out/fan-out-2814834841
        - recorded/fan-out/fan-out-1743567131
        semaphore: recorded/ConfigMap/limits/gpu
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  annotations:
    workflows.argoproj.io/pod-name-format: v2
    workflows.argoproj.io/trace-id: bf77a91b276d22b7359c2e96e8d43661
  labels:
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/phase: Running
  name: half-run
  uid: 2c0d0d5e-ec69-4d10-87e5-1563cefdf025
spec:
  arguments: {}
  entrypoint: main
  onExit: notify
  templates:
  - dag:
      tasks:
      - arguments: {}
        name: extract
        template: extract
      - arguments: {}
        depends: extract
        name: transform
        template: transform
      - arguments:
          parameters:
          - name: text
            value: '{{tasks.extract.outputs.result}} {{tasks.transform.outputs.parameters.rows}}'
        depends: transform
        name: load
        template: load
    inputs: {}
    metadata: {}
    name: main
    outputs: {}
  - container:
      command:
      - extract
      image: tool
      name: ""
      resources: {}
    inputs: {}
    metadata:
      annotations:
        sim.sluice.dev/result: extracted
    name: extract
    outputs: {}
  - container:
      command:
      - transform
      image: tool
      name: ""
      resources: {}
    inputs: {}
    metadata:
      annotations:
        sim.sluice.dev/exit-code: '{{=retries == ''0'' ? 1 : 0}}'
        sim.sluice.dev/hold: '{{=retries != ''0''}}'
        sim.sluice.dev/parameter.rows: "42"
    name: transform
    outputs:
      parameters:
      - name: rows
        valueFrom:
          path: /tmp/rows
    retryStrategy:
      limit: 2
  - container:
      command:
      - load
      - '{{inputs.parameters.text}}'
      image: tool
      name: ""
      resources: {}
    inputs:
      parameters:
      - name: text
    metadata: {}
    name: load
    outputs: {}
  - container:
      command:
      - notify
      image: tool
      name: ""
      resources: {}
    inputs: {}
    metadata: {}
    name: notify
    outputs: {}
status:
  artifactGCStatus:
    notSpecified: true
  artifactRepositoryRef:
    artifactRepository: {}
    default: true
  conditions:
  - status: "True"
    type: PodRunning
  finishedAt: null
  nodes:
    half-run:
      children:
      - half-run-789441947
      displayName: half-run
      finishedAt: null
      id: half-run
      name: half-run
      phase: Running
      progress: 1/3
      startedAt: "2026-12-26T19:55:23Z"
      templateName: main
      templateScope: local/half-run
      type: DAG
    half-run-202213438:
      boundaryID: half-run
      children:
      - half-run-1589303917
      - half-run-851235776
      displayName: transform
      finishedAt: null
      id: half-run-202213438
      name: half-run.transform
      phase: Running
      progress: 0/2
      startedAt: "2026-12-26T19:55:24Z"
      templateName: transform
      templateScope: local/half-run
      type: Retry
    half-run-789441947:
      boundaryID: half-run
      children:
      - half-run-202213438
      displayName: extract
      finishedAt: "2026-12-26T19:55:23Z"
      id: half-run-789441947
      name: half-run.extract
      outputs:
        exitCode: "0"
        result: extracted
      phase: Succeeded
      progress: 1/1
      resourcesDuration:
        cpu: 0
        memory: 0
      startedAt: "2026-12-26T19:55:23Z"
      taskResultSynced: true
      templateName: extract
      templateScope: local/half-run
      type: Pod
    half-run-851235776:
      boundaryID: half-run
      displayName: transform(1)
      finishedAt: null
      hostNodeName: simulated
      id: half-run-851235776
      name: half-run.transform(1)
      nodeFlag:
        retried: true
      phase: Running
      progress: 0/1
      startedAt: "2026-12-26T19:55:25Z"
      taskResultSynced: true
      templateName: transform
      templateScope: local/half-run
      type: Pod
    half-run-1589303917:
      boundaryID: half-run
      displayName: transform(0)
      finishedAt: "2026-12-26T19:55:24Z"
      id: half-run-1589303917
      message: 'main: Error (exit code 1)'
      name: half-run.transform(0)
      nodeFlag:
        retried: true
      outputs:
        exitCode: "1"
        parameters:
        - name: rows
          value: "42"
      phase: Failed
      progress: 0/1
      resourcesDuration:
        cpu: 0
        memory: 0
      startedAt: "2026-12-26T19:55:24Z"
      taskResultSynced: true
      templateName: transform
      templateScope: local/half-run
      type: Pod
  phase: Running
  progress: 1/3
  resourcesDuration:
    cpu: 0
    memory: 0
  startedAt: "2026-12-26T19:55:23Z"
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  annotations:
    workflows.argoproj.io/trace-id: 0d790ee987876d20d6f63e211fcbf4ac
  labels:
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/phase: Pending
    workflows.argoproj.io/workflow-template: library
  name: query-1
  uid: e4637a71-98bd-44b6-bfae-10d9f0e23d43
spec:
  arguments: {}
  workflowTemplateRef:
    name: library
status:
  artifactGCStatus:
    notSpecified: true
  artifactRepositoryRef:
    artifactRepository: {}
    default: true
  finishedAt: null
  message: 'Waiting for recorded/ConfigMap/limits/database lock. Lock status: 0/2'
  phase: Pending
  progress: 0/0
  startedAt: null
  storedTemplates:
    namespaced/library/query:
      container:
        command:
        - query
        image: tool
        name: ""
        resources: {}
      inputs: {}
      metadata:
        annotations:
          sim.sluice.dev/hold: "true"
        labels:
          lock: database
      name: query
      outputs: {}
    namespaced/library/train:
      container:
        command:
        - train
        image: tool
        name: ""
        resources: {}
      inputs: {}
      metadata:
        annotations:
          sim.sluice.dev/hold: "true"
        labels:
          lock: gpu
      name: train
      outputs: {}
      synchronization:
        semaphores:
        - configMapKeyRef:
            key: gpu
            name: limits
  storedWorkflowTemplateSpec:
    arguments: {}
    entrypoint: query
    synchronization:
      semaphores:
      - configMapKeyRef:
          key: database
          name: limits
    templates:
    - container:
        command:
        - query
        image: tool
        name: ""
        resources: {}
      inputs: {}
      metadata:
        annotations:
          sim.sluice.dev/hold: "true"
        labels:
          lock: database
      name: query
      outputs: {}
    - container:
        command:
        - train
        image: tool
        name: ""
        resources: {}
      inputs: {}
      metadata:
        annotations:
          sim.sluice.dev/hold: "true"
        labels:
          lock: gpu
      name: train
      outputs: {}
      synchronization:
        semaphores:
        - configMapKeyRef:
            key: gpu
            name: limits
    workflowTemplateRef:
      name: library
  synchronization:
    semaphore:
      waiting:
      - holders:
        - recorded/query-4
        - recorded/query-3
        semaphore: recorded/ConfigMap/limits/database
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  annotations:
    workflows.argoproj.io/trace-id: 062e0cc4f89f577aa89d745b7fb8444f
  labels:
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/phase: Pending
    workflows.argoproj.io/workflow-template: library
  name: query-2
  uid: e74939c1-3348-4e8d-a96e-fc1d3f65df72
spec:
  arguments: {}
  workflowTemplateRef:
    name: library
status:
  artifactGCStatus:
    notSpecified: true
  artifactRepositoryRef:
    artifactRepository: {}
    default: true
  finishedAt: null
  message: 'Waiting for recorded/ConfigMap/limits/database lock. Lock status: 0/2'
  phase: Pending
  progress: 0/0
  startedAt: null
  storedTemplates:
    namespaced/library/query:
      container:
        command:
        - query
        image: tool
        name: ""
        resources: {}
      inputs: {}
      metadata:
        annotations:
          sim.sluice.dev/hold: "true"
        labels:
          lock: database
      name: query
      outputs: {}
    namespaced/library/train:
      container:
        command:
        - train
        image: tool
        name: ""
        resources: {}
      inputs: {}
      metadata:
        annotations:
          sim.sluice.dev/hold: "true"
        labels:
          lock: gpu
      name: train
      outputs: {}
      synchronization:
        semaphores:
        - configMapKeyRef:
            key: gpu
            name: limits
  storedWorkflowTemplateSpec:
    arguments: {}
    entrypoint: query
    synchronization:
      semaphores:
      - configMapKeyRef:
          key: database
          name: limits
    templates:
    - container:
        command:
        - query
        image: tool
        name: ""
        resources: {}
      inputs: {}
      metadata:
        annotations:
          sim.sluice.dev/hold: "true"
        labels:
          lock: database
      name: query
      outputs: {}
    - container:
        command:
        - train
        image: tool
        name: ""
        resources: {}
      inputs: {}
      metadata:
        annotations:
          sim.sluice.dev/hold: "true"
        labels:
          lock: gpu
      name: train
      outputs: {}
      synchronization:
        semaphores:
        - configMapKeyRef:
            key: gpu
            name: limits
    workflowTemplateRef:
      name: library
  synchronization:
    semaphore:
      waiting:
      - holders:
        - recorded/query-3
        - recorded/query-4
        semaphore: recorded/ConfigMap/limits/database
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  annotations:
    workflows.argoproj.io/pod-name-format: v2
    workflows.argoproj.io/trace-id: ec9bb61010d3e6cb5994a03592246e7f
  labels:
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/phase: Running
    workflows.argoproj.io/workflow-template: library
  name: query-3
  uid: 6fe674ec-7dce-4c0d-9373-69d929800244
spec:
  arguments: {}
  workflowTemplateRef:
    name: library
status:
  artifactGCStatus:
    notSpecified: true
  artifactRepositoryRef:
    artifactRepository: {}
    default: true
  conditions:
  - status: "True"
    type: PodRunning
  finishedAt: null
  nodes:
    query-3:
      displayName: query-3
      finishedAt: null
      hostNodeName: simulated
      id: query-3
      name: query-3
      phase: Running
      progress: 0/1
      startedAt: "2026-12-26T19:55:25Z"
      taskResultSynced: true
      templateName: query
      templateScope: local/
      type: Pod
  phase: Running
  progress: 0/1
  startedAt: "2026-12-26T19:55:25Z"
  storedTemplates:
    namespaced/library/query:
      container:
        command:
        - query
        image: tool
        name: ""
        resources: {}
      inputs: {}
      metadata:
        annotations:
          sim.sluice.dev/hold: "true"
        labels:
          lock: database
      name: query
      outputs: {}
    namespaced/library/train:
      container:
        command:
        - train
        image: tool
        name: ""
        resources: {}
      inputs: {}
      metadata:
        annotations:
          sim.sluice.dev/hold: "true"
        labels:
          lock: gpu
      name: train
      outputs: {}
      synchronization:
        semaphores:
        - configMapKeyRef:
            key: gpu
            name: limits
  storedWorkflowTemplateSpec:
    arguments: {}
    entrypoint: query
    synchronization:
      semaphores:
      - configMapKeyRef:
          key: database
          name: limits
    templates:
    - container:
        command:
        - query
        image: tool
        name: ""
        resources: {}
      inputs: {}
      metadata:
        annotations:
          sim.sluice.dev/hold: "true"
        labels:
          lock: database
      name: query
      outputs: {}
    - container:
        command:
        - train
        image: tool
        name: ""
        resources: {}
      inputs: {}
      metadata:
        annotations:
          sim.sluice.dev/hold: "true"
        labels:
          lock: gpu
      name: train
      outputs: {}
      synchronization:
        semaphores:
        - configMapKeyRef:
            key: gpu
            name: limits
    workflowTemplateRef:
      name: library
  synchronization:
    semaphore:
      holding:
      - holders:
        - recorded/query-3
        semaphore: recorded/ConfigMap/limits/database
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  annotations:
    workflows.argoproj.io/pod-name-format: v2
    workflows.argoproj.io/trace-id: f380c9616b12edd1923c8156c9ba0bdd
  labels:
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/phase: Running
    workflows.argoproj.io/workflow-template: library
  name: query-4
  uid: f5df9448-e07c-4f87-b63b-1547f6f8b8eb
spec:
  arguments: {}
  workflowTemplateRef:
    name: library
status:
  artifactGCStatus:
    notSpecified: true
  artifactRepositoryRef:
    artifactRepository: {}
    default: true
  conditions:
  - status: "True"
    type: PodRunning
  finishedAt: null
  nodes:
    query-4:
      displayName: query-4
      finishedAt: null
      hostNodeName: simulated
      id: query-4
      name: query-4
      phase: Running
      progress: 0/1
      startedAt: "2026-12-26T19:55:25Z"
      taskResultSynced: true
      templateName: query
      templateScope: local/
      type: Pod
  phase: Running
  progress: 0/1
  startedAt: "2026-12-26T19:55:25Z"
  storedTemplates:
    namespaced/library/query:
      container:
        command:
        - query
        image: tool
        name: ""
        resources: {}
      inputs: {}
      metadata:
        annotations:
          sim.sluice.dev/hold: "true"
        labels:
          lock: database
      name: query
      outputs: {}
    namespaced/library/train:
      container:
        command:
        - train
        image: tool
        name: ""
        resources: {}
      inputs: {}
      metadata:
        annotations:
          sim.sluice.dev/hold: "true"
        labels:
          lock: gpu
      name: train
      outputs: {}
      synchronization:
        semaphores:
        - configMapKeyRef:
            key: gpu
            name: limits
  storedWorkflowTemplateSpec:
    arguments: {}
    entrypoint: query
    synchronization:
      semaphores:
      - configMapKeyRef:
          key: database
          name: limits
    templates:
    - container:
        command:
        - query
        image: tool
        name: ""
        resources: {}
      inputs: {}
      metadata:
        annotations:
          sim.sluice.dev/hold: "true"
        labels:
          lock: database
      name: query
      outputs: {}
    - container:
        command:
        - train
        image: tool
        name: ""
        resources: {}
      inputs: {}
      metadata:
        annotations:
          sim.sluice.dev/hold: "true"
        labels:
          lock: gpu
      name: train
      outputs: {}
      synchronization:
        semaphores:
        - configMapKeyRef:
            key: gpu
            name: limits
    workflowTemplateRef:
      name: library
  synchronization:
    semaphore:
      holding:
      - holders:
        - recorded/query-4
        semaphore: recorded/ConfigMap/limits/database
---
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTaskResult
metadata:
  labels:
    workflows.argoproj.io/report-outputs-completed: "true"
    workflows.argoproj.io/workflow: half-run
  name: half-run-1589303917
  uid: b22f2ccc-07fb-4c76-8dca-2fb834749e03
outputs:
  parameters:
  - name: rows
    value: "42"
---
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTaskResult
metadata:
  labels:
    workflows.argoproj.io/report-outputs-completed: "true"
    workflows.argoproj.io/workflow: half-run
  name: half-run-789441947
  uid: df17537c-4c95-44b0-aa3d-3a2ee3689590
outputs:
  result: extracted
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    kubectl.kubernetes.io/default-container: main
    sim.sluice.dev/hold: "true"
    workflows.argoproj.io/node-id: deploys-3006059270
    workflows.argoproj.io/node-name: deploys.east
    workflows.argoproj.io/span-id: 7900105b30d3cd66
    workflows.argoproj.io/trace-id: ed7db494bb61b330e54398654a5a1cb3
  labels:
    lock: release
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/workflow: deploys
  name: deploys-deploy-3006059270
  uid: be60a57d-fc3d-4e68-8650-8fee34197534
spec:
  containers:
  - image: tool
    name: wait
  - image: tool
    name: main
  initContainers:
  - image: tool
    name: init
  restartPolicy: Never
  schedulerName: simulated
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    kubectl.kubernetes.io/default-container: main
    sim.sluice.dev/hold: "true"
    workflows.argoproj.io/node-id: fan-out-1743567131
    workflows.argoproj.io/node-name: fan-out[0].train(1:b)
    workflows.argoproj.io/span-id: 3314cc4df699f7e7
    workflows.argoproj.io/trace-id: 99c38de5312cced8a970478ae097dd52
  labels:
    lock: gpu
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/workflow: fan-out
  name: fan-out-train-1743567131
  uid: 81f14707-22f6-4da8-8d8d-9d3a8c7eee75
spec:
  containers:
  - image: tool
    name: wait
  - image: tool
    name: main
  initContainers:
  - image: tool
    name: init
  restartPolicy: Never
  schedulerName: simulated
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    kubectl.kubernetes.io/default-container: main
    sim.sluice.dev/hold: "true"
    workflows.argoproj.io/node-id: fan-out-2814834841
    workflows.argoproj.io/node-name: fan-out[0].train(0:a)
    workflows.argoproj.io/span-id: ec276b7c74e14538
    workflows.argoproj.io/trace-id: 99c38de5312cced8a970478ae097dd52
  labels:
    lock: gpu
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/workflow: fan-out
  name: fan-out-train-2814834841
  uid: 4cd3c323-8ce6-492e-998f-95dcd45bc461
spec:
  containers:
  - image: tool
    name: wait
  - image: tool
    name: main
  initContainers:
  - image: tool
    name: init
  restartPolicy: Never
  schedulerName: simulated
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    kubectl.kubernetes.io/default-container: main
    sim.sluice.dev/result: extracted
    workflows.argoproj.io/node-id: half-run-789441947
    workflows.argoproj.io/node-name: half-run.extract
    workflows.argoproj.io/span-id: 027b9eca814bbd20
    workflows.argoproj.io/trace-id: bf77a91b276d22b7359c2e96e8d43661
  labels:
    workflows.argoproj.io/completed: "true"
    workflows.argoproj.io/workflow: half-run
  name: half-run-extract-789441947
  uid: 66c7e241-b2e1-4ef7-bc33-54f84b83b75d
spec:
  containers:
  - image: tool
    name: wait
  - image: tool
    name: main
  initContainers:
  - image: tool
    name: init
  restartPolicy: Never
  schedulerName: simulated
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    kubectl.kubernetes.io/default-container: main
    sim.sluice.dev/exit-code: "1"
    sim.sluice.dev/hold: "false"
    sim.sluice.dev/parameter.rows: "42"
    workflows.argoproj.io/node-id: half-run-1589303917
    workflows.argoproj.io/node-name: half-run.transform(0)
    workflows.argoproj.io/span-id: 0ce7efe0b1a609fd
    workflows.argoproj.io/trace-id: bf77a91b276d22b7359c2e96e8d43661
  labels:
    workflows.argoproj.io/completed: "true"
    workflows.argoproj.io/workflow: half-run
  name: half-run-transform-1589303917
  uid: 88c6d168-26f0-4cb5-a2eb-6d76e315325d
spec:
  containers:
  - image: tool
    name: wait
  - image: tool
    name: main
  initContainers:
  - image: tool
    name: init
  restartPolicy: Never
  schedulerName: simulated
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    kubectl.kubernetes.io/default-container: main
    sim.sluice.dev/exit-code: "0"
    sim.sluice.dev/hold: "true"
    sim.sluice.dev/parameter.rows: "42"
    workflows.argoproj.io/node-id: half-run-851235776
    workflows.argoproj.io/node-name: half-run.transform(1)
    workflows.argoproj.io/span-id: 84f77441653827e5
    workflows.argoproj.io/trace-id: bf77a91b276d22b7359c2e96e8d43661
  labels:
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/workflow: half-run
  name: half-run-transform-851235776
  uid: 7a74965c-1413-4719-bc7f-6cc8c9697e91
spec:
  containers:
  - image: tool
    name: wait
  - image: tool
    name: main
  initContainers:
  - image: tool
    name: init
  restartPolicy: Never
  schedulerName: simulated
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    kubectl.kubernetes.io/default-container: main
    sim.sluice.dev/hold: "true"
    workflows.argoproj.io/node-id: query-3
    workflows.argoproj.io/node-name: query-3
    workflows.argoproj.io/span-id: 4659cecab1a745ab
    workflows.argoproj.io/trace-id: ec9bb61010d3e6cb5994a03592246e7f
  labels:
    lock: database
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/workflow: query-3
  name: query-3
  uid: 09d4c585-e2b2-41b9-8578-2360c75908e1
spec:
  containers:
  - image: tool
    name: wait
  - image: tool
    name: main
  initContainers:
  - image: tool
    name: init
  restartPolicy: Never
  schedulerName: simulated
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    kubectl.kubernetes.io/default-container: main
    sim.sluice.dev/hold: "true"
    workflows.argoproj.io/node-id: query-4
    workflows.argoproj.io/node-name: query-4
    workflows.argoproj.io/span-id: 268c9162bde97d54
    workflows.argoproj.io/trace-id: f380c9616b12edd1923c8156c9ba0bdd
  labels:
    lock: database
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/workflow: query-4
  name: query-4
  uid: b9fc5fe9-35ee-48ef-913c-432c759a927d
spec:
  containers:
  - image: tool
    name: wait
  - image: tool
    name: main
  initContainers:
  - image: tool
    name: init
  restartPolicy: Never
  schedulerName: simulated
