"""A deployment, seen as its operator sees it."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import aws_cdk
import boto3
from botocore.config import Config

from rowq_cdk import Service
from tests.rig.cdk import PROJECT, QUIET
from tests.rig.loopback import HOST, free_port, serving

# A retry would hide a fault.
ONCE = Config(retries={"total_max_attempts": 1})
ACTIVATED = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])


class Stack:
    # Where its cdk.json is.
    home = PROJECT

    def __init__(self, name, folder):
        self.name = name
        self._folder = folder
        self.outputs = {}

    def cdk(self, *arguments):
        options = ["--context", f"name={self.name}", "--output", self._folder / "cdk.out"]
        # The emulator refuses an alarm on metric math. The tests of the template cover them.
        options += ["--context", "rowq:alarms=false"]
        options += ["--context", f"webhook_allow={HOST}"]
        result = subprocess.run(
            [PROJECT / "node_modules/.bin/cdk", *arguments, *options],
            cwd=self.home,
            env=os.environ | QUIET | {"CDK_HOME": str(self._folder), "PATH": ACTIVATED},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr

    def deploy(self, *options):
        outputs = self._folder / "outputs.json"
        self.cdk("deploy", "--require-approval", "never", "--outputs-file", outputs, *options)
        self.outputs = json.loads(outputs.read_text()).get(self.name, {})

    def destroy(self):
        """By the template that was last deployed, which saves a synthesis."""
        self.cdk("destroy", "--force", "--app", self._folder / "cdk.out")


class Application(Stack):
    """A user's own stack, which imports the service."""

    def __init__(self, name, folder, deployment):
        super().__init__(name, folder)
        self._deployment = deployment

    def declare(self, build):
        """Deploy what `build(stack, service)` adds, in place of what was there."""
        assembly = self._folder / "cdk.out"
        app = aws_cdk.App(outdir=str(assembly))
        stack = aws_cdk.Stack(app, self.name)
        build(stack, Service.from_deployment(stack, "Rowq", self._deployment.name))
        app.synth()
        self.deploy("--app", assembly)


class Deployment(Stack):
    """The stack of `app.py`."""

    @property
    def endpoint(self):
        return self.outputs["Endpoint"]

    def admin_key(self):
        secrets = boto3.client("secretsmanager")
        secret = secrets.get_secret_value(SecretId=self.outputs["AdminKeySecret"])
        return json.loads(secret["SecretString"])

    def sqs(self, key, endpoint=None):
        return boto3.client(
            "sqs",
            endpoint_url=endpoint or self.endpoint,
            aws_access_key_id=key["id"],
            aws_secret_access_key=key["secret"],
            config=ONCE,
        )

    def resource(self, kind, construct):
        """The physical id of the one resource of this type in a construct of the service."""
        resources = boto3.client("cloudformation").list_stack_resources(StackName=self.name)
        [found] = [
            resource["PhysicalResourceId"]
            for resource in resources["StackResourceSummaries"]
            if resource["ResourceType"] == kind
            and resource["LogicalResourceId"].startswith(f"Service{construct}")
        ]
        return found

    @contextmanager
    def sidecar(self):
        """A local server on the stack's tables. Gives a client of it."""
        port = free_port()
        command = [Path(sys.executable).with_name("rowq"), "serve", "--port", str(port)]
        with serving([*command, "--trust-local-users", "--stack", self.name], port):
            yield self.sqs({"id": "any", "secret": "any"}, f"http://{HOST}:{port}")

    def tick(self):
        """Run the minute's background jobs now."""
        function = self.resource("AWS::Lambda::Function", "Tick")
        answer = boto3.client("lambda").invoke(FunctionName=function, Payload="{}")
        assert "FunctionError" not in answer, answer["Payload"].read()

    def log(self, construct):
        """All that the function of a construct has logged."""
        group = self.resource("AWS::Logs::LogGroup", f"{construct}Handler")
        pages = boto3.client("logs").get_paginator("filter_log_events").paginate(logGroupName=group)
        return "\n".join(pages.search("events[].message"))


def eventually(read, expected, *, within_s=60):
    """The emulator runs on real time, and gives no signal to wait on."""
    deadline = time.monotonic() + within_s
    while (found := read()) != expected and time.monotonic() < deadline:
        time.sleep(0.25)
    assert found == expected, found
