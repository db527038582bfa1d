# Lists a folder of the artifact repository, and runs a step for each CSV file in it.
#
#   sluice run examples/steps/data.yaml
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: inbox-
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - {name: fill, template: fill}
        - - {name: list, template: list}
        - - name: count
            template: count
            withParam: "{{steps.list.outputs.result}}"
            arguments:
              artifacts: [{name: table, s3: {key: "{{item}}"}}]
    - name: fill
      container:
        image: busybox:1.37
        command: [sh, -c, "mkdir /tmp/out && cd /tmp/out && seq 3 > north.csv && seq 5 > south.csv && date > notes.txt"]
      outputs:
        artifacts:
          - {name: files, path: /tmp/out, archive: {none: {}}, s3: {key: "{{workflow.name}}/inbox"}}
    - name: list
      data:
        source:
          artifactPaths: {name: inbox, s3: {key: "{{workflow.name}}/inbox"}}
        transformation:
          - expression: 'filter(data, # endsWith ".csv")'
    - name: count
      inputs:
        artifacts: [{name: table, path: /tmp/table}]
      container:
        image: busybox:1.37
        command: [sh, -c, "echo $(wc -l < /tmp/table) rows"]
