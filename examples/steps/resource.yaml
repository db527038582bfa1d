# Four child workflows, two at a time: each step keeps its slot until its child has ended.
# The same works for a Job, a SparkApplication or any other object with a status.
#
#   sluice run examples/steps/resource.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: limits
  labels:
    workflows.argoproj.io/configmap-type: Semaphore
data:
  children: "2"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: start-workflows
rules:
  - apiGroups: [argoproj.io]
    resources: [workflows]
    verbs: [create, get, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: start-workflows
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: start-workflows}
subjects:
  - {kind: ServiceAccount, name: default}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: parent-
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - name: child
            template: child
            withItems: [north, east, south, west]
            arguments:
              parameters: [{name: region, value: "{{item}}"}]
        - - name: report
            template: report
            arguments:
              parameters: [{name: children, value: "{{steps.child.outputs.parameters.name}}"}]
    - name: child
      inputs:
        parameters: [{name: region}]
      synchronization:
        semaphores:
          - configMapKeyRef: {name: limits, key: children}
      resource:
        action: create
        setOwnerReference: true
        successCondition: status.phase == Succeeded
        failureCondition: status.phase in (Failed, Error)
        manifest: |
          apiVersion: argoproj.io/v1alpha1
          kind: Workflow
          metadata:
            generateName: {{inputs.parameters.region}}-
          spec:
            entrypoint: main
            templates:
              - name: main
                container: {image: "busybox:1.37", command: [sleep, "1"]}
      outputs:
        parameters:
          - name: name
            valueFrom: {jsonPath: "{.metadata.name}"}
    - name: report
      inputs:
        parameters: [{name: children}]
      container:
        image: busybox:1.37
        command: [echo, "finished: {{inputs.parameters.children}}"]
