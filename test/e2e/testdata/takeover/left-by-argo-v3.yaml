# The work of work.yaml in flight, as Argo v3.7.18 left it. Written by `make peer-test RECORD=true`.
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  annotations:
    workflows.argoproj.io/pod-name-format: v2
  labels:
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/phase: Running
  name: deploys
  uid: 53a96a46-732f-4162-b25f-e1f6035c6ff6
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
      mutex:
        name: release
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
      startedAt: "2026-12-26T19:55:57Z"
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
      startedAt: "2026-12-26T19:55:57Z"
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
      startedAt: "2026-12-26T19:55:57Z"
      taskResultSynced: true
      templateName: deploy
      templateScope: local/deploys
      type: Pod
  phase: Running
  progress: 0/2
  startedAt: "2026-12-26T19:55:57Z"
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
  labels:
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/phase: Running
  name: fan-out
  uid: 4c9c252c-6f52-4990-adbd-1255cd28974e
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
      startedAt: "2026-12-26T19:55:57Z"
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
      startedAt: "2026-12-26T19:55:57Z"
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
      startedAt: "2026-12-26T19:55:57Z"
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
      startedAt: "2026-12-26T19:55:58Z"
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
      startedAt: "2026-12-26T19:55:58Z"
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
      startedAt: "2026-12-26T19:55:57Z"
      taskResultSynced: true
      templateRef:
        name: library
        template: train
      templateScope: local/fan-out
      type: Pod
  phase: Running
  progress: 0/4
  startedAt: "2026-12-26T19:55:57Z"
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
        semaphore:
          configMapKeyRef:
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
  labels:
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/phase: Running
  name: half-run
  uid: c307f549-ecbb-4210-b28a-781b999160b2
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
      startedAt: "2026-12-26T19:55:57Z"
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
      startedAt: "2026-12-26T19:55:58Z"
      templateName: transform
      templateScope: local/half-run
      type: Retry
    half-run-789441947:
      boundaryID: half-run
      children:
      - half-run-202213438
      displayName: extract
      finishedAt: "2026-12-26T19:55:57Z"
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
      startedAt: "2026-12-26T19:55:57Z"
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
      startedAt: "2026-12-26T19:55:58Z"
      taskResultSynced: true
      templateName: transform
      templateScope: local/half-run
      type: Pod
    half-run-1589303917:
      boundaryID: half-run
      displayName: transform(0)
      finishedAt: "2026-12-26T19:55:58Z"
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
      startedAt: "2026-12-26T19:55:58Z"
      taskResultSynced: true
      templateName: transform
      templateScope: local/half-run
      type: Pod
  phase: Running
  progress: 1/3
  resourcesDuration:
    cpu: 0
    memory: 0
  startedAt: "2026-12-26T19:55:57Z"
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  labels:
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/phase: Pending
  name: query-1
  uid: f99dc4a0-1a90-4821-8a68-f76891a300e4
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
        semaphore:
          configMapKeyRef:
            key: gpu
            name: limits
  storedWorkflowTemplateSpec:
    arguments: {}
    entrypoint: query
    synchronization:
      semaphore:
        configMapKeyRef:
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
        semaphore:
          configMapKeyRef:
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
  labels:
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/phase: Pending
  name: query-2
  uid: ceaee0b4-4c4d-444b-81db-c37bd901d25c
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
        semaphore:
          configMapKeyRef:
            key: gpu
            name: limits
  storedWorkflowTemplateSpec:
    arguments: {}
    entrypoint: query
    synchronization:
      semaphore:
        configMapKeyRef:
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
        semaphore:
          configMapKeyRef:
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
  labels:
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/phase: Running
  name: query-3
  uid: bd06b005-d246-4b63-ac82-1645eb4a9ffa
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
      startedAt: "2026-12-26T19:55:57Z"
      taskResultSynced: true
      templateName: query
      templateScope: local/
      type: Pod
  phase: Running
  progress: 0/1
  startedAt: "2026-12-26T19:55:57Z"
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
        semaphore:
          configMapKeyRef:
            key: gpu
            name: limits
  storedWorkflowTemplateSpec:
    arguments: {}
    entrypoint: query
    synchronization:
      semaphore:
        configMapKeyRef:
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
        semaphore:
          configMapKeyRef:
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
  labels:
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/phase: Running
  name: query-4
  uid: 28ff2313-88d0-4311-851a-03641b32b0dc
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
      startedAt: "2026-12-26T19:55:57Z"
      taskResultSynced: true
      templateName: query
      templateScope: local/
      type: Pod
  phase: Running
  progress: 0/1
  startedAt: "2026-12-26T19:55:57Z"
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
        semaphore:
          configMapKeyRef:
            key: gpu
            name: limits
  storedWorkflowTemplateSpec:
    arguments: {}
    entrypoint: query
    synchronization:
      semaphore:
        configMapKeyRef:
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
        semaphore:
          configMapKeyRef:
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
  uid: 17487f28-483e-4a36-a861-d1b0abfa65c6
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
  uid: bb36b930-be5e-445c-9484-ee70e4d6525b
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
  labels:
    lock: release
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/workflow: deploys
  name: deploys-deploy-3006059270
  uid: 62e2cda6-e1db-4f13-8409-0fd15ed2e47b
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
  labels:
    lock: gpu
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/workflow: fan-out
  name: fan-out-train-1743567131
  uid: e0044ef0-806d-48d8-9dc6-14d9e0b1f41a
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
  labels:
    lock: gpu
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/workflow: fan-out
  name: fan-out-train-2814834841
  uid: c01e638c-1166-4d40-83ee-3cc514a834e7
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
  labels:
    workflows.argoproj.io/completed: "true"
    workflows.argoproj.io/workflow: half-run
  name: half-run-extract-789441947
  uid: 693e2691-a85a-468f-b6aa-2a789b675329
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
  labels:
    workflows.argoproj.io/completed: "true"
    workflows.argoproj.io/workflow: half-run
  name: half-run-transform-1589303917
  uid: 9197113a-94ec-4138-9143-978f1a45146e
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
  labels:
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/workflow: half-run
  name: half-run-transform-851235776
  uid: 02532eea-9e2e-4f04-bd12-c1c5b5b19426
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
  labels:
    lock: database
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/workflow: query-3
  name: query-3
  uid: 420144c4-1999-47df-b3eb-ec6d3c95c759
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
  labels:
    lock: database
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/workflow: query-4
  name: query-4
  uid: 12eda777-dba7-468f-87f3-ed46d953c114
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
