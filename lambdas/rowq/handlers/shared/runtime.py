"""The engine and the event loop, which a warm instance reuses for every invocation."""

import asyncio
from functools import partial

import boto3

from rowq.engine import Engine
from rowq.store.dynamodb import DynamoStore
from rowq.store.resources import Resources
from rowq.telemetry.metrics import increment

session = boto3.Session()
store = DynamoStore(Resources.from_environment(), session)
engine = Engine(
    store,
    stream_counts=True,
    drops_erased=True,
    on_background_error=partial(increment, "BackgroundErrors"),
)
loop = asyncio.new_event_loop()
