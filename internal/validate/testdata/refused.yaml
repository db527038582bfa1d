# Each case is a spec with exactly one problem. "main" is its entrypoint, and may call pod, takes, gives and pause.
- {name: no entrypoint, spec: {}, want: "spec.entrypoint: is required"}
- name: mistyped entrypoint
  spec: {entrypoint: mian, templates: [{name: main, suspend: {}}]}
  want: 'spec.entrypoint: template "mian" is not defined (did you mean "main"?)'
- name: duplicate template
  spec: {entrypoint: a, templates: [{name: a, suspend: {}}, {name: a, suspend: {}}]}
  want: 'spec.templates[1].name: "a" is not unique'
- {name: bad template name, spec: {entrypoint: a_b, templates: [{name: a_b, suspend: {}}]}, want: "main.name: \"a_b\" must consist of"}
- {name: no type, main: {}, want: "main: has no type"}
- {name: two types, main: {suspend: {}, container: {image: i}}, want: "main: has several types"}
- {name: no image, main: {container: {}}, want: "main.container.image: is required"}
- name: one path mounted twice
  main: {container: {image: i, volumeMounts: [{name: a, mountPath: /m}, {name: b, mountPath: /m}]}}
  want: main.container.volumeMounts[1].mountPath
- {name: unnamed init container, main: {container: {image: i}, initContainers: [{image: i}]}, want: "main.initContainers[0].name"}
- {name: timeout on steps, main: {steps: [], timeout: 1m}, want: "main.timeout: is not valid in"}
- {name: timeout without unit, main: {container: {image: i}, timeout: "30"}, want: 'main.timeout: needs a unit (did you mean "30s"?)'}
- {name: deadline on steps, main: {steps: [], activeDeadlineSeconds: 1}, want: "main.activeDeadlineSeconds: is not valid in"}
- {name: parallelism on a pod, main: {container: {image: i}, parallelism: 2}, want: "main.parallelism: is only valid in"}
- {name: parallelism of zero, spec: {parallelism: 0}, main: {suspend: {}}, want: "spec.parallelism: must be at least 1"}
- {name: bad suspend, main: {suspend: {duration: soon}}, want: "main.suspend.duration: \"soon\" is not a duration"}
- {name: bad policy, main: {suspend: {}, retryStrategy: {retryPolicy: onFailure}}, want: 'did you mean "OnFailure"?'}
- {name: bad limit, spec: {retryStrategy: {limit: many}}, main: {suspend: {}}, want: "spec.retryStrategy.limit"}
- {name: bad podGC, spec: {podGC: {labelSelector: {matchExpressions: [{key: a, operator: Is}]}}}, main: {suspend: {}}, want: spec.podGC.labelSelector}
- {name: bad pod resource, spec: {podResources: {limits: {a.b/gpu: 1}}}, main: {suspend: {}}, want: "spec.podResources.limits[a.b/gpu]"}
- {name: bad label, spec: {podMetadata: {labels: {a: two words}}}, main: {suspend: {}}, want: spec.podMetadata.labels.a}
- {name: memoize without a cache, main: {suspend: {}, memoize: {key: k}}, want: main.memoize.cache.configMap.name}
- {name: metric name, main: {suspend: {}, metrics: {prometheus: [{name: a-b, help: h, counter: {value: "1"}}]}}, want: "prometheus[0].name"}
- {name: metric help, main: {suspend: {}, metrics: {prometheus: [{name: a, counter: {value: "1"}}]}}, want: "prometheus[0].help"}
- {name: one lock twice, main: {suspend: {}, synchronization: {mutexes: [{name: m}, {name: m}]}}, want: "main.synchronization.mutexes[1]"}
- {name: unknown annotation, main: {suspend: {}, metadata: {annotations: {sluice.dev/weight: "2"}}}, want: "main.metadata.annotations[sluice.dev/weight]"}

