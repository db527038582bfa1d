# The work of released-work.yaml in flight, as Sluice's first release left it. Written by `make peer-test RECORD=true`.
---
apiVersion: v1
data:
  rows: '{"nodeID":"warm","outputs":{"parameters":[{"name":"rows","value":"42"}],"exitCode":"0"},"creationTimestamp":"2026-12-26T20:00:07Z","lastHitTimestamp":"2026-12-26T20:00:07Z"}'
kind: ConfigMap
metadata:
  labels:
    workflows.argoproj.io/configmap-type: Cache
  name: cache
  uid: b9256bb3-f507-4948-939f-a041d81a9818
---
apiVersion: v1
data:
  gpus: "3"
kind: ConfigMap
metadata:
  labels:
    workflows.argoproj.io/configmap-type: Semaphore
  name: limits
  uid: 8b27a719-f71a-45f2-bf39-5a7adf03457f
---
apiVersion: v1
data:
  colour: red
kind: ConfigMap
metadata:
  labels:
    workflows.argoproj.io/configmap-type: Parameter
  name: settings
  uid: 7c32c355-07cf-4781-9ca4-e167c18d6283
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: workflow-controller-configmap
  uid: 7b39b8fa-472c-44e5-8314-ecc680c08dfb
---
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata:
  annotations:
    cronworkflows.argoproj.io/last-used-schedule: '@every 1s'
  name: nightly
  uid: 339848c1-5834-419f-b29d-7620f1454d40
spec:
  concurrencyPolicy: Forbid
  schedules:
  - '@every 1s'
  stopStrategy:
    expression: cronworkflow.succeeded >= 1
  workflowSpec:
    entrypoint: hold
    templates:
    - container:
        command:
        - hold
        image: tool
      metadata:
        annotations:
          sim.sluice.dev/hold: "true"
      name: hold
status:
  active:
  - apiVersion: argoproj.io/v1alpha1
    kind: Workflow
    name: nightly-1798315208
    namespace: recorded
    uid: f129fd73-8617-4f52-9ae2-2a1f73f46fa7
  failed: 0
  lastScheduledTime: "2026-12-26T20:00:08Z"
  phase: Active
  succeeded: 0
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  annotations:
    workflows.argoproj.io/pod-name-format: v2
  labels:
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/phase: Running
  name: deploy-1
  uid: dbdac145-a5f5-4a7c-a113-1db2b9ce679d
spec:
  entrypoint: deploy
  synchronization:
    mutexes:
    - name: release
  templates:
  - container:
      command:
      - deploy
      image: tool
    metadata:
      annotations:
        sim.sluice.dev/hold: "true"
        sim.sluice.dev/hold-stop: "true"
    name: deploy
status:
  conditions:
  - status: "True"
    type: PodRunning
  nodes:
    deploy-1:
      displayName: deploy-1
      hostNodeName: simulated
      id: deploy-1
      name: deploy-1
      phase: Running
      progress: 0/1
      startedAt: "2026-12-26T20:00:07Z"
      templateName: deploy
      templateScope: local/deploy-1
      type: Pod
  phase: Running
  progress: 0/1
  startedAt: "2026-12-26T20:00:07Z"
  synchronization:
    mutex:
      holding:
      - holder: recorded/deploy-1
        mutex: recorded/Mutex/release
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  annotations:
    workflows.argoproj.io/pod-name-format: v2
  labels:
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/phase: Pending
  name: deploy-2
  uid: 4e76beef-7a50-4c27-95ef-04d135f720bb
spec:
  entrypoint: deploy
  synchronization:
    mutexes:
    - name: release
  templates:
  - container:
      command:
      - deploy
      image: tool
    name: deploy
status:
  message: 'Waiting for recorded/Mutex/release lock. Lock status: 0/1'
  phase: Pending
  synchronization:
    mutex:
      waiting:
      - mutex: recorded/Mutex/release
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  annotations:
    workflows.argoproj.io/pod-name-format: v2
    workflows.argoproj.io/scheduled-time: "2026-12-26T20:00:08Z"
  labels:
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/cron-workflow: nightly
    workflows.argoproj.io/phase: Running
  name: nightly-1798315208
  uid: f129fd73-8617-4f52-9ae2-2a1f73f46fa7
spec:
  entrypoint: hold
  templates:
  - container:
      command:
      - hold
      image: tool
    metadata:
      annotations:
        sim.sluice.dev/hold: "true"
    name: hold
status:
  conditions:
  - status: "True"
    type: PodRunning
  nodes:
    nightly-1798315208:
      displayName: nightly-1798315208
      hostNodeName: simulated
      id: nightly-1798315208
      name: nightly-1798315208
      phase: Running
      progress: 0/1
      startedAt: "2026-12-26T20:00:08Z"
      templateName: hold
      templateScope: local/nightly-1798315208
      type: Pod
  phase: Running
  progress: 0/1
  startedAt: "2026-12-26T20:00:08Z"
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  annotations:
    workflows.argoproj.io/pod-name-format: v2
  labels:
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/phase: Running
  name: paint
  uid: 85fab447-9e16-4070-9da4-6201f973f2f9
