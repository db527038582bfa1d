# A plugin that counts down, and a workflow that uses it. In a cluster, the controller needs ARGO_EXECUTOR_PLUGINS=true.
#
#   sluice run examples/steps/plugin.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: countdown-executor-plugin
  labels:
    workflows.argoproj.io/configmap-type: ExecutorPlugin
data:
  sidecar.container: |
    name: countdown
    image: python:3.13-alpine
    ports: [{containerPort: 18472}]
    resources:
      requests: {cpu: 50m, memory: 32Mi}
      limits: {cpu: 500m, memory: 64Mi}
    securityContext: {runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
    command: [python3, -c]
    args:
      - |
        import json, signal, sys
        from http.server import BaseHTTPRequestHandler, HTTPServer

        token, left = open("/var/run/argo/token").read(), {}

        def execute(template):
            job = template["plugin"].get("countdown")
            if job is None:
                return {}
            count = left[job["name"]] = left.get(job["name"], job["from"] + 1) - 1
            if count > 0:
                return {"node": {"phase": "Running", "message": f"{count} to go"}, "requeue": "300ms"}
            said = {"name": "said", "value": job["name"] + " lifts off"}
            return {"node": {"phase": "Succeeded", "outputs": {"parameters": [said]}}}

        class Plugin(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                if self.headers["Authorization"] != "Bearer " + token:
                    return self.send_error(403)
                self.send_response(200)
                self.end_headers()
                self.wfile.write(json.dumps(execute(request["template"])).encode())

        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        HTTPServer(("127.0.0.1", 18472), Plugin).serve_forever()
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: launch-
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - {name: count, template: count}
        - - name: report
            template: report
            arguments:
              parameters: [{name: text, value: "{{steps.count.outputs.parameters.said}}"}]
    - name: count
      plugin:
        countdown: {name: "{{workflow.name}}", from: 3}
      outputs:
        parameters: [{name: said, valueFrom: {supplied: {}}}]
    - name: report
      inputs:
        parameters: [{name: text}]
      container:
        image: busybox:1.37
        command: [echo, "{{inputs.parameters.text}}"]
