# A daemon serves the steps that follow it, and is stopped when its template's steps have ended.
# They start once it is ready, and reach it by its address. On the local node this needs python3.
#
#   sluice run examples/steps/daemon.yaml
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: daemon-
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - name: server
            template: server
        - - name: client
            template: client
            arguments:
              parameters:
                - {name: url, value: "http://{{steps.server.ip}}:8731/"}

    - name: server
      daemon: true
      retryStrategy: {limit: "2"}
      container:
        image: python:3.13-alpine
        command: [sh, -c]
        args:
          - cd "$(mktemp -d)" && echo "hello from the daemon" > index.html && exec python3 -m http.server 8731
        readinessProbe:
          httpGet: {port: 8731}
          periodSeconds: 1

    - name: client
      inputs:
        parameters: [{name: url}]
      container:
        image: python:3.13-alpine
        command: [python3, -c]
        args:
          - import sys, urllib.request; print(urllib.request.urlopen(sys.argv[1]).read().decode(), end="")
          - "{{inputs.parameters.url}}"