spec:
  arguments:
    parameters:
    - name: colour
      valueFrom:
        configMapKeyRef:
          key: colour
          name: settings
  entrypoint: main
  templates:
  - name: main
    steps:
    - - name: hold
        template: hold
    - - name: count
        template: count
    - - arguments:
          parameters:
          - name: text
            value: '{{workflow.parameters.colour}} {{steps.count.outputs.parameters.rows}}'
        name: paint
        template: paint
  - container:
      command:
      - hold
      image: tool
    metadata:
      annotations:
        sim.sluice.dev/hold: "true"
    name: hold
  - container:
      command:
      - count
      image: tool
    memoize:
      cache:
        configMap:
          name: cache
      key: rows
    metadata:
      annotations:
        sim.sluice.dev/parameter.rows: "0"
    name: count
    outputs:
      parameters:
      - name: rows
        valueFrom:
          path: /tmp/rows
  - container:
      command:
      - paint
      - '{{inputs.parameters.text}}'
      image: tool
    inputs:
      parameters:
      - name: text
    name: paint
status:
  conditions:
  - status: "True"
    type: PodRunning
  nodes:
    paint:
      children:
      - paint-680402079
      displayName: paint
      id: paint
      name: paint
      phase: Running
      progress: 0/1
      startedAt: "2026-12-26T20:00:07Z"
      templateName: main
      templateScope: local/paint
      type: Steps
    paint-680402079:
      boundaryID: paint
      children:
      - paint-3329722898
      displayName: '[0]'
      id: paint-680402079
      name: paint[0]
      phase: Running
      progress: 0/1
      startedAt: "2026-12-26T20:00:07Z"
      templateScope: local/paint
      type: StepGroup
    paint-3329722898:
      boundaryID: paint
      displayName: hold
      hostNodeName: simulated
      id: paint-3329722898
      name: paint[0].hold
      phase: Running
      progress: 0/1
      startedAt: "2026-12-26T20:00:07Z"
      templateName: hold
      templateScope: local/paint
      type: Pod
  phase: Running
  progress: 0/1
  startedAt: "2026-12-26T20:00:07Z"
  storedTemplates:
    sluice/pinned-parameters:
      inputs:
        parameters:
        - name: settings/colour
          value: red
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  annotations:
    sluice.dev/lock-state: '{"weights":{"recorded/limits":2}}'
    workflows.argoproj.io/pod-name-format: v2
  labels:
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/phase: Running
  name: train-1
  uid: 867e4a67-8110-4d65-a9fd-ab7ff952f343
spec:
  entrypoint: train
  templates:
  - annotations:
      sluice.dev/lock-weight: "2"
    container:
      command:
      - train
      image: tool
    metadata:
      annotations:
        sim.sluice.dev/hold: "true"
    name: train
    synchronization:
      semaphores:
      - configMapKeyRef:
          key: gpus
          name: limits
status:
  conditions:
  - status: "True"
    type: PodRunning
  nodes:
    train-1:
      displayName: train-1
      hostNodeName: simulated
      id: train-1
      name: train-1
      phase: Running
      progress: 0/1
      startedAt: "2026-12-26T20:00:07Z"
      templateName: train
      templateScope: local/train-1
      type: Pod
  phase: Running
  progress: 0/1
  startedAt: "2026-12-26T20:00:07Z"
  synchronization:
    semaphore:
      holding:
      - holders:
        - recorded/train-1/train-1
        semaphore: recorded/ConfigMap/limits/gpus
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  annotations:
    sluice.dev/lock-state: '{"waiting":[{"claims":[{"lock":"recorded/ConfigMap/limits/gpus","weight":2}],"template":"train"}]}'
    workflows.argoproj.io/pod-name-format: v2
  labels:
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/phase: Running
  name: train-2
  uid: 8ea66fa6-4ef7-42bc-8cac-22631b0e6116
spec:
  entrypoint: train
  templates:
  - annotations:
      sluice.dev/lock-weight: "2"
    container:
      command:
      - train
      image: tool
    name: train
    synchronization:
      semaphores:
      - configMapKeyRef:
          key: gpus
          name: limits
status:
  conditions:
  - status: "False"
    type: PodRunning
  nodes:
    train-2:
      displayName: train-2
      id: train-2
      message: 'Waiting for recorded/ConfigMap/limits/gpus lock. Lock status: 0/3'
      name: train-2
      phase: Pending
      progress: 0/1
      startedAt: "2026-12-26T20:00:08Z"
      synchronizationStatus:
        waiting: recorded/ConfigMap/limits/gpus
      templateName: train
      templateScope: local/train-2
      type: Pod
  phase: Running
  progress: 0/1
  startedAt: "2026-12-26T20:00:08Z"
  synchronization:
    semaphore:
      waiting:
      - semaphore: recorded/ConfigMap/limits/gpus
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  annotations:
    workflows.argoproj.io/pod-name-format: v2
  labels:
    workflows.argoproj.io/completed: "true"
    workflows.argoproj.io/phase: Succeeded
  name: warm
  uid: 0be4dca7-7711-4f86-be3e-fcac985248bd
spec:
  entrypoint: count
  templates:
  - container:
      command:
      - count
      image: tool
    memoize:
      cache:
        configMap:
          name: cache
      key: rows
    metadata:
      annotations:
        sim.sluice.dev/parameter.rows: "42"
    name: count
    outputs:
      parameters:
      - name: rows
        valueFrom:
          path: /tmp/rows
