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
    - [{name: b, template: pod, when: "{{steps.run-greet.outputs.result}} == x"}]
- name: the image comes from templateDefaults
  spec: {templateDefaults: {container: {image: i}}}
  main: {container: {}}
- name: features that are turned off
  spec: {archiveLogs: false}
  main: {container: {image: i}, daemon: false, sidecars: [], archiveLocation: {archiveLogs: false}}
- name: a reference whose unsupported templates are not used
  spec: {workflowTemplateRef: {name: lib}, arguments: {parameters: [{name: who, value: me}]}}
- name: a templateRef beside unsupported templates
  main: {steps: [[{name: a, templateRef: {name: lib, template: greet}, arguments: {parameters: [{name: who, value: me}]}}]]}
- name: settings with tags
  main:
    inputs: {parameters: [{name: v, value: "1"}]}
    container: {image: i}
    timeout: "{{inputs.parameters.v}}s"
    retryStrategy: {limit: "{{inputs.parameters.v}}", backoff: {duration: "2", factor: 2}, expression: lastRetry.exitCode == "1"}
    synchronization: {mutex: {name: "{{inputs.parameters.v}}"}}
