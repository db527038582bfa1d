# The controller lives in the namespace argo, and runs the workflows of the namespace workflows.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../crds
  - own
  - managed
