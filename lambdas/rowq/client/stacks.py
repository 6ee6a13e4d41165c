"""A deployed stack: its outputs, and the secret that holds its admin key."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

import boto3
from botocore.exceptions import BotoCoreError, ClientError

from rowq.access import AccessKey
from rowq.client.errors import ConfigurationError
from rowq.client.transport import Members
from rowq.store import StoreError
from rowq.store.resources import stack_outputs

if TYPE_CHECKING:
    from mypy_boto3_secretsmanager import SecretsManagerClient


class Stack:
    def __init__(self, name: str, session: boto3.Session) -> None:
        self._name, self._session = name, session
        try:
            self._outputs = stack_outputs(name, session)
        except StoreError as error:
            raise ConfigurationError(f"{error} (check the name, profile and region)") from error

    def output(self, name: str) -> str:
        if name not in self._outputs:
            raise ConfigurationError(
                f"The stack {self._name} has no output {name}. Is it rowq's, and fully deployed?"
            )
        return self._outputs[name]

    def admin_key(self) -> AccessKey:
        with as_configuration_error(
            f"Cannot read the admin key of {self._name}. Use a key or a role instead"
        ):
            stored = self.read_admin_secret()
        return AccessKey(stored["id"], stored["secret"])

    def read_admin_secret(self) -> Members:
        """Return the secret's JSON, after checking that its `id` and `secret` form a key."""
        secret_id = self.output("AdminKeySecret")
        text = self._secrets.get_secret_value(SecretId=secret_id).get("SecretString", "")
        try:
            stored: Members = json.loads(text)
            AccessKey(stored["id"], stored["secret"])
        except (ValueError, KeyError, TypeError):
            raise ConfigurationError(f"The secret {secret_id} does not hold a key.") from None
        return stored

    def write_admin_secret(self, document: Members) -> None:
        self._secrets.put_secret_value(
            SecretId=self.output("AdminKeySecret"), SecretString=json.dumps(document)
        )

    @cached_property
    def _secrets(self) -> "SecretsManagerClient":
        return self._session.client("secretsmanager")


@contextmanager
def as_configuration_error(context: str) -> Iterator[None]:
    try:
        yield
    # botocore raises ValueError for a malformed endpoint.
    except (BotoCoreError, ClientError, StoreError, ValueError) as error:
        raise ConfigurationError(f"{context}: {error}") from error
