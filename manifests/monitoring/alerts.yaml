# Prometheus alerting rules. For the Prometheus Operator, put "groups" under the spec of a PrometheusRule.
groups:
  - name: sluice
    rules:
      - alert: SluiceHasNoLeader
        expr: max by (job) (argo_workflows_is_leader) < 1 or absent(argo_workflows_is_leader)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No controller leads, so no workflow starts or ends.
          description: Read /readyz and the log of each replica. A lease that cannot be written is a common cause.
      - alert: SluiceConfigRefused
        expr: min by (job) (sluice_config_valid) < 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The config in force is not what its ConfigMap says.
          description: The ConfigMap's Events say why. Work goes on under the last good config.
      - alert: SluiceNamespaceDefaultsRefused
        expr: max by (job, namespace, configmap) (sluice_namespace_defaults_refused) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An edit of the workflow defaults in {{ $labels.namespace }}/{{ $labels.configmap }} was refused.
          description: The ConfigMap's Events say why, and whether its last good version still applies.
      - alert: SluiceLimitUnreadable
        expr: max by (job, namespace, lock_name) (sluice_lock_limit_unreadable) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The limit of {{ $labels.lock_name }} in {{ $labels.namespace }} cannot be read.
          description: "The ConfigMap's Events and `sluice locks` give the cause."
      - alert: SluiceWatchBroken
        expr: max by (job, watch) (sluice_watches_broken) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The watch {{ $labels.watch }} lacks a permission or a CRD.
          description: The log names the verb, the resource and the namespace.
      - alert: SluiceWatchDisconnected
        expr: max by (job, watch) (sluice_watches - sluice_watches_connected - sluice_watches_broken) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The watch {{ $labels.watch }} is down, so edits are not seen.
          description: Check the API server and the network. The watch catches up by itself.
      - alert: SluiceQueueIsSlow
        expr: histogram_quantile(0.9, sum by (job, le) (rate(argo_workflows_queue_latency_bucket{queue_name="workflow_queue"}[5m]))) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Workflows wait more than 5 s for a worker.
          description: Look at the API server's latency and at --qps. If the API server is the limit, more workers do not help.
      - alert: SluiceRequestsFail
        expr: |
          sum by (job) (rate(argo_workflows_k8s_request_total{status_code=~"429|5.."}[5m]))
            / sum by (job) (rate(argo_workflows_k8s_request_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The API server refuses or fails more than 5% of the controller's requests.
          description: For 429s, give the controller's service account a larger priority level.
      - alert: SluiceDatabaseIsAway
        expr: sluice_database_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The database under {{ $labels.section }} cannot be used.
          description: Work that needs it waits, and finished workflows are kept. The controller's log has the cause.
      - alert: SluicePanicked
        expr: increase(argo_workflows_error_count{cause="OperationPanic"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A workflow was ended by an internal error.
          description: The log has the stack and the workflow's name. Other workflows go on.
      - alert: SluiceLockIsStuck
        expr: |
          argo_workflows_locks_pending > 0
            unless increase(argo_workflows_locks_taken_total[1h]) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Nobody has been granted {{ $labels.lock_name }} for an hour, and work waits.
          description: "`sluice locks` shows whether the cause is a long holder, a closed or broken limit, or a deadlock."
