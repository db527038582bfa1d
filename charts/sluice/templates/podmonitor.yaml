{{- if .Values.metrics.podMonitor.enabled }}
# For the Prometheus Operator, whose CRDs must be installed.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: workflow-controller
  namespace: {{ .Release.Namespace | quote }}
  {{- with .Values.metrics.podMonitor.labels }}
  labels: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector:
    matchLabels:
      app: workflow-controller
  podMetricsEndpoints:
    - port: metrics
      # The label "namespace" is the workflow's, not the controller's.
      honorLabels: true
      {{- with dig "metricsConfig" "path" "" .Values.config }}
      path: {{ . | quote }}
      {{- end }}
      {{- if dig "metricsConfig" "secure" true .Values.config }}
      scheme: https
      # The controller makes its own certificate at each start.
      tlsConfig:
        insecureSkipVerify: true
      {{- end }}
{{- end }}
