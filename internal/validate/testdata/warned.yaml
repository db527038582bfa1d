# Each case is a spec that is accepted with exactly one warning. "main" is its entrypoint, and may call pod, takes, gives and pause.
- name: mistyped group
  main: {inputs: {parameters: [{name: rows, value: r}]}, container: {image: "{{input.parameters.rows}}"}}
  want: "main.container.image: {{input.parameters.rows}} is no variable here, and stays as text (did you mean {{inputs.parameters.rows}}?)"
- {name: wrong case, main: {container: {image: "{{ Workflow.name }}"}}, want: "did you mean {{workflow.name}}?"}
- name: singular step
  main: {steps: [[{name: a, template: pod}], [{name: b, template: pod, when: "{{step.a.outputs.result}} == x"}]]}
  want: did you mean {{steps.a.outputs.result}}?
- {name: no group, main: {inputs: {parameters: [{name: rows, value: r}]}, container: {image: "{{parameters.rows}}"}}, want: "{{inputs.parameters.rows}}?"}
- {name: bare input, main: {inputs: {parameters: [{name: rows, value: r}]}, container: {image: "{{rows}}"}}, want: "{{inputs.parameters.rows}}?"}
- {name: mistyped retries, main: {retryStrategy: {}, container: {image: "{{retires}}"}}, want: "{{retries}}?"}
- {name: mistyped lastRetry, main: {retryStrategy: {}, container: {image: "{{lastRetry.exitcode}}"}}, want: "{{lastRetry.exitCode}}?"}
- {name: retries without a strategy, main: {container: {image: "{{retries}}"}}, want: needs a retryStrategy}
- {name: item outside a loop, main: {container: {image: "{{item}}"}}, want: pass it as an argument}
- {name: mistyped item, main: {steps: [[{name: a, template: pod, withItems: [1], when: "{{items}}"}]]}, want: "{{item}}?"}
- {name: missing brace, main: {container: {image: "{{workflow.name}"}}, want: lacks a brace}
- {name: in an expression, main: {inputs: {parameters: [{name: rows, value: r}]}, container: {image: "{{=inputs.parameter.rows}}"}}, want: "did you mean inputs.parameters.rows?"}
- name: a dash in an expression
  main: {inputs: {parameters: [{name: max-rows, value: r}]}, container: {image: "{{=inputs.parameters.max-rows}}"}}
  want: 'write inputs.parameters["max-rows"]'
- name: in a hook's expression
  main: {steps: [[{name: load, template: pod, hooks: {h: {template: pod, expression: steps.laod.status == "Running"}}}]]}
  want: did you mean steps.load.status?
- {name: in an argument of the workflow, spec: {arguments: {parameters: [{name: p, value: "{{workflow.nmae}}"}]}}, main: {suspend: {}}, want: "{{workflow.name}}?"}
- {name: in a lock of the workflow, spec: {synchronization: {mutexes: [{name: "{{workflow.parameters.p}}"}]}}, main: {suspend: {}}, want: "spec.synchronization.mutexes[0].name: failed to resolve"}
- {name: in a default, main: {inputs: {parameters: [{name: a, default: "{{inputs.parameters.zz}}"}]}, suspend: {}}, want: "main.inputs.parameters[0].default"}
- {name: in a setting of steps, main: {steps: [], memoize: {key: "{{inputs.parameters.k}}", cache: {configMap: {name: c}}}}, want: main.memoize.key}

- name: undefined volume
  spec: {volumes: [{name: data}]}
  main: {script: {image: i, volumeMounts: [{name: dta, mountPath: /d}]}}
  want: 'main.script.volumeMounts[0].name: volume "dta" is not defined, so the step will fail (did you mean "data"?)'
- {name: undefined device, main: {container: {image: i}, initContainers: [{name: i, volumeDevices: [{name: d}]}]}, want: "main.initContainers[0].volumeDevices[0].name"}

- name: an argument that is no input
  main: {steps: [[{name: a, template: takes, arguments: {parameters: [{name: text, value: t}, {name: spar, value: s}]}}]]}
  want: 'template "takes" has no input "spar", so the value is dropped (did you mean "spare"?)'
- name: an argument near an input of the entrypoint
  spec: {arguments: {parameters: [{name: regoin, value: r}, {name: unused, value: u}]}}
  main: {inputs: {parameters: [{name: region, default: d}]}, suspend: {}}
  want: 'did you mean "region"?'
- name: an argument that the referenced template lacks
  spec: {workflowTemplateRef: {name: lib}, arguments: {parameters: [{name: who, value: me}, {name: day, value: d}]}}
  want: no template declares or reads "day"
- {name: a hook without its input, spec: {hooks: {h: {template: takes, expression: "true"}}}, main: {suspend: {}}, want: "spec.hooks.h.arguments: inputs.parameters.text was not supplied"}
- name: a read that may come too early
  main: {dag: {tasks: [{name: a, template: pod}, {name: b, template: pod, when: "{{tasks.a.outputs.result}} == x"}]}}
  want: reads task "a" without depending on it
- {name: withParam that is no list, main: {steps: [[{name: a, template: pod, withParam: "a, b"}]]}, want: is not a JSON list}
- {name: a file of a suspend, main: {suspend: {}, outputs: {parameters: [{name: o, valueFrom: {path: /o}}]}}, want: is not read in a suspend}
- {name: a constant as a source, main: {steps: [], outputs: {parameters: [{name: o, valueFrom: {parameter: done}}]}}, want: names no variable}
- {name: a bad metric of the workflow, spec: {metrics: {prometheus: [{name: a, counter: {value: "1"}}]}}, main: {suspend: {}}, want: "spec.metrics.prometheus[0].help"}
- name: a mistake in a template that is never called
  spec: {entrypoint: a, templates: [{name: a, suspend: {}}, {name: b, suspend: {duration: soon}}]}
  want: "is not a duration"
- name: a bucket without an endpoint
  main: {container: {image: i}, outputs: {artifacts: [{name: a, path: /a, s3: {bucket: b, key: k}}]}}
  want: "s3.bucket: is not used"
- name: an artifact of a loop
  main: {steps: [[{name: a, template: packs, withItems: [1]}], [{name: b, template: unpacks, arguments: {artifacts: [{name: file, from: "{{steps.a.outputs.artifacts.file}}"}]}}]]}
  want: "names a loop"
- {name: a daemon without a pod, main: {daemon: true, steps: [[{name: a, template: pod}]]}, want: "main.daemon: has no effect"}
- {name: sidecars without a pod, main: {suspend: {}, sidecars: [{name: a, image: i}]}, want: "main.sidecars: has no effect"}
- {name: a memoized daemon, main: {daemon: true, container: {image: i}, memoize: {key: k, cache: {configMap: {name: c}}}}, want: "saves nothing for a daemon"}
- name: a set's mount of no volume
  main: {containerSet: {volumeMounts: [{name: work, mountPath: /w}], containers: [{name: a, image: i}]}}
  want: 'main.containerSet.volumeMounts[0].name: volume "work" is not defined'
- {name: a flaw in a referenced template that is not called, spec: {workflowTemplateRef: {name: flawed}}, want: "spec.templates[2].http.url"}
- {name: a request's own account, main: {http: {url: "http://a"}, serviceAccountName: a}, want: "main.serviceAccountName: has no effect in an http template"}
