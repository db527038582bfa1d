# Four containers share one pod and its volume, and run in the order of their dependencies.
# The step's outputs are those of the container called main.
#
#   sluice run examples/steps/container-set.yaml
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: container-set-
spec:
  entrypoint: count
  templates:
    - name: count
      volumes:
        - {name: work, emptyDir: {}}
      containerSet:
        volumeMounts:
          - {name: work, mountPath: /work}
        containers:
          - name: fetch
            image: busybox:1.37
            command: [sh, -c, 'printf "one two\nthree\n" > "$0/text"', /work]
          - name: lines
            dependencies: [fetch]
            image: busybox:1.37
            command: [sh, -c, 'wc -l < "$0/text" > "$0/lines"', /work]
          - name: words
            dependencies: [fetch]
            image: busybox:1.37
            command: [sh, -c, 'wc -w < "$0/text" > "$0/words"', /work]
          - name: main
            dependencies: [lines, words]
            image: busybox:1.37
            command: [sh, -c, 'cd "$0" && echo `cat words` words in `cat lines` lines | tee summary', /work]
      outputs:
        parameters:
          - name: summary
            valueFrom: {path: /work/summary}
