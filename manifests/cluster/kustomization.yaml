# The controller runs the workflows of every namespace.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: argo
resources:
  - ../crds
  - ../parts/controller
  - ../parts/workflows
  - ../parts/executor
  - user-roles.yaml
transformers:
  - ../parts/cluster-scoped
patches:
  - target: {kind: Role, name: sluice-workflows}
    options: {allowKindChange: true}
    patch: |
      - {op: replace, path: /kind, value: ClusterRole}
      # Secrets are not readable across the cluster.
      - {op: test, path: /rules/0/resources, value: [secrets]}
      - {op: remove, path: /rules/0}
      - op: add
        path: /rules/-
        value: {apiGroups: [argoproj.io], resources: [clusterworkflowtemplates], verbs: [get, list, watch]}
      - op: add
        path: /rules/-
        value: {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
  - target: {kind: RoleBinding, name: sluice-workflows}
    options: {allowKindChange: true}
    patch: |
      - {op: replace, path: /kind, value: ClusterRoleBinding}
      - {op: replace, path: /roleRef/kind, value: ClusterRole}
  # As a ClusterRole, the executor's role takes only a RoleBinding in each further namespace.
  - target: {kind: Role, name: sluice-executor}
    options: {allowKindChange: true}
    patch: |
      - {op: replace, path: /kind, value: ClusterRole}
  - target: {kind: RoleBinding, name: sluice-executor}
    patch: |
      - {op: replace, path: /roleRef/kind, value: ClusterRole}