- {name: argument without value, spec: {arguments: {parameters: [{name: p}]}}, main: {suspend: {}}, want: 'parameter "p" has no value'}
- {name: value outside enum, spec: {arguments: {parameters: [{name: p, value: c, enum: [a]}]}}, main: {suspend: {}}, want: not in its enum}
- {name: argument from a path, spec: {arguments: {parameters: [{name: p, valueFrom: {path: /p}}]}}, main: {suspend: {}}, want: "[0].valueFrom: an argument takes"}
- {name: duplicate input, main: {suspend: {}, inputs: {parameters: [{name: p, value: a}, {name: p, value: b}]}}, want: is not unique}
- {name: entrypoint input, main: {suspend: {}, inputs: {parameters: [{name: p}]}}, want: "spec.arguments: inputs.parameters.p was not supplied"}
- name: mistyped argument
  main: {steps: [[{name: a, template: takes, arguments: {parameters: [{name: txet, value: v}]}}]]}
  want: 'main.steps[0][0].arguments: inputs.parameters.text was not supplied to template "takes" (the arguments have "txet")'
- {name: output without source, main: {suspend: {}, outputs: {parameters: [{name: o}]}}, want: has neither value nor valueFrom}
- {name: path on steps, main: {steps: [], outputs: {parameters: [{name: o, valueFrom: {path: /o}}]}}, want: needs parameter or expression}

- name: mistyped input
  main: {inputs: {parameters: [{name: message, value: m}]}, container: {image: i, args: [x, "{{inputs.parameters.mesage}}"]}}
  want: "main.container.args[1]: failed to resolve {{inputs.parameters.mesage}} (did you mean {{inputs.parameters.message}}?)"
- name: mistyped output
  main: {steps: [[{name: a, template: gives}], [{name: b, template: pod, when: "{{steps.a.outputs.parameters.ot}}"}]]}
  want: did you mean {{steps.a.outputs.parameters.out}}?
- {name: mistyped global output, main: {container: {image: "{{workflow.outputs.parameters.shard}}"}}, want: "parameters.shared}}?"}
- {name: unknown workflow parameter, main: {container: {image: "{{workflow.parameters.p}}"}}, want: failed to resolve}
- {name: a later step, main: {steps: [[{name: a, template: pod, when: "{{steps.b.id}}"}], [{name: b, template: pod}]]}, want: failed to resolve}
- {name: result of a suspend, main: {steps: [[{name: a, template: pause}], [{name: b, template: pod, when: "{{steps.a.outputs.result}}"}]]}, want: failed to resolve}
- {name: unknown item key, main: {steps: [[{name: a, template: pod, withItems: [{os: l}], when: "{{item.so}}"}]]}, want: "did you mean {{item.os}}?"}
- {name: broken expression, main: {container: {image: "{{= 1 + }}"}}, want: "main.container.image: "}
- {name: broken when, main: {steps: [[{name: a, template: pod, when: "(a =="}]]}, want: "main.steps[0][0].when: "}

- {name: duplicate step, main: {steps: [[{name: a, template: pod}], [{name: a, template: pod}]]}, want: "main.steps[1][0].name"}
- {name: step calls nothing, main: {steps: [[{name: a}]]}, want: calls no template}
- {name: two loops, main: {steps: [[{name: a, template: pod, withItems: [1], withParam: "[]"}]]}, want: only one of withItems}
- {name: count and end, main: {steps: [[{name: a, template: pod, withSequence: {count: 1, end: 2}}]]}, want: exactly one of count and end}
- {name: hook without expression, spec: {hooks: {h: {template: pod}}}, main: {suspend: {}}, want: "spec.hooks.h.expression: is required"}
- {name: unknown exit handler, main: {steps: [[{name: a, template: pod, onExit: none}]]}, want: "main.steps[0][0].onExit"}

- {name: empty dag, main: {dag: {tasks: []}}, want: at least one task}
- name: cycle
  main: {dag: {tasks: [{name: in, template: pod, depends: a}, {name: a, template: pod, depends: b}, {name: b, template: pod, depends: a.Failed}]}}
  want: "main.dag.tasks[1]: dependency cycle: a -> b -> a"
