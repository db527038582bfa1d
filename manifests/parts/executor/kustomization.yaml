# What a step needs to report its outputs, granted to the namespace's default service account.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
