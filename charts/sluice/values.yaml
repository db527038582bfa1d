# Both images come from `make image`. An empty tag is the chart's appVersion.
image:
  repository: sluice-controller
  tag: ""
executorImage:
  repository: sluice-executor
  tag: ""
imagePullSecrets: []

# With neither of these, the controller runs the workflows of every namespace.
# Run only the workflows of the release's namespace.
namespaced: false
# Run only the workflows of these namespaces, which must exist. Each gets a Role.
managedNamespaces: []

# The data of workflow-controller-configmap, such as {parallelism: 10}. An edit restarts nothing.
# If this is empty, the chart leaves that ConfigMap to you.
config: {}

serviceAccount:
  # Gives the controller a cloud identity, with which it looks up images in that cloud's registry.
  annotations: {}

rbac:
  # The service accounts whose steps may report outputs, in each managed namespace, or else in the release's.
  executorAccounts: [default]
  # Let a cluster-wide controller read pull secrets, to look up the entrypoints of private images.
  clusterWideSecrets: false
  # Let the controller write ConfigMaps where workflows run, for memoization caches that are kept there.
  namespaceCaches: false

# Keeps lease renewals from queueing behind the controller's writes. A FlowSchema is cluster-scoped, so turn this
# off if you may install only into a namespace.
flowSchema:
  enabled: true

# Both follow the port, and the PodMonitor also the path and TLS, of config.metricsConfig.
metrics:
  service:
    enabled: true
  # For the Prometheus Operator. Give it the labels that your Prometheus selects.
  podMonitor:
    enabled: false
    labels: {}

replicas: 2
resources:
  requests:
    cpu: 100m
    memory: 128Mi
extraArgs: []
extraEnv: []
podLabels: {}
podAnnotations: {}
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
priorityClassName: ""