status:
  conditions:
  - status: "False"
    type: PodRunning
  - status: "True"
    type: Completed
  finishedAt: "2026-12-26T20:00:07Z"
  nodes:
    warm:
      displayName: warm
      finishedAt: "2026-12-26T20:00:07Z"
      id: warm
      memoizationStatus:
        cacheName: cache
        hit: false
        key: rows
      name: warm
      outputs:
        exitCode: "0"
        parameters:
        - name: rows
          value: "42"
      phase: Succeeded
      progress: 1/1
      resourcesDuration:
        cpu: 0
        memory: 0
      startedAt: "2026-12-26T20:00:07Z"
      templateName: count
      templateScope: local/warm
      type: Pod
  phase: Succeeded
  progress: 1/1
  resourcesDuration:
    cpu: 0
    memory: 0
  startedAt: "2026-12-26T20:00:07Z"
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  annotations:
    workflows.argoproj.io/pod-name-format: v2
  labels:
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/phase: Running
  name: wide
  uid: 1fc23415-4f06-4adf-b801-8f4987a20d0d
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - name: skipped
        template: hold
        when: a == b
        withSequence:
          count: 150
          format: '%0900d'
    - - name: last
        template: hold
  - container:
      command:
      - hold
      image: tool
    metadata:
      annotations:
        sim.sluice.dev/hold: "true"
    name: hold
