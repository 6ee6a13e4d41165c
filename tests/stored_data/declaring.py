"""Serves CloudFormation's requests as the provisioning function does, with AWS mocked."""

import json
import os
import runpy
import sys
from types import SimpleNamespace
from unittest import mock

from rowq.handlers.provisioning import requests

ROOT = "only-a-test-" * 3
QUEUE = "declared"


async def declare_key(engine, request_type):
    """Returns what was put in the key's secret, if anything."""
    delivered = {}
    secrets = SimpleNamespace(
        get_secret_value=lambda **_: {"SecretString": ROOT},
        put_secret_value=lambda **members: delivered.update(json.loads(members["SecretString"])),
    )
    settings = {"name": "app", "secret": "app-key", "scope": {"Send": ["jobs"]}}
    await _declare(engine, "Key", request_type, "app-key", settings, aws_client=secrets)
    return delivered


async def declare_queue(engine, request_type):
    settings = {"name": QUEUE, "attributes": {"DelaySeconds": "5"}, "tags": {}, "retain": False}
    await _declare(engine, "Queue", request_type, QUEUE, settings)


async def _declare(engine, name, request_type, physical_id, settings, aws_client=None):
    session = SimpleNamespace(client=lambda *_, **__: aws_client)
    runtime = {"rowq.handlers.runtime": mock.Mock(engine=engine, session=session)}
    with (
        mock.patch.dict(sys.modules, runtime),
        mock.patch.dict(os.environ, ROWQ_KEY_ROOT_SECRET=""),
    ):
        kind = SimpleNamespace(**runpy.run_module(f"rowq.handlers.provisioning.{name.lower()}s"))
    request = {
        "RequestType": request_type,
        "ResourceType": f"Custom::Rowq{name}",
        "StackId": "stack/app/1",
        "RequestId": "1",
        "LogicalResourceId": name,
        "ResourceProperties": {"Settings": json.dumps(settings)},
        **({} if request_type == "Create" else {"PhysicalResourceId": physical_id}),
    }
    answer = await requests.answer(engine, {name: kind}, request, within_s=60)
    assert answer["Status"] == "SUCCESS", answer
