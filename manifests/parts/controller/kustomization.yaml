# The controller, and what it may do in its own namespace.
# workflow-controller-configmap is left out on purpose: applying an empty one would wipe a team's settings.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - deployment.yaml
  - rbac.yaml
  - service.yaml
  - flowschema.yaml
configurations:
  - kustomizeconfig.yaml
