"""A webhook's values, as the command line and the TOML file give them."""

import os
from difflib import get_close_matches
from typing import TYPE_CHECKING, Literal

from rowq_cli.times import duration

if TYPE_CHECKING:
    from rowq.webhooks import WebhookSettings

_FROM_ENVIRONMENT = "env:"
_KEYS = ("url", "timeout", "max-concurrency", "headers", "secret")


def secret_text(written: object) -> str:
    """`env:NAME` stands for an environment variable, which keeps a secret out of files and `ps`."""
    if not isinstance(written, str):
        raise ValueError("A URL, a header or a secret must be a string.")
    if not written.startswith(_FROM_ENVIRONMENT):
        return written
    name = written.removeprefix(_FROM_ENVIRONMENT)
    if not os.environ.get(name):
        raise ValueError(f"The environment variable {name} is not set.")
    return os.environ[name]


def from_table(table: object) -> "WebhookSettings | Literal[False] | None":
    from rowq.webhooks.settings import CONCURRENCY, TIMEOUT_S, WebhookSettings

    if table is None or table is False:
        return table
    if not (isinstance(table, dict) and "url" in table):
        raise ValueError("It must be a table with a url, or false to delete the webhook.")
    for key in table.keys() - _KEYS:
        (nearest,) = get_close_matches(key.lower(), _KEYS, n=1, cutoff=0)
        raise ValueError(f"There is no setting {key}. The nearest is {nearest}.")
    if not isinstance(headers := table.get("headers", {}), dict):
        raise ValueError('headers must be a table, such as {Authorization = "env:TOKEN"}.')
    settings = WebhookSettings(
        url=secret_text(table["url"]),
        timeout_s=duration(table.get("timeout", TIMEOUT_S)),
        max_concurrency=table.get("max-concurrency", CONCURRENCY),
        headers={name: secret_text(value) for name, value in headers.items()},
        secret=secret_text(table["secret"]) if "secret" in table else None,
    )
    settings.check()
    return settings
