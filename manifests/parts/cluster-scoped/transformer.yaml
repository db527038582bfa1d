# Kustomize does not know that this version of FlowSchema is cluster-scoped, and gives it a namespace.
apiVersion: builtin
kind: PatchTransformer
metadata:
  name: cluster-scoped
target: {kind: FlowSchema}
patch: |
  - {op: add, path: /metadata/namespace, value: ""}
  - {op: remove, path: /metadata/namespace}
