# Greets somebody, then shouts the greeting and counts its characters side by side.
#
#   sluice run examples/hello.yaml -p name=Ada
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: hello-
spec:
  entrypoint: main
  arguments:
    parameters:
      - name: name
        value: world
  templates:
    - name: main
      steps:
        - - name: greet
            template: greet
        - - name: shout
            template: filter
            arguments:
              parameters:
                - {name: text, value: "{{steps.greet.outputs.result}}"}
                - {name: program, value: "{ print toupper($0) }"}
          - name: count
            template: filter
            arguments:
              parameters:
                - {name: text, value: "{{steps.greet.outputs.result}}"}
                - {name: program, value: "{ print length($0), \"characters\" }"}

    - name: greet
      container:
        image: busybox:1.37
        command: [echo, "hello, {{workflow.parameters.name}}"]

    - name: filter
      inputs:
        parameters:
          - name: text
          - name: program
      container:
        image: busybox:1.37
        command: [sh, -c, 'printf "%s\n" "$0" | awk "$1"']
        args: ["{{inputs.parameters.text}}", "{{inputs.parameters.program}}"]
