# Workflow specs by name. The test adds the entrypoint "main" and these templates to each that has templates:
#   ok, fail, evicted    a pod that ends so
#   exit                 a pod that exits with its input "code"
#   say                  a pod whose result, and whose output "text", is its input "text"
#   server, diamond      a daemon that runs until it is stopped, and a set of four containers
one-pod:
  templates: [{name: main, container: {image: tool, command: [work]}}]
script:
  templates: [{name: main, script: {image: tool, command: [sh], source: work}}]
steps:
  templates:
    - name: main
      steps: [[{name: a, template: ok}], [{name: b, template: ok}, {name: c, template: ok}], [{name: d, template: ok}]]
steps-fail:
  templates:
    - {name: main, steps: [[{name: a, template: ok}, {name: b, template: fail}], [{name: c, template: ok}]]}
steps-continue:
  templates:
    - {name: main, steps: [[{name: a, template: fail, continueOn: {failed: true}}], [{name: b, template: ok}]]}
steps-nested:
  templates:
    - {name: main, steps: [[{name: a, template: inner}, {name: b, template: graph}], [{name: c, template: ok}]]}
    - {name: inner, steps: [[{name: x1, template: ok}], [{name: x2, template: ok}, {name: x3, template: ok}]]}
    - {name: graph, dag: {tasks: [{name: t1, template: ok}, {name: t2, template: ok, depends: t1}, {name: t3, template: ok}]}}
steps-when:
  templates:
    - name: main
      steps:
        - [{name: toss, template: say, arguments: {parameters: [{name: text, value: heads}]}}]
        - - {name: heads, template: ok, when: "{{steps.toss.outputs.result}} == heads"}
          - {name: tails, template: ok, when: "{{steps.toss.outputs.result}} == tails"}
        - [{name: after, template: ok}]
steps-items:
  templates:
    - name: main
      steps:
        - [{name: words, template: ok, withItems: [red, "dark (blue)", 3, true]}]
        - [{name: maps, template: ok, withItems: [{os: linux, bits: 64}, {os: plan9, bits: 32}]}]
steps-sequence:
  templates:
    - name: main
      steps:
        - - {name: up, template: ok, withSequence: {count: "2", start: "5"}}
          - {name: down, template: ok, withSequence: {start: "3", end: "1", format: "n%02d"}}
steps-param:
  templates:
    - name: main
      steps:
        - [{name: list, template: say, arguments: {parameters: [{name: text, value: "[1, 2]"}]}}]
        - - {name: each, template: say, withParam: "{{steps.list.outputs.parameters.text}}", arguments: {parameters: [{name: text, value: "{{item}}0"}]}}
        - [{name: again, template: ok, withParam: "{{steps.each.outputs.parameters.text}}"}]
steps-empty-loop:
  templates:
    - {name: main, steps: [[{name: none, template: ok, withParam: "[]"}], [{name: after, template: ok}]]}
steps-loop-when:
  templates:
    - {name: main, steps: [[{name: odd, template: ok, withItems: [1, 2, 3], when: "{{item}} != 2"}], [{name: after, template: ok}]]}
steps-fail-fast:
  templates:
    - {name: main, failFast: true, parallelism: 1, steps: [[{name: a, template: fail}, {name: b, template: ok}]]}
dag-diamond:
  templates:
    - name: main
      dag:
        tasks:
          - {name: a, template: ok}
          - {name: b, template: ok, dependencies: [a]}
          - {name: c, template: ok, dependencies: [a]}
          - {name: d, template: ok, dependencies: [b, c]}
dag-depends:
  templates:
    - name: main
      dag:
        tasks:
          - {name: a, template: fail}
          - {name: b, template: ok, when: "false"}
          - {name: mend, template: ok, depends: a.Failed && b.Skipped}
          - {name: never, template: ok, depends: a.Succeeded}
          - {name: last, template: ok, depends: never.Omitted || mend.Failed}
dag-fail:
  templates:
    - name: main
      dag: {tasks: [{name: a, template: fail}, {name: b, template: ok, depends: a}, {name: c, template: ok, depends: b}]}
dag-no-fail-fast:
  templates:
    - name: main
      dag:
        failFast: false
        tasks: [{name: a, template: fail}, {name: b, template: ok}, {name: c, template: ok, depends: b}]
dag-continue:
  templates:
    - name: main
      dag: {tasks: [{name: a, template: fail, continueOn: {failed: true}}, {name: b, template: ok, dependencies: [a]}]}
dag-target:
  templates:
    - name: main
      dag:
        target: b
        tasks: [{name: a, template: ok}, {name: b, template: ok, depends: a}, {name: c, template: ok, depends: a}]
dag-loop:
  templates:
    - name: main
      dag:
        tasks:
          - {name: each, template: exit, withItems: [0, 1], arguments: {parameters: [{name: code, value: "{{item}}"}]}}
          - {name: some, template: ok, depends: each.AnySucceeded}
          - {name: none, template: ok, depends: each.AllFailed}
dag-empty-loop:
  templates:
    - {name: main, dag: {tasks: [{name: none, template: ok, withParam: "[]"}, {name: after, template: ok, depends: none}]}}
dag-nested:
  templates:
    - name: main
      dag:
        tasks:
          - {name: a, template: graph, withSequence: {count: "2"}}
          - {name: b, template: inner, depends: a}
          - {name: c, template: ok, depends: b}
    - {name: graph, dag: {tasks: [{name: t1, template: ok}, {name: t2, template: ok}]}}
    - {name: inner, steps: [[{name: x1, template: ok}], [{name: x2, template: ok}]]}
