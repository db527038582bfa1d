# Each case is a spec. "main" is its entrypoint, and may call pod, takes, gives and pause.
- name: outputs of earlier steps
  main:
    steps:
    - [{name: a, template: gives}, {name: many, template: gives, withSequence: {count: "3"}}]
    - - name: b
        template: takes
        when: "{{steps.a.exitCode}} == 0 && {{steps.a.status}} == Succeeded"
        arguments: {parameters: [{name: text, value: "{{ steps.a.outputs.parameters.out }} {{steps.many.outputs.parameters}}"}]}
    outputs: {parameters: [{name: last, valueFrom: {parameter: "{{steps.b.outputs.result}}"}}]}
- name: outputs of distant ancestors, listed later
  main:
    dag:
      target: c b
      tasks:
      - {name: c, template: takes, depends: "b.AnySucceeded || !b.Failed", arguments: {parameters: [{name: text, value: "{{tasks.a.outputs.result}}"}]}}
      - {name: b, template: pod, depends: a, withItems: [1]}
      - {name: a, template: gives}
- name: items
  main:
    steps:
    - - {name: a, template: pod, withItems: [{os: linux}, {arch: arm}], when: "{{item.os}} == {{item.arch}}"}
      - {name: b, template: pod, withParam: "[]", when: "{{item.anything}} == {{item}}"}
- name: tags of other tools
  main: {script: {image: i, source: "docker ps --format {{.ID}}; ansible {{ item }} {{ lookup('x') }} {{ unclosed"}}
- name: global variables
  spec: {arguments: {parameters: [{name: p, value: 1}]}, workflowMetadata: {labelsFrom: {team: {expression: workflow.name}}}}
  main:
    container:
      image: "{{workflow.parameters.p}}{{workflow.labels.team}}{{workflow.creationTimestamp.Y}}{{pod.name}}"
      args: ["{{workflow.outputs.parameters.shared}}", "{{= workflow.name + 'x' }}", "{{workflow.parameters.{{workflow.name}}}}"]
- name: recursion
  main: {steps: [[{name: again, template: main, when: heads == tails}]]}
- name: an inline template sees its own inputs and its step's scope
  main:
    inputs: {parameters: [{name: outer, default: o}]}
    steps:
    - - name: a
        withItems: [{k: v}]
        inline:
          inputs: {parameters: [{name: inner, value: i}]}
          container: {image: "{{inputs.parameters.outer}}{{inputs.parameters.inner}}{{item.k}}"}
- name: a hook sees its own step
  main:
    steps:
    - - name: a
        template: gives
        hooks:
          exit: {template: takes, arguments: {parameters: [{name: text, value: "{{steps.a.outputs.parameters.out}}"}]}}
          running: {template: pod, expression: steps.a.status == "Running"}
- name: computed names
  main:
    inputs: {parameters: [{name: which, default: greet}]}
    steps:
    - [{name: "run-{{inputs.parameters.which}}", templateRef: {name: lib, template: "{{inputs.parameters.which}}"}}]
    - [{name: b, template: pod, when: "{{steps.run-greet.outputs.result}} == {{steps.run-{{inputs.parameters.which}}.status}}"}]
- name: the image comes from templateDefaults
  spec: {templateDefaults: {container: {image: i}}}
  main: {container: {}}
- name: features that are turned off
  spec: {archiveLogs: false}
  main: {container: {image: i}, daemon: false, sidecars: [], archiveLocation: {archiveLogs: false}}
- name: a reference with its argument
  spec: {workflowTemplateRef: {name: lib}, arguments: {parameters: [{name: who, value: me}]}}
- name: a templateRef beside a template that cannot run
  main: {steps: [[{name: a, templateRef: {name: flawed, template: greet}}]]}
- name: settings with tags
  main:
    inputs: {parameters: [{name: v, value: "1"}]}
    container: {image: i}
    timeout: "{{inputs.parameters.v}}s"
    retryStrategy: {limit: "{{inputs.parameters.v}}", backoff: {duration: "2", factor: 2}, expression: lastRetry.exitCode == "1"}
    synchronization: {mutex: {name: "{{inputs.parameters.v}}"}}
- name: arguments with tags, some known only where they are used
  spec:
    arguments:
      parameters:
      - {name: url, value: "s3://{{workflow.parameters.bucket}}/{{workflow.name}}/{{pod.name}}/{{retries}}/{{inputs.parameters.x}}"}
      - {name: bucket, value: lake}
  main: {container: {image: "{{workflow.parameters.url}}"}}
- name: each attempt's values in an input's default
  main:
    retryStrategy: {limit: 1}
    inputs: {parameters: [{name: a, default: "{{pod.name}} {{retries}} {{lastRetry.exitCode}} {{inputs.parameters.b}}"}, {name: b, value: b}]}
    container: {image: "{{inputs.parameters.a}} {{inputs.parameters.json}}"}