status:
  compressedNodes: H4sIAAAAAAAA/wABAP7/e+ydXWskxxWG/8oyN05Ats/3h8AXgUDIjQnZXMXsxXhn7BXRSmJHijHB/z20re2qHrknix3ohj5zp0NNV9Wpek6/0+p+e/fDzeG4u/7P7uawu/7lj6vd3f79sf11uDk93O5//HoSfPzxYWjy+vH4cNpd7R6P7x9u94/H50bv9zd3XfT12/ufW9/ev93ffvncycO7/WkI/v3p7u7m7vvd1e70uP/weDz86XF3vSMg+xzpc7J/EFwDXIP/c3e1e/hw//2H4+m0u97Bl7i72r19d3N7+HC8211/sxsO/DmRIpoY2+7NT1cvYv1M+/hk0t/Amxfz/iXWTfsvH+6fHj51kq+f3r49Hg/Hw+5q9+39091h/+HHv/655fgTpv7dzd3N6d3lNi+yIQAJEkq+e86FUDAhOuDHCIowIrGMbSjY3MUsx4gkMiQGf4ygIqkwcPtWknlGYPsWB1hg+vgttnAmAh/bMDKgJ+TYhkKFKFXHCIqisBq1Nomilib6McLhQBzCrXcUCkCJMSJoEODSDsxAbEhtEm5Eov34LDkNW0eoKCnGOSZQnFyZWs9snKARLX+CEBxJ3A4TnMISNLbBVJI01xYRAaJIHYeHyOmp5O04aGEu0Pdl4mYIbZpBkSQZbcgozJjYsu4UyRptEyBZAkO2jUJO5pgUYxtBdkDNdphhKYfVwjZAysBIpzFiwspIbTWN0dkYx8AwPCXPNk3CTCUyHEeDgeFOOA6GNY0pxMbDIBqCpXc7KZCHfHZtFJzNIcfjuEGkZI4JJUQ2AOH2pSF34tJ2UrJgklNLFuqws7StC7oMa5XduqCCOHXr4gIezt02ISMVpQ4htrDQbPuPAVI0pN9KQTks1NgGGVlBu31MiWGAbOPEkyVCufHLCG7k3Aji8AxN59Z5kIprVyswVD0YW80hT2JBbzlmBqOUaAvMDCiW0h3HQp2EWxshA9PMdhwyoDCFjhB10gRrKxxALMItyRxokCwd5K6e4dk6lxBCoNZEYIAI2y5mDsFUbTsy1cABfRwLGXGoYFtOcgISw65KRXJQ9vsYWNJA27cYhNilGx4bwbC3xr5NMtmlh1VUTbvsZVoYYjsIMXCiSVsoC9WU6Da6Ow81oJu2xM87su1iCmYeCtXYNyYSqnaEswRqWtrYhhGCwbtdosER1tUJIiUE8zYFFrLhZAVjhFBiSGdrg5aa7Ni2xJBfY4tWk1jAmAw7qkiUUrIjxj1ZrHWlEJoUbeujWDgitLqF4egSmeOXhjoH7ghj1llgSCH2ZT44kLOrmZIqiCpjG0IzE6VWcQjEgIQ6qChUIbAf4XAORGvnN0YRgeDuZEUxnNil5WI4bacB9nVeWIPTxhESU5IDtwUVQ0zEDioBJ2NqU0dgFiVsyJABh2ZXfQUHoRHQypKBJqrH2Deno6t5V6FFhRO5tcHQIYXaFfoEBcHs0EOgcM5uuyPKAG2XwWGhVDtqGNTDVGEcIKqQWLSToLIaSLSt/bOI8ITWE7sBAXDL8TB+AI8OI3UMEuhmJYACSd2shtOFELU9yMaWEN2RiRKIINtCCAkm9Alk9UjszkQoYJjYlRgmDMPoNgGrgqojZtPaSCJsMFSiidbu4lOtjb+itfH3aO32g+I3Ku3//SMjh7oOSd28W2gy7RY+n/UXt/vT44upPweff2f87f7Qzfo5O+/ubw+f+rvj/5+Ld/enx6/vDx8Hc7p5/zSsyGH309WLnxyTTEx+ivSpgDdfnP518/BwPPxh6Lg+9anPkp8/vqhKxWfxWXyuic9ngfD6FzB/n0hoB/k1wfT+eDrtvx86++Hd8e7VZ/tXX3316tvPXh3/vb99Gs78r77b354+UU78pouYnXR889PLy5hTldFf3pxRGVgqo1RGqYxlVQbOq4zis/gsPtfA59ZVRvev0YnKmPzLdEZlUFWxqmJVxZatYjSvMorP4rP4XAOfW1cZ3e1WE5UxuQ1rRmVwVbGqYlXFlq1iPK8yis/is/hcA5+bVxntFu6pyuhv7Z5RGVJVrKpYVbFlq5jMq4zis/gsPtfA59ZVRvdY2ERlTB4Xm1EZWlWsqlhVsWWrmM6rjOKz+Cw+18Dn5q9ltEfNp9cy+kfQZ1SGVRWrKlZVbNkqZvMqo/gsPovPNfC5eZXR7GumKqO3tZlRGV5VrKpYVbFlq5jPq4zis/gsPtfA59ZVRmeJN1EZE6u8GZURVcWqilUVW7aKxbzKKD6Lz+JzDXxuXmU0m92pyujtd2dURlYVqypWVWzZKpbzKqP4LD6LzzXwuXWV0Vn3T1RGF5+9loFlLljmgmUuuKy5IF4w/yxAC9ACdBWAbl1ndC8EmuiMyYuC5nRG2QuWvWDZCy5rL4iX7D8L0AK0AF0DoJu/ntFeMzi9ntG/fnBOZ5TBYBkMlsHgsgaDeMEAtAAtQAvQVQC6dZ3Rvbx4ojMmLzWe0xllMVgWg2UxuKzFIF6wAC1AC9ACdBWAbv56xvA6aECJc9+MFp/XGWUyWCaDZTK4rMkgXjABLUAL0AJ0FYBuXWcIGgS4nD1s0sLzKqNMBstksEwGlzUZxAsmoAVoAVqArgLQrasMZCA2pBde4y0+rzPKZrBsBstmcFmbQbxgA1qAFqAF6CoA3brOcCMSfWHQ1cLzKqNsBstmsGwGl7UZxAs2oAVoAVqArgLQrasMtuQ0PH/UpIXnVUbZDJbNYNkMLmsziBdsQAvQArQAXQWgW1cZqCgpxolTmdHF53VGGQ2W0WAZDS5rNIgXjEAL0AK0AF0FoFvXGeLkynT+QGsLz6oMKpvBshksm8FlbQbpgg9oAVqAFqCrAHTrKoONEzTCzmRGF5/XGWUzWDaDZTO4rM0gXfABLUAL0AJ0FYBu/moGQnAk8dnNGV18XmeUzWDZDJbN4LI2g3TBB7QALUAL0FUAunWdgcEpLEFn1zO6+LzOKJvBshksm8FlbQbpgg9oAVqAFqCrAHTzOiOVJM31XGe0+LzOKJvBshksm8FlbQbpgg9oAVqAFqCrAHTzOkMEiCL13KGrxed1RhkNltFgGQ0uazRIF5xAC9ACtABdBaCb1xnI6ankZ/dndPF5nVFGg2U0WEaDyxoN0gUn0AK0AC1AVwFo6QwLc4Hz5026+LzOKKvBshosq8FlrQbpghdoAVqAFqCrAHTrOkPQxM0QXr5A7WN8XmeU2WCZDZbZ4LJmg3TBDbQALUDXAuh/2btz3FpCIIzCW6IGhtr/xp6cmH5YkFISJ7MqP9Kv7vZ3n/1D0UB/NNChI9RjrBrovO93Btgg2CDY4F1sUA8aKIESKIGmCJTnGW4mIfHnecbvfbszDG4QbhBu8C43aAcPlEAJlEBTBPr6zug6wurw5d9N5nm/MsAGwQbBBu9ig3bQQAmUQAk0RaCvrwzRFsVKlPWtybzvdwbYINgg2OBdbNAOGiiBEiiBpgj09Z2hXVuX0LE8zvjc9zsDbBBsEGzwLjZoBw2UQAmUQFME+vrOcLFepMbfrzN+7/udATYINgg2eBcbtIMGSqAESqApAn19Z0iP4lVcVqVr3vc7A2wQbBBs8C42aAcNlEAJlEBTBPr8ztAYMqLrujPmfb8zwAbBBsEG72KDdtBACZRACTRFoK/vjOZWTVSX1ybzvF8ZUINQg1CDd6lBO1igBEqgBJoi0OdXhkm3ZrKujN/zfmUADQINAg3ehQbtIIESKIESaIpAX18ZPxJX1R7rL6h97vudATQINAg0eBcatIMESqAESqApAn19Z6hEVNUmi53xuW93hgMNAg0CDd6FBv0ggRIogRJoikBf3xkyZPSustAZ87xfGUCDQINAg3ehQT9IoARKoASaItDXV4bVaKbD2/Jxxue+3xlAg0CDQIN3oUE/SKAESqAEmiLQ559mSJPSotdlZ3zu+50BNAg0CDR4Fxr0gwRKoARKoCkCfX5nDLERta/PMz73/c4AGgQaBBq8Cw36QQIlUAIl0BSBPr8zaunWeon184x53+8MoEGgQaDBu9CgHyRQAiVQAk0R6Os7o7cywiPi/5kxz/uVATMIMwgzeJcZ9IMDSqAESqApAn19ZaiItVLclrcmn/t+ZwANAg0CDd6FBv0ggRIogRJoikBf3xliEuLdff06Y973OwNqEGoQavAuNegHC5RACZRAUwT6+s4IcwntuhBd87xfGUCDQINAg3ehQT9IoARKoASaItDXV4ZKtSZa2/Jxxue+3RkVaBBoEGjwLjRYDxIogRIogaYI9PWdId2ljRZlfWsy7/udATUINQg1eJcarAcLlEAJlEBTBPr8zpBavGuM5bXJ577fGVCDUINQg3epwXqwQAmUQAk0RaCv74zupY9utvxQ6zzvVwbQINAg0OBdaLAeJFACJVACTRHo808ztGn1qn19azLv+50BNAg0CDR4FxqsBwmUQAmUQFME+vrOMGujjRqxvDX53Pc7A2gQaBBo8C40WA8SKIESKIGmCPT5nVFKeB2uy3+bfO77nQE1CDUINXiXGqwHC5RACZRAUwT6+s6QGBqho69fgc77fmdADUINQg3epQbrwQIlUAIl0BSBPr8zTKyWKr58Bvq573cG1CDUINTgXWqwHixQAiVQAk0R6Os7Q0NGK2Jt+aXWz32/M8AGk2OD/9i7exxnchgMwlfSL0nd/2KLTT71aCCmJEaVGcwLeGF3P+bTn/80HQ2UQAmUQFME+vrOWH2YzV6PxzP2+boyBGoQahBqMJYaFMcCJVACJdAUgb6+MnotKk27nU+B7vt9Z0ANQg1CDcZSg+JYoARKoASaItDnd4bpsrm0n2+17vt9Z0ANQg1CDcZSg+JYoARKoASaIlB2RptDp5z/ofa533cG2CDYINhgLDYojgZKoARKoCkCfX1nVJtTrdd2PAX6ud93Btgg2CDYYCw2KI4GSqAESqApAn19ZzRdrY+q63zbZN/vOwNsEGwQbDAWGxRHAyVQAiXQFIG+vjN6L9LWMD30jM/9vjPABsEGwQZjsUFxNFACJVACTRHo4zvj/51Rh6zx6/mMfb/vDLBBsEGwwVhsUBwNlEAJlEBTBPr6zqhiU9vo5/cZn/t9Z4ANgg2CDcZig+JooARKoASaItDXd8ZoUmSudT6f8bnfdwbYINgg2GAsNiiOBkqgBEqgKQJ9fWc0Kc1klnnsjM/9ujMUbhBuEG4wlhtUxwMlUAIl0BSBvr4z6tQ2VxHpP3fG537fGXCDcINwg7HcoDoeKIESKIGmCPT1nWGl9TG6HRzoPt9XBtgg2CDYYCw2qI4GSqAESqApAn19ZXSrUlYfer5tsu/3nQE2CDYINhiLDaqjgRIogRJoikCf3xk6dZmuX2+17vt9Z4ANgg2CDcZig+pooARKoASaItDXd8aw0Wpp59cZ+3xfGVCDUINQg7HUoDoWKIESKIGmCPT5lVGs2artoDP2+b4ygAaBBoEGY6FBdSRQAiVQAk0R6Osro3cbdc1Zz3+E3/f7zgAaBBoEGoyFBtWRQAmUQAk0RaCv74w1pWipesAZ+3xfGTCDMIMwg7HMoDoOKIESKIGmCPT1ldGkdZuj9uNHk8/9vjNgBmEGYQZjmUF1HFACJVACTRHo8ztDW2lDaj8eAf3crzvDYAZhBmEGY5lBcxxQAiVQAk0R6PM7w1a3tlo9vfF9v+8MmEGYQZjBWGbQHAeUQAmUQFME+vrO6KWPJWWev5t87vedATQINAg0GAsNmiOBEiiBEmiKQNkZo3Udv4Wufb/vDKBBoEGgwVho0BwJlEAJlEBTBPr8zpBW2pR1vtT673xfGTCDMIMwg7HMoDkOKIESKIGmCPT1lSFjra6jHCtjn+8rA2YQZhBmMJYZNMcBJVACJdAUgb6+MpqOOWV2PZ7N+NzvOwNoEGgQaDAWGjRHAiVQAiXQFIG+vjPWEpNaz0cz9vm+MmAGYQZhBmOZQXMcUAIlUAJNEejz32b00leV0c43Wvf9vjOABoEGgQZjoUFzJFACJVACTRHo6ztDbM41rPefM2Of7ysDZhBmEGYwlhk0xwEl0L8e6H/s3UGuHSkMRuEt2WAovP+N9aClFOGqPLUVzizy/Ei/yKvv8o/y/1iXO6D/O6D6PL2Ly/kjrdv9c2c4zCDMIMxgLjPogQNKoARKoCUCvX1ndFuzDRtyPGds9++dATMIMwgzmMsMeuCAEiiBEmiJQG/fGW313k1aO+CM7f69M2AGYQZhBnOZQQ8cUAIlUAItEejtO0Ndm47R2vGesd2/dwbMIMwgzGAuM+iBA0qgBEqgJQK9fWd0Wzp8+jwh0Pf+vTOABoEGgQZzoUEPJFACJVACLRHo9TtDZXV59Pyqdbt/7wyoQahBqMFcatADC5RACZRASwR6+84Yq681n/Nzk/f8vTKABoEGgQZzoUEPJFACJVACLRHo7SujtdFU5vMjjr/3750BNQg1CDWYSw16YIESKIESaIlAb98Z3dq0rirHztju3zsDahBqEGowlxr0wAIlUAIl0BKBXv+eobamdv95z3jv3zsDbBBsEGwwFxv0QAMlUAIl0BKB3r4zdPrw/ug4/gp0u3/uDBW0QbRBtMFUbVAl4EAplEIptEahty+NvprPPpceLxrbPVgaeIN4g3iDqd6gSgCCUiiFUmiNQq9fGiazt6nPjzz+5x4sDcRBxEHEwVRxUCUgQSmUQim0RqHXL41mo7n5c1pd7z1YGpiDmIOYg6nmoEqAglIohVJojUJvXxr6PN5tnp+dvOdgZ2AOYg5iDqaagyoBCkqhFEqhNQq9fWcMWcPb6seDxnsOdgbmIOYg5mCqOagSoKAUSqEUWqPQ698zbK5HVfT8NbX3HiwN3EHcQdzBVHdQJYBBKZRCKbRGodcvjfXoY8v9/K+T9x4sDeRB5EHkwVR5UCWgQSmUQim0RqG3L42urcnzqPjfS2O7B0sDexB7EHsw1R5UCXBQCqVQCq1R6PVLw8TWbDrOpfHeg6WBPog+iD6Yqg+qBDwohVIohdYo9Palobb60u6n2rXdv5eGog+iD6IP5uqDGvmgFEqhFFqiUJaGD1MddrxpbPdgaaAPog+iD+bqgxr5oBRKoRRaotDbl0bTOaeNZse3J9s9WBrog+iD6IO5+qBGPiiFUiiFlij0+qUhNqVZ8+PX1bZ7sDTQB9EH0Qdz9UGNfFAKpVAKLVHo7UujtzWGLD3hru0eLA38QfxB/MFcf1AjIZRCKZRCSxR6+9JQU2tLZz9/Mf69B0sDgRCBEIEwVyDUyAilUAql0BKFXv+moWYmq/fzK9f3HiwNBEIEQgTCXIFQIyOUQimUQksUev3SaEtcl/38Yvx7D5YGAiECIQJhrkCokRFKoRRKoSUKvX1ptL7Ep+g6/yL0vQdLA4EQgRCBMFcg1MgIpVAKpdAShd6+NEytj9V9HnLXdg+WBgIhAiECYa5AqJERSqEUSqElCuVNo3l7pM/j25Pt/r002r8hEP7H3h2kAAjDQBS9UiepLd7/Yi4rFbJtJH9Xuv8wqDw5cPjtQRYZoRRKoRSaotDyzzSGdEtz+yB0XQc7A38QfxB/8Kw/aJEQSqEUSqEpCq2+M7y3acPt8yfXdR8sDfxB/EH8wbP+oEVCKIVSKIWmKLT60lBz75dJ27uT132wNPAH8QfxB8/6gxYJoRRKoRSaotCyS+MBAAD//+ydT2tbRxRHv4p5m7SgtHf+vhlBFoVuuukmXTVk8WK9VKKyLCylwZR+9+LaVE9jcrczMEfLG5Hd+fnwLB2vhq+7zfzWRnEpZMnjsP572G2G9av7ajhMd/PLP3yQjz+c/twdj/PmO2P9Wnjx4lXvZaz/flgNm93puJ8ef30mFUIhFELbIvT8eHz6Ifr+Gc1hNZznu+N+Os8vzG7v98vr+9v7/96/v7+d9j8+/egdVsNxO52u/5NP918Om+nh8ZefX35AD6vhbj6dpj+e3vd1Ox9u3kw3797dfHpzM/817b9M53lz83nan57eeTpPD+d589N5WA9WbHxr7Fsbf7OyFlnL+PuwGj7vDrvTVn/P7Xa33zzMh2H94dkejPXeRfFiho//vJiGN8ZJThIL01jcFdMI7Bg7xo7V3bGgmQaEQiiEtkBo76YRJWQTxhSuReNyVjwjsmKsGCtWd8Wi5hkQCqEQ2gKhvXuGy6MZQxxzvhaNxV0xjZEdY8fYsbo7NmqmAaEQCqEtENq7aVgfvMvGlY80FnfFNBI7xo6xY3V3LGmmAaEQCqEtENq7aZgUcvAmRHdtGou7YhqZHWPH2LG6O5Y104BQCIXQFgjt3jSyBPEmu+K3J4v7t03DCTvGjrFjVXfMiWIaEAqhENoEob2bhjVi0+iyK55pLO6KaRh2jB1jx+rumNFMA0IhFEJbILT7ZxrGeButc+baNBZ3xTQsO8aOsWN1d8xqpgGhEAqhLRDavWlYE3IIJpa/PbncFdNw7Bg7xo7V3TGnmQaEQiiEtkBo76bhJIwphiBFt2txV0yDQiiFUAqhdQuhTiuEQiiEQmgThHb/TCN462PK5VdP/j8rnkF9kPog9cG69UGn9UEhFEIhtAlCe/eM4EIUn2zxQONyVjyD+iD1QeqDdeuDTuuDQiiEQmgThPbuGS5ml8cs5fdOFnfFNKgPUh+kPli3Pui0PiiEQiiENkFo96YxRrEiLpWf0bjcFdOgPkh9kPpg3fqg0/qgEAqhENoEod2bRjZOZEy2+Ibr4q6YBvVB6oPUB+vWB53WB4VQCIXQJgjt3TRMGE2yXsq/ebK4f9s0PPVB6oPUB+vWB73WB4VQCIXQJgjt3jS8GC/ZvvqbJ5e7YhrUB6kPUh+sWx/0Wh8UQiEUQpsgtHvTGNPovLWmNI3LXTEN6oPUB6kP1q0Peq0PCqEQCqFNENq7abjoYpb0+hOhl7tiGtQHqQ9SH6xbH/RaHxRCIRRCmyC0d9OwNou1kqUokS/uimlQH6Q+SH2wbn3Qa31QCIVQCG2C0N5Nw1tvsoy5EI3LWfEM6oPUB6kP1q0Peq0PCqEQCqFNENr9Ew0XxpRNTsV3XBd3xTToD9IfpD9Ytz/otUIohEIohDZBaO+mYbxEk03MhWks7opp0B+kP0h/sG5/0GuFUAiFUAhtgtDeTcNZk6JJORY1jcVdMQ36g/QH6Q/W7Q96rRAKoRAKoU0Q2r1phCAhjMYUH9NY3BXToD9If5D+YN3+oNcKoRAKoRDaBKHdmsa/AAAA//8BAQD+/30My41mVfsEAA==
  conditions:
  - status: "True"
    type: PodRunning
  phase: Running
  progress: 0/1
  startedAt: "2026-12-26T20:00:07Z"
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    kubectl.kubernetes.io/default-container: main
    sim.sluice.dev/hold: "true"
    sim.sluice.dev/hold-stop: "true"
    sluice.dev/holds: '{"":[{"lock":"recorded/Mutex/release"}]}'
    workflows.argoproj.io/node-id: deploy-1
    workflows.argoproj.io/node-name: deploy-1
  finalizers:
  - workflows.argoproj.io/status
  labels:
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/workflow: deploy-1
  name: deploy-1
  uid: 2419afc4-3284-4590-9fd3-e7606d7c237a
