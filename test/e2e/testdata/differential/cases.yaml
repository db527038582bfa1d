# Small workflows for corners that the generator reaches seldom or never. Each is run under both controllers by
# `make peer-test PEER_TESTS=TestPeerGenerated CASES=test/e2e/testdata/differential/cases.yaml`.
# RECORD=true keeps Argo's outcome of those on which they agree in cases.jsonl, for `make test`.
# A case with `deliberate` must differ, and names its row in docs/compatibility.md.
item-forms:
  spec:
    entrypoint: main
    templates:
      - name: main
        steps:
          - - name: a
              template: say
              arguments: {parameters: [{name: x, value: "{{item}}"}]}
              withItems: [1.0, 10000000000000000000, 1e3, "a:b (c)", {z: 1, a: {b: [1, "<"]}}, [1, [2]], ""]
      - &say {name: say, inputs: {parameters: [{name: x}]}, container: {image: tool, command: [say, "{{inputs.parameters.x}}"]}}
item-fields:
  deliberate: "`{{item.key}}` holds a quote, a backslash or a line break"
  spec:
    entrypoint: main
    templates:
      - name: main
        steps:
          - - name: a
              template: say
              arguments: {parameters: [{name: x, value: "{{item.a}} {{item.n}} {{item.l}}"}]}
              withParam: '[{"a": {"b": 1}, "n": 1.50, "l": [1, "x"]}, {"a": null, "n": 1e21, "l": "\"q\""}]'
      - *say
item-in-expression:
  spec:
    entrypoint: main
    templates:
      - name: main
        steps:
          - - {name: a, template: say, arguments: {parameters: [{name: x, value: "{{=item + item}}"}]}, withItems: [1, "a"]}
      - *say
item-null:
  spec:
    entrypoint: main
    templates:
      - {name: main, steps: [[{name: a, template: say, arguments: {parameters: [{name: x, value: "{{item}}"}]}, withParam: "[null]"}]]}
      - *say
nested-tag:
  deliberate: "`{{workflow.parameters.{{item}}}}`, or `{{pod.name}}` in an argument"
  spec:
    entrypoint: main
    arguments: {parameters: [{name: red, value: warm}]}
    templates:
      - name: main
        steps:
          - - {name: a, template: say, arguments: {parameters: [{name: x, value: "{{workflow.parameters.{{item}}}}"}]}, withItems: [red]}
      - *say
all-parameters:
  spec:
    entrypoint: main
    arguments: {parameters: [{name: x, value: "a<b"}, {name: z, value: 1, enum: [1, 2]}]}
    templates:
      - name: main
        inputs: {parameters: [{name: x}, {name: d, default: "3", description: three}]}
        container: {image: tool, command: [say, "{{inputs.parameters}}", "{{workflow.parameters.json}}", "{{workflow.parameters}}"]}
workflow-variables:
  spec:
    entrypoint: main
    priority: 3
    templates:
      - name: main
        container: {image: tool, command: [say, "{{workflow.priority}}", "{{workflow.mainEntrypoint}}", "{{workflow.serviceAccountName}}"]}
foreign-tags:
  spec:
    entrypoint: main
    templates:
      - {name: main, container: {image: tool, command: [say, "{{ .Values.x }}", "{{user.name}}", "${{ github.ref }}", "{{}}", "{{ open"]}}
step-name:
  spec:
    entrypoint: main
    templates:
      - {name: main, steps: [[{name: a, template: own, withItems: [x]}]]}
      - {name: own, container: {image: tool, command: [say, "{{steps.name}}", "{{node.name}}"]}}
step-identity:
  spec:
    entrypoint: main
    templates:
      - name: main
        steps:
          - - {name: a, template: flaky}
          - - {name: b, template: say, arguments: {parameters: [{name: x, value: "{{steps.a.id}} {{steps.a.exitCode}} {{steps.a.status}}"}]}}
      - *say
      - name: flaky
        retryStrategy: {limit: 1}
        metadata: {annotations: {example.com/exit-code: "{{=retries == '0' ? 2 : 0}}"}}
        container: {image: tool, command: [run, "{{lastRetry.message}}"]}
template-from-item:
  spec:
    entrypoint: main
    templates:
      - {name: main, steps: [[{name: a, templateRef: {name: library, template: "{{item}}"}, withItems: [ok]}]]}
  library:
    templates:
      - &ok {name: ok, container: {image: tool, command: [run]}}
