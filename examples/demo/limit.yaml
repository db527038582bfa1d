# At most five jobs use the database at once. Edit the number and the queue follows at once.
apiVersion: v1
kind: ConfigMap
metadata:
  name: demo-limits
  labels:
    workflows.argoproj.io/configmap-type: Semaphore
data:
  database: "5"
