# Writes a folder of texts, counts the words of each in a step of its own, and gathers the counts in a report.
#
#   sluice run examples/artifacts.yaml --output-dir out
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: artifacts-
spec:
  entrypoint: main
  artifactGC:
    strategy: OnWorkflowDeletion
  templates:
    - name: main
      steps:
        - - name: write
            template: write
        - - name: count
            template: count
            withItems: [short, long]
            arguments:
              parameters:
                - {name: text, value: "{{item}}"}
              artifacts:
                - {name: text, from: "{{steps.write.outputs.artifacts.texts}}", subPath: "{{item}}"}
        - - name: report
            template: report

    - name: write
      script:
        image: busybox:1.37
        command: [sh, -e]
        source: |
          mkdir /tmp/texts
          echo "water finds its level" > /tmp/texts/short
          echo "a gate that is open a little holds back nothing for long" > /tmp/texts/long
      outputs:
        artifacts:
          # Without an archive each file is an object, which subPath can pick.
          - {name: texts, path: /tmp/texts, archive: {none: {}}}

    - name: count
      inputs:
        parameters:
          - name: text
        artifacts:
          - {name: text, path: /tmp/text}
      container:
        image: busybox:1.37
        command: [sh, -c, "wc -w < /tmp/text > /tmp/count"]
      outputs:
        artifacts:
          # A key alone names a place in the workflow's repository.
          - name: count
            path: /tmp/count
            archive: {none: {}}
            s3: {key: "{{workflow.name}}/counts/{{inputs.parameters.text}}"}

    - name: report
      inputs:
        artifacts:
          - name: counts
            path: /tmp/counts
            s3: {key: "{{workflow.name}}/counts"}
      container:
        image: busybox:1.37
        command: [sh, -c, "cd /tmp/counts && grep . * | tee /tmp/report"]
      outputs:
        artifacts:
          - {name: report, path: /tmp/report}
