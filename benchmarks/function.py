"""The API function: its cold start, and its own processor time for a request.

The asset holds bytecode only if it was made by the runtime's version of Python, so it is measured
both ways. boto3 and the standard library are taken to come compiled, as they do here.
"""

import json
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from pathlib import Path
from statistics import median
from typing import Any
from unittest import mock

from botocore.client import BaseClient

from benchmarks.figures import Figure
from tests.handlers import events
from tests.rig import direct, function_logs, ministack  # noqa: F401

# This allows 1.3 for rowq and 0.3, about 40 ms, for importing Powertools.
COLD_BUDGET = 1.6
OWN_BUDGET_MS = 0.5
COLD_STARTS = 15
REQUESTS = 200
BODY = "x" * 200

_ASSET = Path(__file__).parents[1] / "stacks/rowq_cdk/asset.py"
_BARE = "import boto3; boto3.client('dynamodb')"
_OURS = "import rowq.handlers.api"
_TIMED = "import time; began = time.process_time(); {}; print(time.process_time() - began)"


def run() -> Iterator[Figure]:
    with (
        ministack.running() as emulator,
        direct.site(emulator.endpoint) as site,
        mock.patch.dict(os.environ, events.API_ENVIRONMENT | site.environment),
    ):
        yield from _cold_starts()
        secrets = site.session.client("secretsmanager")
        secrets.create_secret(Name=events.ADMIN_KEY_SECRET, SecretString=json.dumps(events.KEY))
        secrets.create_secret(Name=events.KEY_ROOT_SECRET, SecretString="r" * 64)
        with Path(os.devnull).open("w") as log, redirect_stdout(log):
            figures = list(_requests(runpy.run_module("rowq.handlers.api")["handler"]))
        yield from figures


def _cold_starts() -> Iterator[Figure]:
    # By its path, because its package would start the CDK.
    asset = runpy.run_path(str(_ASSET))
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "source")
        shutil.copytree(asset["folder"](), source, ignore=shutil.ignore_patterns("__pycache__"))
        asset["add_bytecode"](compiled := shutil.copytree(source, Path(folder, "compiled")))
        starts = [(_BARE, source), (_OURS, compiled), (_OURS, source)]
        rounds = [[_cold_ms(*start) for start in starts] for _ in range(COLD_STARTS)]
    yield Figure("cold start: a bare DynamoDB client, ms", median(each[0] for each in rounds))
    for place, name in [(1, "with bytecode"), (2, "from source")]:
        ratio = median(each[place] / each[0] for each in rounds)
        note = f"{median(each[place] for each in rounds):.0f} ms"
        yield Figure(f"cold start: the function {name}, ratio", ratio, COLD_BUDGET, note=note)


def _cold_ms(statement: str, asset: Path) -> float:
    command = [sys.executable, "-B", "-P", "-c", _TIMED.format(statement)]
    return 1000 * float(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": asset}))


def _requests(handler: Callable[..., Any]) -> Iterator[Figure]:
    """Ours is the whole process's time, less that of the threads while they are in botocore."""
    in_botocore_s: list[float] = []
    spent_ms = defaultdict(list)
    make_api_call = BaseClient._make_api_call

    def timed_api_call(*arguments: Any) -> Any:
        began_s = time.thread_time()
        try:
            return make_api_call(*arguments)
        finally:
            in_botocore_s.append(time.thread_time() - began_s)

    def call(name: str, action: str, **members: Any) -> Any:
        event = events.json_event(action, {"QueueUrl": "jobs", **members})
        in_botocore_s.clear()
        began_s = time.process_time()
        answer = handler(event, events.Context())
        whole_s, theirs_s = time.process_time() - began_s, sum(in_botocore_s)
        if answer["statusCode"] != 200:
            raise RuntimeError(answer["body"])
        spent_ms[name].append((1000 * (whole_s - theirs_s), 1000 * theirs_s))
        return json.loads(answer["body"])

    handler(events.json_event("CreateQueue", {"QueueName": "jobs"}), events.Context())
    with mock.patch.object(BaseClient, "_make_api_call", timed_api_call):
        for _ in range(REQUESTS):
            call("send", "SendMessage", MessageBody=BODY)
            [message] = call("receive", "ReceiveMessage")["Messages"]
            call("delete", "DeleteMessage", ReceiptHandle=message["ReceiptHandle"])
            entries = [{"Id": str(n), "MessageBody": BODY} for n in range(10)]
            call("send ten", "SendMessageBatch", Entries=entries)
            received = call("receive ten", "ReceiveMessage", MaxNumberOfMessages=10)["Messages"]
            entries = [
                {"Id": str(n), "ReceiptHandle": each["ReceiptHandle"]}
                for n, each in enumerate(received)
            ]
            call("delete ten", "DeleteMessageBatch", Entries=entries)
    for name, samples in spent_ms.items():
        ours_ms, theirs_ms = map(median, zip(*samples, strict=True))
        note = f"and {theirs_ms:.2f} in botocore"
        yield Figure(f"{name}: our own processor time, ms", ours_ms, OWN_BUDGET_MS, note=note)
