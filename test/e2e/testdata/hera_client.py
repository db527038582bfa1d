"""Runs a DAG through Argo's server with Hera, which checks each answer against its own models."""

import sys

from hera.workflows import DAG, Container, Parameter, Workflow, WorkflowsService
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
        first = shout(name="first", arguments={"word": "hello"})
        first >> shout(name="second", arguments=[first.get_parameter("word")])

workflow.create()
ended = workflow.wait(poll_interval=1)
second = next(node for node in ended.status.nodes.values() if node.display_name == "second")
print(ended.status.phase, second.outputs.parameters[0].value)