template-from-parameter:
  spec:
    entrypoint: main
    arguments: {parameters: [{name: which, value: ok}]}
    templates:
      - {name: main, dag: {tasks: [{name: a, template: "{{workflow.parameters.which}}"}]}}
      - *ok
results-that-are-json:
  spec:
    entrypoint: main
    templates:
      - name: main
        steps:
          - - {name: a, template: print, arguments: {parameters: [{name: x, value: "{{item}}"}]}, withItems: ['{"a": 1}', "[1, 2]"]}
            - {name: b, template: print, arguments: {parameters: [{name: x, value: "{{item}}"}]}, withItems: ["1", "true", '"q"']}
            - {name: c, template: print, arguments: {parameters: [{name: x, value: "{{item}}"}]}, withItems: ['{"a": 1}', "text"]}
          - - name: d
              template: say
              arguments: {parameters: [{name: x, value: "{{steps.a.outputs.result}} {{steps.b.outputs.result}} {{steps.c.outputs.result}}"}]}
      - *say
      - name: print
        inputs: {parameters: [{name: x}]}
        metadata: {annotations: {example.com/result: "{{inputs.parameters.x}}"}}
        container: {image: tool, command: [print]}
global-set-twice:
  spec:
    entrypoint: main
    templates:
      - name: main
        steps:
          - - {name: a, template: word}
          - - {name: b, template: say, arguments: {parameters: [{name: x, value: "{{workflow.outputs.parameters.g}}"}]}}
          - - {name: c, template: number}
          - - {name: d, template: say, arguments: {parameters: [{name: x, value: "{{workflow.outputs.parameters.g}}"}]}}
      - *say
      - {name: word, container: {image: tool, command: [run]}, outputs: {parameters: [{name: o, globalName: g, valueFrom: {path: /out/word}}]}}
      - {name: number, container: {image: tool, command: [run]}, outputs: {parameters: [{name: o, globalName: g, valueFrom: {path: /out/number}}]}}
expression-outputs:
  deliberate: "`valueFrom.expression` gives a list or an object"
  spec:
    entrypoint: main
    templates:
      - name: main
        steps: [[{name: a, template: ok}]]
        outputs:
          parameters:
            - {name: number, valueFrom: {expression: "1.5 * 2"}}
            - {name: list, valueFrom: {expression: "[1, 'a']"}}
            - {name: map, valueFrom: {expression: "{'a': true}"}}
      - *ok
argument-value-from:
  spec:
    entrypoint: main
    templates:
      - name: main
        steps:
          - - {name: a, template: ok}
          - - {name: b, template: say, arguments: {parameters: [{name: x, valueFrom: {parameter: "{{steps.a.status}}"}}]}}
      - *ok
      - *say
argument-with-only-a-default:
  spec:
    entrypoint: main
    templates:
      - {name: main, steps: [[{name: a, template: say, arguments: {parameters: [{name: x, default: d}]}}]]}
      - *say
input-default-from-input:
  spec:
    entrypoint: main
    templates:
      - name: main
        inputs: {parameters: [{name: a, default: one}, {name: b, default: "{{inputs.parameters.a}}-two"}]}
        container: {image: tool, command: [say, "{{inputs.parameters.b}}"]}
hook-on-a-step-loop:
  spec:
    entrypoint: main
    templates:
      - name: main
        steps: [[{name: a, template: ok, withItems: [x], hooks: {exit: {template: say, arguments: {parameters: [{name: x, value: "{{item}}"}]}}}}]]
      - *ok
      - *say
hook-on-a-task-loop:
  deliberate: A looped task has an exit hook
  spec:
    entrypoint: main
    templates:
      - {name: main, dag: {tasks: [{name: a, template: ok, withItems: [x, z], onExit: ok}, {name: b, template: ok, depends: a}]}}
      - *ok
when-forms:
  spec:
    entrypoint: main
    templates:
      - name: main
        steps:
          - - {name: a, template: ok, when: "{{item}}", withItems: ["1 == 1.0", "'1' == 1", "a in (a, b)", "2024-01-01 > 2023", "true && !false", "'b' > 'a'"]}
      - *ok
sequence-downwards:
  spec:
    entrypoint: main
    templates:
      - name: main
        steps: [[{name: a, template: say, arguments: {parameters: [{name: x, value: "{{item}}"}]}, withSequence: {start: "1", end: "-1", format: "%x"}}]]
      - *say
