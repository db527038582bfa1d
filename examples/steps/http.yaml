# Six requests, at most two at a time, with a header from a Secret. They go to a server that the workflow starts.
#
#   sluice run examples/steps/http.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: shop-limits
  labels:
    workflows.argoproj.io/configmap-type: Semaphore
data:
  api: "2"
---
apiVersion: v1
kind: Secret
metadata:
  name: shop
stringData:
  key: open-sesame
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: read-shop-key
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [shop], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: read-shop-key
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: read-shop-key}
subjects:
  - {kind: ServiceAccount, name: default}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: prices-
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - {name: shop, template: shop}
        - - name: ask
            template: ask
            withItems: [tea, rice, flour, butter, vinegar, cinnamon]
            arguments:
              parameters: [{name: url, value: "http://{{steps.shop.ip}}:18471/{{item}}"}]
        - - name: report
            template: report
            arguments:
              parameters: [{name: prices, value: "{{steps.ask.outputs.result}}"}]
    - name: ask
      inputs:
        parameters: [{name: url}]
      synchronization:
        semaphores:
          - configMapKeyRef: {name: shop-limits, key: api}
      http:
        url: "{{inputs.parameters.url}}"
        timeoutSeconds: 20
        headers:
          - name: X-Key
            valueFrom:
              secretKeyRef: {name: shop, key: key}
        successCondition: response.statusCode == 200 && int(response.body) > 0
    - name: report
      inputs:
        parameters: [{name: prices}]
      container:
        image: busybox:1.37
        command: [echo, "prices: {{inputs.parameters.prices}}"]
    - name: shop
      daemon: true
      script:
        image: python:3.13-alpine
        command: [python3]
        readinessProbe: {tcpSocket: {port: 18471}, periodSeconds: 1}
        env:
          - {name: ADDRESS, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
        source: |
          import os, signal, sys
          from http.server import BaseHTTPRequestHandler, HTTPServer

          class Shop(BaseHTTPRequestHandler):
              def do_GET(self):
                  self.send_response(200 if self.headers["X-Key"] == "open-sesame" else 403)
                  self.end_headers()
                  self.wfile.write(b"%d" % len(self.path[1:]))

          signal.signal(signal.SIGTERM, lambda *_: sys.exit())
          HTTPServer((os.environ["ADDRESS"], 18471), Shop).serve_forever()
