"""rowq's tables on an emulator, and direct clients of them on a clock that a test moves."""

import uuid
from contextlib import contextmanager
from types import SimpleNamespace

import rowq
from rowq.client.direct import DirectTransport
from rowq.engine import Engine
from rowq.engine.base.clock import ManualClock, SystemClock
from rowq.store.dynamodb import DynamoStore
from rowq.store.payloads.s3 import S3Payloads
from rowq.store.resources import Resources, create_resources
from tests.rig import loopback


class Site:
    def __init__(self, endpoint):
        self.endpoint = endpoint
        self.clock = ManualClock(SystemClock().now_ms())
        self.session = loopback.Session(endpoint)
        self.resources = Resources.named(f"test-{uuid.uuid4().hex}")
        create_resources(self.resources, self.session)
        self.client = self.connect(self.session)
        self.environment = {
            **{f"ROWQ_{kind.name}_TABLE": name for kind, name in self.resources.tables.items()},
            "ROWQ_BUCKET": self.resources.bucket,
            "AWS_ENDPOINT_URL": endpoint,
        }

    def connect(self, session):
        store = DynamoStore(self.resources, session)
        engine = Engine(store, clock=self.clock, stream_counts=True)
        payloads = S3Payloads(self.resources.bucket, session)
        return rowq.Client(DirectTransport(engine, payloads=payloads, on_close=store.close))

    def own_table(self, name):
        return own_table(self.session.resource("dynamodb", endpoint_url=self.endpoint), name)


def own_table(dynamodb, name):
    return dynamodb.create_table(
        TableName=name,
        BillingMode="PAY_PER_REQUEST",
        KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
        AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}],
    )


@contextmanager
def site(endpoint):
    made = Site(endpoint)
    with made.client:
        yield made


def refusal(code, **members):
    """For botocore's before-call event to answer with."""
    answer = {"Error": {"Code": code}, "ResponseMetadata": {"HTTPStatusCode": 400}, **members}
    return SimpleNamespace(status_code=400), answer


def denial():
    return refusal("AccessDeniedException")