defaults-and-own-env:
  spec:
    entrypoint: main
    templateDefaults: {container: {args: [default], env: [{name: A, value: default}, {name: B, value: default}]}, metadata: {annotations: {example.com/a: d}}}
    templates:
      - {name: main, steps: [[{name: a, template: own}, {name: b, template: script}]]}
      - {name: own, container: {image: tool, command: [run], env: [{name: A, value: own}]}}
      - {name: script, script: {image: tool, command: [sh], source: "true"}}
patch-replaces-command:
  spec:
    entrypoint: main
    templates:
      - name: main
        podSpecPatch: '{"containers": [{"name": "main", "command": ["patched"], "args": ["{{pod.name}}"]}]}'
        script: {image: tool, command: [sh], source: "true"}
empty-step-group:
  spec:
    entrypoint: main
    templates:
      - {name: main, steps: [[], [{name: a, template: ok}]]}
      - *ok
pod-name-as-argument:
  deliberate: "`{{workflow.parameters.{{item}}}}`, or `{{pod.name}}` in an argument"
  spec:
    entrypoint: main
    templates:
      - {name: main, steps: [[{name: a, template: say, arguments: {parameters: [{name: x, value: "{{pod.name}}"}]}}]]}
      - *say
tag-in-argument-in-expression:
  deliberate: An expression reads a workflow's argument that holds a tag
  spec:
    entrypoint: main
    arguments: {parameters: [{name: word, value: red}, {name: derived, value: "{{workflow.parameters.word}}"}]}
    templates:
      - {name: main, container: {image: tool, command: [say, "{{=upper(workflow.parameters.derived)}}"]}}
patch-structure:
  spec:
    entrypoint: main
    arguments:
      parameters: [{name: args, value: "a, b"}, {name: line, value: "workingDir: /w"}, {name: text, value: 'say "hi"'}, {name: selector, value: "pool: red"}]
    templates:
      - name: main
        podSpecPatch: |
          nodeSelector: { {{workflow.parameters.selector}} }
          containers:
          - name: main
            args: [{{workflow.parameters.args}}]
            {{workflow.parameters.line}}
            env:
            - name: QUOTED
              value: {{=toJson(workflow.parameters.text)}}
        container: {image: tool, command: [run]}
clean-up-after-failure:
  spec:
    entrypoint: main
    onExit: bye
    templates:
      - name: main
        steps:
          - - name: a
              template: fail
              hooks: {exit: {template: say, arguments: {parameters: [{name: x, value: "drop {{steps.a.outputs.parameters.o}}"}]}}}
          - - {name: b, template: never}
      - *say
      - name: fail
        metadata: {annotations: {example.com/exit-code: "1"}}
        container: {image: tool, command: [run]}
        outputs: {parameters: [{name: o, globalName: failed, valueFrom: {path: /out/absent}}]}
      - {name: never, container: {image: tool, command: [run]}, outputs: {parameters: [{name: o, globalName: never, valueFrom: {path: /out/word}}]}}
      - name: bye
        container:
          image: tool
          command: [say, "{{workflow.outputs.parameters.failed}}", "{{workflow.outputs.parameters.never}}", "{{=upper(workflow.outputs.parameters.never)}}"]
default-for-an-empty-list:
  spec:
    entrypoint: main
    templates:
      - name: main
        steps: [[{name: a, template: word, withItems: [x], when: "false"}]]
        outputs: {parameters: [{name: all, valueFrom: {parameter: "{{steps.a.outputs.parameters.o}}", default: none}}]}
      - {name: word, container: {image: tool, command: [run]}, outputs: {parameters: [{name: o, valueFrom: {path: /out/word}}]}}
retries-of-an-inline-template:
  spec:
    entrypoint: main
    templates:
      - name: main
        steps: [[{name: own, template: outer}, {name: referenced, templateRef: {name: library, template: outer}}]]
      - &outer
        name: outer
        retryStrategy: {limit: 1}
        steps:
          - - name: a
              inline:
                retryStrategy: {limit: 1}
                metadata: {annotations: {example.com/exit-code: "2"}}
                container: {image: tool, command: [say, "{{retries}}", "{{=lastRetry.exitCode}}", "{{steps.name}}"]}
  library:
    templates: [*outer]
retries-around-a-referenced-inline-template:
  deliberate: "An `inline` template in a referenced one names the `{{retries}}` of that one"
  spec:
    entrypoint: main
    templates: [{name: main, steps: [[{name: a, templateRef: {name: library, template: outer}}]]}]
  library:
    templates:
      - {name: outer, retryStrategy: {limit: 1}, steps: [[{name: a, inline: {container: {image: tool, command: [say, "{{retries}}"]}}}]]}
