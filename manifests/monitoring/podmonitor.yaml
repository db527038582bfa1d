# For the Prometheus Operator, whose CRDs must be installed.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: workflow-controller
  namespace: argo
spec:
  selector:
    matchLabels:
      app: workflow-controller
  podMetricsEndpoints:
    - port: metrics
      # The label "namespace" is the workflow's, not the controller's.
      honorLabels: true
      scheme: https
      # The controller makes its own certificate at each start.
      tlsConfig:
        insecureSkipVerify: true