spec:
  containers:
  - command:
    - deploy
    env:
    - name: ARGO_CONTAINER_NAME
      value: main
    - name: ARGO_NODE_ID
      value: deploy-1
    - name: ARGO_INCLUDE_SCRIPT_OUTPUT
      value: "false"
    - name: ARGO_DEADLINE
      value: "0001-01-01T00:00:00Z"
    - name: ARGO_WORKFLOW_NAME
      value: deploy-1
    - name: ARGO_PROGRESS_FILE
      value: /dev/null
    image: tool
    imagePullPolicy: Always
    name: main
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-445vz
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  nodeName: simulated
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Never
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
  volumes:
  - name: kube-api-access-445vz
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken:
          expirationSeconds: 3607
          path: token
      - configMap:
          items:
          - key: ca.crt
            path: ca.crt
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef:
              apiVersion: v1
              fieldPath: metadata.namespace
            path: namespace
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    kubectl.kubernetes.io/default-container: main
    sim.sluice.dev/hold: "true"
    workflows.argoproj.io/node-id: nightly-1798315208
    workflows.argoproj.io/node-name: nightly-1798315208
  finalizers:
  - workflows.argoproj.io/status
  labels:
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/workflow: nightly-1798315208
  name: nightly-1798315208
  uid: 437d0052-47fa-4cf6-8a16-ce8917c91c88
