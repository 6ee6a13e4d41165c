"""A deployment's issued keys and grants."""

import secrets

from rowq.access.grants import FindId, Grants
from rowq.access.issued_keys import IssuedKeys, ReadRoot, fixed_root
from rowq.engine import Engine


class Registry:
    """Without `read_root`, the root secret is random, so keys work only with this object."""

    def __init__(
        self, engine: Engine, read_root: ReadRoot | None = None, find_id: FindId | None = None
    ) -> None:
        self.keys = IssuedKeys(engine, read_root or fixed_root(secrets.token_hex()))
        self.grants = Grants(engine, find_id)
