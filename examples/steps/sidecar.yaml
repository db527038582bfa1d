# A sidecar runs beside the step, and is stopped when the step's own command has ended.
# This one follows a file on the step's volume, as a log shipper would.
#
#   sluice run examples/steps/sidecar.yaml
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: sidecar-
spec:
  entrypoint: main
  templates:
    - name: main
      volumes:
        - {name: work, emptyDir: {}}
      container:
        image: busybox:1.37
        command: [sh, -c]
        args:
          - |
            echo "order 17 packed" > "$0/new" && mv "$0/new" "$0/events"
            until [ -e "$0/shipped" ]; do sleep 0.1; done
            echo "the sidecar has shipped it"
          - /work
        volumeMounts:
          - {name: work, mountPath: /work}
      sidecars:
        - name: shipper
          image: busybox:1.37
          mirrorVolumeMounts: true
          command: [sh, -c]
          args:
            - |
              until [ -e "$0/events" ]; do sleep 0.1; done
              cat "$0/events" && touch "$0/shipped"
              exec sleep 3600
            - /work