- {name: unknown dependency, main: {dag: {tasks: [{name: a, template: pod, dependencies: [z]}]}}, want: 'dependencies[0]: task "z" is not defined'}
- {name: unknown target, main: {dag: {target: z, tasks: [{name: a, template: pod}]}}, want: main.dag.target}
- {name: unknown result, main: {dag: {tasks: [{name: a, template: pod}, {name: b, template: pod, depends: a.Done}]}}, want: "tasks[1].depends"}
- {name: loop result of one task, main: {dag: {tasks: [{name: a, template: pod}, {name: b, template: pod, depends: a.AllFailed}]}}, want: is for a loop}
- {name: continueOn with depends, main: {dag: {tasks: [{name: a, template: pod, continueOn: {failed: true}}, {name: b, template: pod, depends: a}]}}, want: "tasks[0].continueOn"}
- name: both styles
  main: {dag: {tasks: [{name: a, template: pod}, {name: b, template: pod, depends: a}, {name: c, template: pod, dependencies: [a, b]}]}}
  want: 'write depends: "a && b"'
- name: read without dependency
  main: {dag: {tasks: [{name: a, template: pod}, {name: b, template: takes, arguments: {parameters: [{name: text, value: "{{tasks.a.id}}"}]}}]}}
  want: reads task "a" without depending on it

- {name: missing object, main: {steps: [[{name: a, templateRef: {name: x, template: t, clusterScope: true}}]]}, want: ClusterWorkflowTemplate/x not found}
- {name: missing referenced template, main: {steps: [[{name: a, templateRef: {name: lib, template: gret}}]]}, want: 'did you mean "greet"?'}
- {name: templates beside a reference, spec: {workflowTemplateRef: {name: lib}}, main: {suspend: {}}, want: "spec.templates: may not be set"}
- {name: referenced argument, spec: {workflowTemplateRef: {name: lib}}, want: 'parameter "who" has no value'}