retry-succeeds:
  templates:
    - {name: main, steps: [[{name: a, template: flaky}], [{name: b, template: ok}]]}
    - name: flaky
      retryStrategy: {limit: 3}
      metadata: {annotations: {sim.sluice.dev/exit-code: "{{= asInt(retries) < 2 ? '1' : '0' }}"}}
      container: {image: tool, command: [work]}
retry-exhausted:
  templates:
    - name: main
      retryStrategy: {limit: 1}
      metadata: {annotations: {sim.sluice.dev/exit-code: "1"}}
      container: {image: tool, command: [work]}
retry-expression:
  templates:
    - name: main
      retryStrategy: {limit: 5, expression: 'lastRetry.exitCode == "1"'}
      metadata: {annotations: {sim.sluice.dev/exit-code: "{{= string(asInt(retries) + 1) }}"}}
      container: {image: tool, command: [work]}
retry-steps:
  templates:
    - {name: main, retryStrategy: {limit: 1}, steps: [[{name: a, template: ok}], [{name: b, template: fail}]]}
retry-in-dag:
  retryStrategy: {limit: 1}
  templates:
    - {name: main, dag: {tasks: [{name: a, template: ok}, {name: b, template: ok, depends: a}]}}
evicted:
  templates: [{name: main, steps: [[{name: a, template: evicted}]]}]
exit-handler:
  onExit: tidy
  templates:
    - {name: main, steps: [[{name: a, template: fail}]]}
    - name: tidy
      steps:
        - - {name: cheer, template: ok, when: "{{workflow.status}} == Succeeded"}
          - {name: page, template: ok, when: "{{workflow.status}} != Succeeded"}
exit-handler-fails:
  onExit: fail
  templates: [{name: main, container: {image: tool, command: [work]}}]
step-exit-handler:
  templates:
    - {name: main, steps: [[{name: a, template: ok, onExit: ok}], [{name: b, template: ok}]]}
task-exit-handler:
  templates:
    - {name: main, dag: {tasks: [{name: a, template: ok, hooks: {exit: {template: ok}}}, {name: b, template: ok, depends: a}]}}
hooks:
  hooks:
    begun: {expression: 'workflow.status == "Running"', template: ok}
    broken: {expression: 'workflow.status == "Failed"', template: ok}
  templates:
    - name: main
      steps:
        - [{name: a, template: ok, hooks: {done: {expression: 'steps.a.status == "Succeeded"', template: ok}}}]
        - [{name: b, template: ok}]
suspend:
  templates:
    - {name: main, steps: [[{name: pause, template: pause}], [{name: after, template: ok}]]}
    - {name: pause, suspend: {duration: "1"}}
recursion:
  arguments: {parameters: [{name: left, value: "2"}]}
  templates:
    - name: main
      inputs: {parameters: [{name: left}]}
      steps:
        - [{name: work, template: ok}]
        - - name: again
            template: main
            when: "{{inputs.parameters.left}} > 0"
            arguments: {parameters: [{name: left, value: "{{= string(asInt(inputs.parameters.left) - 1) }}"}]}
inline:
  templates:
    - name: main
      dag:
        tasks:
          - {name: a, inline: {container: {image: tool, command: [work]}}}
          - {name: b, depends: a, inline: {steps: [[{name: c, inline: {container: {image: tool, command: [work]}}}]]}}
template-ref:
  templates:
    - {name: main, steps: [[{name: a, templateRef: {name: library, template: pair}}], [{name: b, templateRef: {name: library, template: leaf}}]]}
workflow-template-ref:
  workflowTemplateRef: {name: library}
locks:
  synchronization: {mutexes: [{name: door}]}
  templates:
    - {name: main, steps: [[{name: each, template: locked, withSequence: {count: "3"}}]]}
    - name: locked
      synchronization: {semaphores: [{configMapKeyRef: {name: limits, key: pool}}]}
      container: {image: tool, command: [work]}
sidecar:
  templates: [{name: main, container: {image: tool, command: [work]}, sidecars: [{name: proxy, image: tool, command: [serve]}]}]
set-in-steps:
  templates:
    - {name: main, steps: [[{name: a, template: diamond}], [{name: b, template: diamond, onExit: ok}], [{name: c, template: ok}]]}
set-in-dag:
  templates:
    - {name: main, dag: {tasks: [{name: a, template: diamond}, {name: b, template: again, depends: a}, {name: c, template: ok, depends: b}]}}
    - {name: again, retryStrategy: {limit: 1}, containerSet: {containers: [{name: main, image: tool, command: [work]}]}}
set-fails:
  templates:
    - name: main
      metadata: {annotations: {sim.sluice.dev/exit-code: "1"}}
      containerSet: {containers: [{name: first, image: tool, command: [work]}, {name: main, image: tool, command: [work], dependencies: [first]}]}
daemon-in-steps:
  templates:
    - name: main
      steps:
        - [{name: db, template: server, onExit: ok}]
        - [{name: use, template: say, arguments: {parameters: [{name: text, value: "{{steps.db.ip}}"}]}}]
daemon-in-dag:
  templates:
    - name: main
      dag:
        tasks:
          - {name: db, template: server, withItems: [a, b]}
          - {name: cache, template: again}
          - {name: use, template: fail, depends: db && cache.Daemoned}
          - {name: never, template: ok, depends: cache.Succeeded}
    - {name: again, daemon: true, retryStrategy: {limit: 1}, metadata: {annotations: {sim.sluice.dev/hold: "true"}}, container: {image: tool, command: [serve]}}
daemon-exits:
  templates:
    - {name: main, steps: [[{name: db, template: brief}], [{name: use, template: ok}]]}
    - {name: brief, daemon: true, container: {image: tool, command: [serve]}}
daemon-alone:
  templates: [{name: main, daemon: true, metadata: {annotations: {sim.sluice.dev/hold: "true"}}, container: {image: tool, command: [serve]}}]