spec:
  containers:
  - command:
    - hold
    env:
    - name: ARGO_CONTAINER_NAME
      value: main
    - name: ARGO_NODE_ID
      value: nightly-1798315208
    - name: ARGO_INCLUDE_SCRIPT_OUTPUT
      value: "false"
    - name: ARGO_DEADLINE
      value: "0001-01-01T00:00:00Z"
    - name: ARGO_WORKFLOW_NAME
      value: nightly-1798315208
    - name: ARGO_PROGRESS_FILE
      value: /dev/null
    image: tool
    imagePullPolicy: Always
    name: main
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-vnlxl
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  nodeName: simulated
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Never
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
  volumes:
  - name: kube-api-access-vnlxl
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken:
          expirationSeconds: 3607
          path: token
      - configMap:
          items:
          - key: ca.crt
            path: ca.crt
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef:
              apiVersion: v1
              fieldPath: metadata.namespace
            path: namespace
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    kubectl.kubernetes.io/default-container: main
    sim.sluice.dev/hold: "true"
    workflows.argoproj.io/node-id: paint-3329722898
    workflows.argoproj.io/node-name: paint[0].hold
  finalizers:
  - workflows.argoproj.io/status
  labels:
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/workflow: paint
  name: paint-hold-3329722898
  uid: b7755c87-fbce-4231-bf9b-5b191676c255
