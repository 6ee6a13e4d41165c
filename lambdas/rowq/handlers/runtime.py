"""What lasts from one invocation to the next."""

import asyncio
import logging
from functools import partial

import boto3

from rowq.engine import Engine
from rowq.handlers.metrics import count
from rowq.handlers.solitude import Solitude
from rowq.store.dynamodb import DynamoStore
from rowq.store.resources import Resources

# For an emulator. On Lambda this does nothing, as the runtime has set up the log.
logging.basicConfig(level=logging.INFO)

session = boto3.Session()
solitude = Solitude()
store = DynamoStore(Resources.from_environment(), session, may_block=solitude.holds)
engine = Engine(
    store,
    stream_counts=True,
    drops_erased=True,
    on_background_error=partial(count, "BackgroundErrors"),
)
loop = asyncio.new_event_loop()
