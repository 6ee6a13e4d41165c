"""What a user declares of a webhook. No error quotes a URL, a header's value or a secret."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from rowq.engine import InvalidParameterValue
from rowq.webhooks import signing
from rowq.webhooks.addresses import Url

TIMEOUT_S = 30
MAX_TIMEOUT_S = 600
# The default is low enough for a small web server.
CONCURRENCY = 10
MAX_CONCURRENCY = 1_000
MAX_HEADERS = 20
# With rowq's own headers, these stay within the 8 KB that many web servers accept.
MAX_HEADER_CHARACTERS = 4_096

HEADER_VALUE = re.compile(r"[!-~](?:[ -~]*[!-~])?")
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]{1,128}")
# These frame the request, or are rowq's to set.
_RESERVED_HEADER = re.compile(
    r"host|content-length|transfer-encoding|connection|keep-alive|upgrade|te|trailer|expect"
    r"|webhook-(?:id|timestamp|signature)|rowq-.*",
    re.IGNORECASE,
)


@dataclass(frozen=True, kw_only=True)
class WebhookSettings:
    url: str = field(repr=False)
    timeout_s: int = TIMEOUT_S
    max_concurrency: int = CONCURRENCY
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    # If this is None, the webhook keeps its secret, or is given a random one.
    secret: str | None = field(default=None, repr=False)

    def check(self) -> None:
        """Raises `InvalidParameterValue`."""
        Url.parse(self.url)
        check_range("timeout, in seconds,", self.timeout_s, 1, MAX_TIMEOUT_S)
        check_range("maximum concurrency", self.max_concurrency, 1, MAX_CONCURRENCY)
        _check_headers(self.headers)
        if self.secret is not None:
            signing.key_of(self.secret)


def check_range(what: str, value: object, least: int, most: int) -> None:
    if type(value) is not int or not least <= value <= most:
        raise InvalidParameterValue(
            f"A webhook's {what} must be a whole number from {least} to {most}, not {value!r}."
        )


def _check_headers(headers: Mapping[str, str]) -> None:
    characters = sum(len(name) + len(value) for name, value in headers.items())
    if len(headers) > MAX_HEADERS or characters > MAX_HEADER_CHARACTERS:
        raise InvalidParameterValue(
            f"A webhook has at most {MAX_HEADERS} headers, of {MAX_HEADER_CHARACTERS} characters "
            "in all."
        )
    if not all(map(_HEADER_NAME.fullmatch, headers)):
        # The name is not quoted, because it may be a whole header, pasted with its value.
        raise InvalidParameterValue("A header's name must be an HTTP token, such as X-Api-Key.")
    if len(set(map(str.lower, headers))) < len(headers):
        raise InvalidParameterValue("Two headers have names that differ only in case.")
    for name, value in headers.items():
        if _RESERVED_HEADER.fullmatch(name):
            raise InvalidParameterValue(f"A webhook cannot set the header {name}.")
        if not HEADER_VALUE.fullmatch(value):
            raise InvalidParameterValue(
                f"The header {name} must be printable ASCII, with no space at either end."
            )
