"""The server's description of SQS agrees with the pinned botocore, and needs no botocore."""

import json
import os
import subprocess
import sys

from tests.rig import sns_shapes
from tests.rig.sqs_shapes import SQS_SHAPES, as_text, botocore_model, compact

SEND = """
import asyncio
from rowq.access import LoopbackAuthenticator
from rowq.engine import Engine
from rowq.protocol import Request, Service
from rowq.store.sqlite import SqliteStore

async def main():
    engine = Engine(SqliteStore(None))
    await engine.create_queue("jobs", {}, {})
    service = Service(engine, LoopbackAuthenticator(), account="0" * 12, region="us-east-1")
    signature = "Credential=a/20270101/r/sqs/aws4_request,SignedHeaders=host,Signature=" + "0" * 64
    headers = {"host": "localhost", "authorization": "AWS4-HMAC-SHA256 " + signature}
    body = b"Action=SendMessage&QueueUrl=jobs&MessageBody=hello"
    print((await service.handle(Request("POST", "/", "", headers, body, "http"))).status)

asyncio.run(main())
"""


def test_the_description_is_what_the_pinned_botocore_generates():
    expected = as_text(compact(botocore_model()))
    assert SQS_SHAPES.read_text() == expected, "Run python -m tests.rig.sqs_shapes"


def test_the_description_of_sns_is_what_the_pinned_botocore_generates():
    assert sns_shapes.SNS_SHAPES.read_text() == sns_shapes.generate()


def test_a_send_works_beside_a_botocore_whose_model_has_a_member_of_a_new_type(tmp_path):
    model = botocore_model()
    model["shapes"]["Moment"] = {"type": "timestamp"}
    model["shapes"]["SendMessageRequest"]["members"]["DeliverAt"] = {"shape": "Moment"}
    folder = tmp_path / "botocore" / "data" / "sqs" / "2012-11-05"
    folder.mkdir(parents=True)
    (folder / "service-2.json").write_text(json.dumps(model))
    (tmp_path / "botocore" / "__init__.py").touch()
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    printed = subprocess.check_output(
        [sys.executable, "-c", SEND], env=os.environ | {"PYTHONPATH": path}, text=True
    )
    assert printed == "200\n"
