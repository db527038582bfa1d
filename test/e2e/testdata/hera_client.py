"""Runs a DAG through Argo's server with Hera, which checks each answer against its own models."""

import sys

from hera.workflows import DAG, Container, Parameter, Task, Workflow, WorkflowsService
from hera.workflows.models import ValueFrom

host, namespace = sys.argv[1:]
service = WorkflowsService(host=host, namespace=namespace)

with Workflow(name="hera", namespace=namespace, entrypoint="main", workflows_service=service) as workflow:
    shout = Container(
        name="shout",
        image="busybox",
        command=["sh", "-c", "echo {{inputs.parameters.word}}! > /tmp/word"],
        inputs=[Parameter(name="word")],
        outputs=[Parameter(name="word", value_from=ValueFrom(path="/tmp/word"))],
    )
    with DAG(name="main"):
        first = Task(name="first", template=shout, arguments={"word": "hello"})
        first >> Task(name="second", template=shout, arguments=[first.get_parameter("word")])

workflow.create()
workflow.wait(poll_interval=1)
status = service.get_workflow("hera").status
assert status and status.nodes
outputs = next(node.outputs for node in status.nodes.values() if node.display_name == "second")
assert outputs and outputs.parameters
print(status.phase, outputs.parameters[0].value)
