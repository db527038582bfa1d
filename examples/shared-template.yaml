# A workflow calls a template of a WorkflowTemplate, and picks its next step by that template's output.
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: text-tools
spec:
  templates:
    - name: count-words
      inputs:
        parameters:
          - name: text
      outputs:
        parameters:
          - name: words
            valueFrom:
              path: /tmp/words
      container:
        image: busybox:1.37
        command: [sh, -c, 'set -f; set -- $TEXT; echo $# > /tmp/words']
        env:
          - name: TEXT
            value: "{{inputs.parameters.text}}"
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: shared-template-
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - name: count
            templateRef:
              name: text-tools
              template: count-words
            arguments:
              parameters:
                - name: text
                  value: no slot idles while work waits
        - - name: short
            when: "{{steps.count.outputs.parameters.words}} < 5"
            inline:
              container:
                image: busybox:1.37
                command: [echo, a short text]
          - name: long
            when: "{{steps.count.outputs.parameters.words}} >= 5"
            inline:
              container:
                image: busybox:1.37
                command: [echo, a long text]