- {name: a request without a URL, main: {steps: [[{name: a, inline: {http: {}}}]]}, want: "main.steps[0][0].inline.http.url: must start with http"}
- {name: a default sidecar without a name, spec: {templateDefaults: {sidecars: [{}]}}, main: {suspend: {}}, want: "spec.templateDefaults.sidecars[0].name: is required"}
- {name: a sidecar's unknown field, main: {container: {image: i}, sidecars: [{name: a, image: i, comand: [x]}]}, want: 'main.sidecars[0].comand: unknown field (did you mean "command"?)'}
- {name: a sidecar without an image, main: {container: {image: i}, sidecars: [{name: a}]}, want: "main.sidecars[0].image: is required"}
- {name: a sidecar called wait, main: {container: {image: i}, sidecars: [{name: wait, image: i}]}, want: 'main.sidecars[0].name: "wait" is reserved'}
- {name: a sidecar's tag, main: {container: {image: i}, sidecars: [{name: a, image: "{{inputs.parameters.x}}"}]}, want: "failed to resolve {{inputs.parameters.x}}"}
- {name: an empty set, main: {containerSet: {containers: []}}, want: "main.containerSet.containers: must have at least one"}
- {name: a set beside a container, main: {container: {image: i}, containerSet: {}}, want: "has several types"}
- {name: a set's unknown field, main: {containerSet: {containers: [{name: a, image: i, depends: b}]}}, want: "main.containerSet.containers[0].depends: unknown field"}
- {name: a set without an image, main: {containerSet: {containers: [{name: a}]}}, want: "main.containerSet.containers[0].image: is required"}
- {name: a cycle in a set, main: {containerSet: {containers: [{name: a, image: i, dependencies: [a]}]}}, want: 'containers[0].dependencies: "a" can never start'}
- {name: a set's retries, main: {containerSet: {containers: [{name: a, image: i}], retryStrategy: {retries: many}}}, want: "main.containerSet.retryStrategy.retries: "}
- name: a set's output without main
  main: {containerSet: {containers: [{name: a, image: i}]}, outputs: {parameters: [{name: o, valueFrom: {path: /o}}]}}
  want: 'one must be named "main"'
- name: the address of a step that is no daemon
  main: {steps: [[{name: a, template: pod}], [{name: b, template: takes, arguments: {parameters: [{name: text, value: "{{steps.a.ip}}"}]}}]]}
  want: "failed to resolve {{steps.a.ip}}"
- name: a flaw behind two calls
  spec: {hooks: {exit: {templateRef: {name: flawed, template: calls-fetch}}}}
  main: {suspend: {}}
  want: "WorkflowTemplate/flawed: spec.templates[2].http.url"
- name: a flaw behind a parameter
  spec: {arguments: {parameters: [{name: which, value: fetch}]}}
  main: {steps: [[{name: a, templateRef: {name: flawed, template: "{{workflow.parameters.which}}"}}]]}
  want: "spec.templates[2].http"
- name: a flawed entrypoint of a reference
  spec: {workflowTemplateRef: {name: flawed}, entrypoint: calls-fetch}
  want: "WorkflowTemplate/flawed: spec.templates[2].http"
- name: an output's source without braces
  main: {steps: [[{name: a, template: gives}]], outputs: {parameters: [{name: o, valueFrom: {parameter: steps.a.outputs.parameters.ot}}]}}
  want: "main.outputs.parameters[0].valueFrom.parameter: failed to resolve"
- {name: resource action, main: {resource: {action: make, manifest: "a: b"}}, want: 'main.resource.action: "make" is not one of get, create'}
- {name: resource field, main: {resource: {action: get, flag: [a]}}, want: 'main.resource.flag: unknown field (did you mean "flags"?)'}
- {name: resource without manifest, main: {resource: {action: apply}}, want: "main.resource.manifest: is required"}
- {name: resource with bad YAML, main: {resource: {action: apply, manifest: "a: [b"}}, want: "main.resource.manifest: is not valid YAML"}
- {name: resource flag, main: {resource: {action: get, flags: [pods, --watch]}}, want: "main.resource.flags: unknown flag: --watch; get takes"}
- {name: resource condition, main: {resource: {action: get, flags: [pods], successCondition: "a >= 1"}}, want: main.resource.successCondition}
- {name: condition on a delete, main: {resource: {action: delete, flags: [pod/a], successCondition: a}}, want: "main.resource.action: delete leaves no object"}
- name: manifest from no input
  main: {resource: {action: create, manifestFrom: {artifact: {name: a}}}}
  want: 'main.resource.manifestFrom.artifact.name: the template has no input artifact "a"'
- name: resource output from a file
  main: {resource: {action: get, flags: [pods]}, outputs: {parameters: [{name: a, valueFrom: {path: /a}}]}}
  want: needs jsonPath or jqFilter in a resource template
- {name: unknown tag in a manifest, main: {resource: {action: create, manifest: "a: {{inputs.parameters.a}}"}}, want: "main.resource.manifest: failed to resolve"}
- name: event that no server filled in
  spec: {arguments: {parameters: [{name: a, valueFrom: {event: payload.a}}]}}
  main: {suspend: {}}
  want: "parameter \"a\" has no value (Argo's server gives it one"

- {name: an artifact's unknown field, main: {container: {image: i}, outputs: {artifacts: [{name: a, path: /a, s3: {kye: k}}]}}, want: 'main.outputs.artifacts[0].s3.kye: unknown field (did you mean "key"?)'}
- {name: an artifact without a path, main: {container: {image: i}, outputs: {artifacts: [{name: a}]}}, want: "main.outputs.artifacts[0].path: is required"}
- {name: an artifact's name that is a path, main: {container: {image: i}, outputs: {artifacts: [{name: ../a, path: /a}]}}, want: "main.outputs.artifacts[0].name: "}
- {name: an artifact twice, main: {container: {image: i}, outputs: {artifacts: [{name: a, path: /a}, {name: a, path: /b}]}}, want: '"a" is not unique'}
- {name: an empty artifact, main: {container: {image: i}, outputs: {artifacts: [null]}}, want: "main.outputs.artifacts[0]: is empty"}
- {name: git as an output, main: {container: {image: i}, outputs: {artifacts: [{name: a, path: /a, git: {repo: r}}]}}, want: "artifacts[0].git: can only be an input"}
- {name: a decimal mode, main: {container: {image: i}, inputs: {artifacts: [{name: a, path: /a, mode: 755, raw: {data: x}}]}}, want: "artifacts[0].mode: must be between"}
- name: two inputs at one path
  main: {container: {image: i}, inputs: {artifacts: [{name: a, path: /a, optional: true}, {name: b, path: /a/, optional: true}]}}
  want: "artifacts[1].path: "
- {name: an artifact that is not passed, main: {steps: [[{name: a, template: unpacks}]]}, want: "inputs.artifacts.file was not supplied"}
- {name: an artifact from nowhere, main: {steps: [[{name: a, template: unpacks, arguments: {artifacts: [{name: file}]}}]]}, want: "needs from, fromExpression"}
- name: a mistyped artifact
  main: {steps: [[{name: a, template: packs}], [{name: b, template: unpacks, arguments: {artifacts: [{name: file, from: "{{steps.a.outputs.artifacts.fiel}}"}]}}]]}
  want: "did you mean {{steps.a.outputs.artifacts.file}}?"
- name: an artifact from a parameter
  main: {steps: [[{name: a, template: gives}], [{name: b, template: unpacks, arguments: {artifacts: [{name: file, from: "{{steps.a.outputs.parameters.out}}"}]}}]]}
  want: "names no artifact"
- name: an artifact of a task that is not waited for
  main: {dag: {tasks: [{name: a, template: packs}, {name: b, template: unpacks, arguments: {artifacts: [{name: file, from: "{{tasks.a.outputs.artifacts.file}}"}]}}]}}
  want: 'reads task "a" without depending on it'
- name: a global artifact that nothing sets
  main: {steps: [[{name: b, template: unpacks, arguments: {artifacts: [{name: file, from: "{{workflow.outputs.artifacts.shared}}"}]}}]]}
  want: "failed to resolve {{workflow.outputs.artifacts.shared}}"
- {name: an unknown strategy of artifactGC, spec: {artifactGC: {strategy: Always}}, main: {suspend: {}}, want: "spec.artifactGC.strategy: "}
- {name: a mistyped repository reference, spec: {artifactRepositoryRef: {name: a}}, main: {suspend: {}}, want: "spec.artifactRepositoryRef.name: unknown field"}
- {name: a request's unknown field, main: {http: {url: "http://a", header: []}}, want: 'main.http.header: unknown field (did you mean "headers"?)'}
- {name: a request's method, main: {http: {url: "http://a", method: "GET /"}}, want: "main.http.method: "}
- {name: a request's timeout, main: {http: {url: "http://a", timeoutSeconds: 0}}, want: "main.http.timeoutSeconds: must be at least 1"}
- {name: a header's name, main: {http: {url: "http://a", headers: [{name: "a: b"}]}}, want: "main.http.headers[0].name: "}
- {name: a header's Secret, main: {http: {url: "http://a", headers: [{name: a, valueFrom: {secretKeyRef: {name: s}}}]}}, want: "secretKeyRef: needs a name and a key"}
- {name: a request's condition, main: {http: {url: "http://a", successCondition: "1 =="}}, want: "main.http.successCondition: "}
- {name: a request's tag, main: {http: {url: "{{inputs.parameters.x}}"}}, want: "failed to resolve {{inputs.parameters.x}}"}
- {name: a request's podResources, main: {http: {url: "http://a"}, podResources: {}}, want: "main.podResources: is not valid in http"}
- {name: a request and a plugin, main: {http: {url: "http://a"}, plugin: {a: {}}}, want: has several types}
- {name: two plugins in a template, main: {plugin: {a: {}, b: {}}}, want: "main.plugin: must be an object with exactly one key"}
- name: a plugin without a port
  spec: {executorPlugins: [{metadata: {name: a}, spec: {sidecar: {container: {name: a, image: i}}}}]}
  main: {plugin: {a: {}}}
  want: "spec.executorPlugins[0].spec.sidecar.container.ports: must start with"
- {name: data without a source, main: {data: {}}, want: "main.data.source.artifactPaths: is required"}
- {name: data from git, main: {data: {source: {artifactPaths: {git: {repo: r}}}}}, want: "artifactPaths.git: has no keys to list"}
- {name: a transformation, main: {data: {source: {artifactPaths: {s3: {key: k}}}, transformation: [{expression: "filter("}]}}, want: "main.data.transformation[0].expression: "}