- name: an output's source without braces
  main:
    steps: [[{name: a, template: gives}]]
    outputs: {parameters: [{name: o, valueFrom: {parameter: steps.a.outputs.parameters.out}}]}
- name: a task's own name, beside a task called name
  main:
    dag:
      tasks:
      - {name: name, template: pod}
      - {name: north, template: takes, arguments: {parameters: [{name: text, value: "{{tasks.name}} {{workflow.scheduledTime}} {{workflow.priority}}"}]}}
- name: a patch with tags where structure goes
  spec: {arguments: {parameters: [{name: p, value: a}]}}
  main: {container: {image: i}, podSpecPatch: "containers: [{name: main, args: [{{workflow.parameters.p}}]}]\n{{workflow.parameters.p}}"}
- name: the variables of metrics
  spec: {metrics: {prometheus: [{name: a, help: h, gauge: {value: "{{workflow.duration}}"}, labels: [{key: s, value: "{{status}}"}]}]}}
  main:
    inputs: {parameters: [{name: duration, value: "1"}]}
    container: {image: i}
    metrics: {prometheus: [{name: a, help: h, gauge: {value: "{{duration}}"}, when: "{{retries}} > 0"}]}
- name: volumes of the workflow, of its claims and of the template
  spec: {volumes: [{name: a}], volumeClaimTemplates: [{metadata: {name: b}}]}
  main: {volumes: [{name: c}], container: {image: i, volumeMounts: [{name: a, mountPath: /a}, {name: b, mountPath: /b}, {name: c, mountPath: /c}]}}
- name: a resource whose fields are computed
  spec: {arguments: {parameters: [{name: a, value: b}]}}
  main:
    timeout: 1m
    resource: {action: "{{workflow.parameters.a}}", flags: ["{{pod.name}}"], manifest: "a: {{=1}}: b", successCondition: "a > {{=1}}"}
    outputs: {parameters: [{name: a, valueFrom: {jqFilter: .a}}, {name: b, valueFrom: {jsonPath: "{.b}"}}]}
- {name: a resource's action from the defaults, spec: {templateDefaults: {resource: {action: get}}}, main: {resource: {flags: [pods]}}}
- {name: an event that the server filled in, spec: {arguments: {parameters: [{name: a, value: b, valueFrom: {event: payload.a}}]}}, main: {suspend: {}}}
- name: artifacts
  spec:
    archiveLogs: true
    artifactRepositoryRef: {key: a}
    artifactGC: {strategy: OnWorkflowDeletion}
    arguments: {artifacts: [{name: given, raw: {data: text}}]}
  main:
    inputs: {artifacts: [{name: given}]}
    steps:
    - [{name: a, template: packs}]
    - - {name: b, template: unpacks, arguments: {artifacts: [{name: file, from: "{{steps.a.outputs.artifacts.file}}", subPath: x}]}}
      - {name: c, template: unpacks, arguments: {artifacts: [{name: file, from: inputs.artifacts.given}]}}
      - {name: d, template: unpacks, arguments: {artifacts: [{name: file, from: "{{workflow.outputs.artifacts.kept}}"}]}}
      - {name: e, template: unpacks, arguments: {artifacts: [{name: file, s3: {key: k}}]}}
    outputs: {artifacts: [{name: o, fromExpression: "steps.a.status == 'Succeeded' ? steps.a.outputs.artifacts.file : inputs.artifacts.given"}]}
- name: a sidecar that the defaults complete
  spec: {templateDefaults: {sidecars: [{name: a, image: i}]}}
  main: {container: {image: i}, sidecars: [{name: a, args: [x]}]}
- name: a daemon's address and a set's result
  main:
    steps:
    - [{name: a, inline: {daemon: true, container: {image: i}}}]
    - [{name: b, inline: {containerSet: {containers: [{name: main, image: i}], retryStrategy: {retries: "{{workflow.priority}}"}}}}]
    - [{name: c, template: takes, arguments: {parameters: [{name: text, value: "{{steps.a.ip}} {{steps.b.outputs.result}}"}]}}]
- name: a request whose fields are computed, and whose result is read
  spec: {templateDefaults: {http: {url: "{{workflow.name}}"}}}
  main:
    steps:
    - [{name: a, inline: {timeout: 1m, http: {method: "{{workflow.name}}", successCondition: "response.statusCode == {{workflow.priority}}"}}}]
    - [{name: b, template: takes, arguments: {parameters: [{name: text, value: "{{steps.a.outputs.result}}"}]}}]
- name: a listing of a whole bucket
  main: {data: {source: {artifactPaths: {name: a, s3: {bucket: b}}}, transformation: [{expression: "filter(data, # endsWith '.log')"}]}}
