# One task makes a list, a loop works through it two items at a time, and a last task adds up the results.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: map-reduce-
spec:
  entrypoint: main
  templates:
    - name: main
      parallelism: 2
      dag:
        tasks:
          - name: list
            template: list
          - name: square
            template: square
            depends: list
            withParam: "{{tasks.list.outputs.result}}"
            arguments:
              parameters:
                - name: number
                  value: "{{item}}"
          - name: total
            template: say
            depends: square
            arguments:
              parameters:
                - name: text
                  value: "the squares add up to {{=sum(fromJSON(tasks.square.outputs.result))}}"
    - name: list
      script:
        image: busybox:1.37
        command: [sh]
        source: echo "[$(seq -s, 1 4)]"
    - name: square
      inputs:
        parameters:
          - name: number
      script:
        image: busybox:1.37
        command: [sh]
        source: echo $(( {{inputs.parameters.number}} * {{inputs.parameters.number}} ))
    - name: say
      inputs:
        parameters:
          - name: text
      container:
        image: busybox:1.37
        command: [echo]
        args: ["{{inputs.parameters.text}}"]
