# Prints its pod's team label, which it does not set itself: see config.yaml.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: report-
spec:
  entrypoint: report
  templates:
    - name: report
      container:
        image: busybox:1.37
        command: [sh, -c, 'echo "my team is ${TEAM:-not set}"']
        env:
          - name: TEAM
            valueFrom:
              fieldRef:
                fieldPath: metadata.labels['team']