spec:
  containers:
  - command:
    - hold
    env:
    - name: ARGO_CONTAINER_NAME
      value: main
    - name: ARGO_NODE_ID
      value: paint-3329722898
    - name: ARGO_INCLUDE_SCRIPT_OUTPUT
      value: "false"
    - name: ARGO_DEADLINE
      value: "0001-01-01T00:00:00Z"
    - name: ARGO_WORKFLOW_NAME
      value: paint
    - name: ARGO_PROGRESS_FILE
      value: /dev/null
    image: tool
    imagePullPolicy: Always
    name: main
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-2f9g5
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  nodeName: simulated
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Never
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
  volumes:
  - name: kube-api-access-2f9g5
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken:
          expirationSeconds: 3607
          path: token
      - configMap:
          items:
          - key: ca.crt
            path: ca.crt
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef:
              apiVersion: v1
              fieldPath: metadata.namespace
            path: namespace
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    kubectl.kubernetes.io/default-container: main
    sim.sluice.dev/hold: "true"
    sluice.dev/holds: '{"train-1":[{"lock":"recorded/ConfigMap/limits/gpus","weight":2}]}'
    workflows.argoproj.io/node-id: train-1
    workflows.argoproj.io/node-name: train-1
  finalizers:
  - workflows.argoproj.io/status
  labels:
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/workflow: train-1
  name: train-1
  uid: 075ca685-cba1-4c4b-9966-bd26e2a658e9
