"""The callers that a deployment knows."""

import secrets

from rowq.access.grants import FindId, Grants
from rowq.access.issued_keys import IssuedKeys, ReadRoot, fixed_root
from rowq.engine import Engine


class Registry:
    """Without a root secret, the keys that it issues last only as long as this object."""

    def __init__(
        self, engine: Engine, read_root: ReadRoot | None = None, find_id: FindId | None = None
    ) -> None:
        self.keys = IssuedKeys(engine, read_root or fixed_root(secrets.token_hex()))
        self.grants = Grants(engine, find_id)
