"""The deployment's webhooks, for the pump and the provisioner."""

import os
from random import Random

from rowq.access.aws_secrets import root_in_secret
from rowq.handlers.shared.runtime import engine, session
from rowq.pump.consumers import Consumers
from rowq.webhooks import AddressPolicy, Webhooks

_read_root = root_in_secret(os.environ["ROWQ_KEY_ROOT_SECRET"], session, engine.clock)
webhooks = Webhooks(
    engine, _read_root, AddressPolicy.from_environment(), Consumers(engine, Random())
)
