# The controller runs the workflows of its own namespace.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: argo
resources:
  - ../crds
  - ../parts/controller
  - ../parts/workflows
  - ../parts/executor
transformers:
  - ../parts/cluster-scoped
patches:
  - target: {kind: Deployment, name: workflow-controller}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --namespaced}
