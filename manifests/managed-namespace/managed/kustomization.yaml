# All that one managed namespace needs. For a further one, use this base with another namespace.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: workflows
resources:
  - namespace.yaml
  - ../../parts/workflows
  - ../../parts/executor
