# Headless, since each replica is scraped by itself. One that is not ready has the metrics that say why.
apiVersion: v1
kind: Service
metadata:
  name: workflow-controller-metrics
  labels:
    app: workflow-controller
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app: workflow-controller
  ports:
    - name: metrics
      port: 9090
      targetPort: metrics