spec:
  containers:
  - command:
    - train
    env:
    - name: ARGO_CONTAINER_NAME
      value: main
    - name: ARGO_NODE_ID
      value: train-1
    - name: ARGO_INCLUDE_SCRIPT_OUTPUT
      value: "false"
    - name: ARGO_DEADLINE
      value: "0001-01-01T00:00:00Z"
    - name: ARGO_WORKFLOW_NAME
      value: train-1
    - name: ARGO_PROGRESS_FILE
      value: /dev/null
    image: tool
    imagePullPolicy: Always
    name: main
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-q5pmr
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  nodeName: simulated
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Never
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
  volumes:
  - name: kube-api-access-q5pmr
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken:
          expirationSeconds: 3607
          path: token
      - configMap:
          items:
          - key: ca.crt
            path: ca.crt
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef:
              apiVersion: v1
              fieldPath: metadata.namespace
            path: namespace
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    kubectl.kubernetes.io/default-container: main
    sim.sluice.dev/parameter.rows: "42"
    sluice.dev/reports-outputs: "true"
    workflows.argoproj.io/node-id: warm
    workflows.argoproj.io/node-name: warm
  labels:
    workflows.argoproj.io/completed: "true"
    workflows.argoproj.io/workflow: warm
  name: warm
  uid: 24aab4ca-4a04-408e-9853-19e1829c5666
spec:
  containers:
  - command:
    - /var/run/argo/workflow-executor
    - run
    - --dir
    - /var/run/argo
    - --credentials
    - /var/run/secrets/kubernetes.io/serviceaccount
    - --termination-log
    - /dev/termination-log
    - --
    - count
    env:
    - name: ARGO_CONTAINER_NAME
      value: main
    - name: ARGO_NODE_ID
      value: warm
    - name: ARGO_INCLUDE_SCRIPT_OUTPUT
      value: "false"
    - name: ARGO_DEADLINE
      value: "0001-01-01T00:00:00Z"
    - name: ARGO_WORKFLOW_NAME
      value: warm
    - name: ARGO_PROGRESS_FILE
      value: /var/run/argo/progress
    image: tool
    imagePullPolicy: Always
    name: main
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - mountPath: /var/run/argo
      name: var-run-argo
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-9qcwl
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  initContainers:
  - command:
    - workflow-executor
    - init
    - --dir
    - /var/run/argo
    env:
    - name: SLUICE_TASK_0
      value: eyJyZXBvcnQiOnsibmFtZSI6Indhcm0iLCJuYW1lc3BhY2UiOiJyZWNvcmRlZCIsImxhYmVscyI6eyJ3b3JrZmxvd3MuYXJnb3Byb2ouaW8vd29ya2Zsb3ciOiJ3YXJtIn0sIm93bmVyUmVmZXJlbmNlcyI6W3siYXBpVmVyc2lvbiI6ImFyZ29wcm9qLmlvL3YxYWxwaGExIiwia2luZCI6IldvcmtmbG93IiwibmFtZSI6Indhcm0iLCJ1aWQiOiIwYmU0ZGNhNy03NzExLTRmODYtYmUzZS1mY2FjOTg1MjQ4YmQifV19LCJwYXJhbWV0ZXJzIjpbeyJuYW1lIjoicm93cyIsInZhbHVlRnJvbSI6eyJwYXRoIjoiL3RtcC9yb3dzIn19XSwiZ3JhY2VTZWNvbmRzIjozMH0K
    image: sluice-executor:dev
    imagePullPolicy: IfNotPresent
    name: init
    resources: {}
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop:
        - ALL
      readOnlyRootFilesystem: true
      runAsNonRoot: true
      seccompProfile:
        type: RuntimeDefault
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - mountPath: /var/run/argo
      name: var-run-argo
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-9qcwl
      readOnly: true
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Never
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
  volumes:
  - emptyDir: {}
    name: var-run-argo
  - name: kube-api-access-9qcwl
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken:
          expirationSeconds: 3607
          path: token
      - configMap:
          items:
          - key: ca.crt
            path: ca.crt
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef:
              apiVersion: v1
              fieldPath: metadata.namespace
            path: namespace
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    kubectl.kubernetes.io/default-container: main
    sim.sluice.dev/hold: "true"
    workflows.argoproj.io/node-id: wide-923850929
    workflows.argoproj.io/node-name: wide[1].last
  finalizers:
  - workflows.argoproj.io/status
  labels:
    workflows.argoproj.io/completed: "false"
    workflows.argoproj.io/workflow: wide
  name: wide-hold-923850929
  uid: 35ae7b78-ad4d-425b-8026-db9bde535bcd
spec:
  containers:
  - command:
    - hold
    env:
    - name: ARGO_CONTAINER_NAME
      value: main
    - name: ARGO_NODE_ID
      value: wide-923850929
    - name: ARGO_INCLUDE_SCRIPT_OUTPUT
      value: "false"
    - name: ARGO_DEADLINE
      value: "0001-01-01T00:00:00Z"
    - name: ARGO_WORKFLOW_NAME
      value: wide
    - name: ARGO_PROGRESS_FILE
      value: /dev/null
    image: tool
    imagePullPolicy: Always
    name: main
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-8fc5g
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  nodeName: simulated
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Never
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
  volumes:
  - name: kube-api-access-8fc5g
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken:
          expirationSeconds: 3607
          path: token
      - configMap:
          items:
          - key: ca.crt
            path: ca.crt
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef:
              apiVersion: v1
              fieldPath: metadata.namespace
            path: namespace
