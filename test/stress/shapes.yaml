# Each document is a small workflow that costs far too much, or whose status is damaged. One with a suspend template
# named `stay` is still running when it is terminated. NAME becomes the name of each copy.
metadata: {name: outputs}
spec:
  entrypoint: main
  templates:
  - {name: main, steps: [[{name: a, template: large, withSequence: {count: 10000}}]]}
  - name: large
    outputs: {parameters: [{name: o, valueFrom: {expression: "repeat('x', 500000)"}}]}
    steps: [[{name: b, template: nothing}]]
  - {name: nothing, suspend: {duration: "0"}}
---
metadata: {name: defaults}
spec:
  entrypoint: main
  templates:
  - {name: main, steps: [[{name: a, template: large, withSequence: {count: 10000}}]]}
  - name: large
    inputs: {parameters: [{name: i, default: "{{=repeat('x', 500000)}}"}]}
    suspend: {duration: "0"}
---
metadata: {name: edges}
spec:
  entrypoint: main
  templates:
  - name: main
    dag:
      tasks:
      - {name: a, template: nothing, withSequence: {count: 3000}}
      - {name: b, template: inner, depends: a, withSequence: {count: 3000}}
      - {name: c, template: stay, depends: b}
  - {name: inner, steps: [[{name: a, template: nothing}]]}
  - {name: nothing, suspend: {duration: "0"}}
  - {name: stay, suspend: {}}
---
metadata: {name: just-fits}
spec:
  entrypoint: main
  templates:
  - {name: main, steps: [[{name: a, template: large, withSequence: {count: 300}}], [{name: b, template: stay}]]}
  - name: large
    outputs: {parameters: [{name: o, valueFrom: {expression: "repeat('x', 200000)"}}]}
    steps: [[{name: b, template: nothing}]]
  - {name: nothing, suspend: {duration: "0"}}
  - {name: stay, suspend: {}}
---
metadata: {name: many-nodes}
spec:
  entrypoint: main
  templates:
  - {name: main, steps: [[{name: a, template: stay, withSequence: {count: 50000}}]]}
  - {name: stay, suspend: {}}
---
metadata: {name: costly-whens}
spec:
  entrypoint: main
  synchronization: {mutexes: [{name: NAME}]}
  templates:
  - name: main
    steps:
    - - {name: a, template: stay, withSequence: {count: 10000}, when: "{{=len(filter(1..100000, # % 7 == asInt(item))) < 0}}"}
  - {name: stay, suspend: {}}
---
metadata: {name: costly-hooks}
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - name: a
        template: stay
        withSequence: {count: 1000}
        hooks: {never: {template: stay, expression: "len(filter(1..100000, # < 0)) > 0"}}
  - {name: stay, suspend: {}}
---
metadata: {name: recursion}
spec:
  entrypoint: main
  templates:
  - {name: main, steps: [[{name: a, template: main}, {name: b, template: main}]]}
---
metadata: {name: endless-retries}
spec:
  entrypoint: main
  templates:
  - name: main
    retryStrategy: {retryPolicy: Always}
    steps: [[{name: a, template: stay, withParam: "{{workflow.name}}"}]]
  - {name: stay, suspend: {}}
---
metadata: {name: lock-loop}
spec:
  entrypoint: main
  templates:
  - {name: main, steps: [[{name: a, template: locked, withSequence: {count: 2000}}]]}
  - {name: locked, suspend: {duration: "0"}, synchronization: {mutexes: [{name: NAME}]}}
---
metadata: {name: aggregate}
spec:
  entrypoint: main
  templates:
  - name: main
    dag:
      tasks:
      - {name: a, template: echo, withSequence: {count: 2000}, arguments: {parameters: [{name: v, value: "{{item}}"}]}}
      - name: b
        template: echo
        depends: a
        withSequence: {count: 2000}
        arguments: {parameters: [{name: v, value: "{{=jsonpath(tasks.a.outputs.parameters.v, '$[' + item + ']')}}"}]}
  - name: echo
    inputs: {parameters: [{name: v}]}
    outputs: {parameters: [{name: v, valueFrom: {supplied: {}, default: "{{inputs.parameters.v}}"}}]}
    suspend: {duration: "0"}
---
metadata: {name: status-cycle}
spec:
  entrypoint: main
  templates:
  - {name: main, steps: [[{name: a, template: stay}]]}
  - {name: stay, suspend: {}}
status:
  phase: Running
  nodes:
    NAME: {id: NAME, name: NAME, type: Steps, phase: Running, templateName: main, outboundNodes: [NAME]}
