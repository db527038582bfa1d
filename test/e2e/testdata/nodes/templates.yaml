- {name: ok, container: {image: tool, command: [work]}}
- name: fail
  metadata: {annotations: {sim.sluice.dev/exit-code: "1"}}
  container: {image: tool, command: [work]}
- name: evicted
  metadata: {annotations: {sim.sluice.dev/pod-reason: Evicted, sim.sluice.dev/pod-message: out of disk}}
  container: {image: tool, command: [work]}
- name: exit
  inputs: {parameters: [{name: code}]}
  metadata: {annotations: {sim.sluice.dev/exit-code: "{{inputs.parameters.code}}"}}
  container: {image: tool, command: [work]}
- name: say
  inputs: {parameters: [{name: text}]}
  outputs: {parameters: [{name: text, valueFrom: {path: /tmp/text}}]}
  metadata:
    annotations: {sim.sluice.dev/result: "{{inputs.parameters.text}}", sim.sluice.dev/parameter.text: "{{inputs.parameters.text}}"}
  container: {image: tool, command: [work]}
- name: server
  daemon: true
  metadata: {annotations: {sim.sluice.dev/hold: "true"}}
  container: {image: tool, command: [serve]}
- name: diamond
  containerSet:
    containers:
      - {name: top, image: tool, command: [work]}
      - {name: left, image: tool, command: [work], dependencies: [top]}
      - {name: right, image: tool, command: [work], dependencies: [top]}
      - {name: main, image: tool, command: [work], dependencies: [left]}
