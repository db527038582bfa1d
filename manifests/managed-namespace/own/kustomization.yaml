apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: argo
resources:
  - ../../parts/controller
transformers:
  - ../../parts/cluster-scoped
patches:
  - target: {kind: Deployment, name: workflow-controller}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --namespaced}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --managed-namespace=workflows}
