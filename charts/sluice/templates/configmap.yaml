{{- with .Values.config }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: workflow-controller-configmap
  namespace: {{ $.Release.Namespace | quote }}
data:
  config: | {{- toYaml . | nindent 4 }}
{{- end }}
