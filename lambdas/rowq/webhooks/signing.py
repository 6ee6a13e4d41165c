"""Secrets and signatures, by the Standard Webhooks specification."""

import hmac
import secrets
from base64 import b64decode, b64encode
from collections.abc import Iterable
from contextlib import suppress

from rowq.engine import InvalidParameterValue

PREFIX = "whsec_"
MIN_KEY_BYTES = 24
MAX_KEY_BYTES = 64


def new_secret() -> str:
    return PREFIX + b64encode(secrets.token_bytes(32)).decode()


def key_of(secret: str) -> bytes:
    with suppress(ValueError):
        key = b64decode(secret.removeprefix(PREFIX), validate=True)
        if MIN_KEY_BYTES <= len(key) <= MAX_KEY_BYTES:
            return key
    raise InvalidParameterValue(
        f"A webhook's secret must be {PREFIX} and then {MIN_KEY_BYTES} to {MAX_KEY_BYTES} random "
        "bytes in base64."
    )


def signed_headers(
    message_id: str, now_s: int, body: bytes, signing_secrets: Iterable[str]
) -> dict[str, str]:
    """There is a signature for each secret, and a receiver accepts any that it can verify."""
    content = f"{message_id}.{now_s}.".encode() + body
    digests = (hmac.digest(key_of(secret), content, "sha256") for secret in signing_secrets)
    return {
        "webhook-id": message_id,
        "webhook-timestamp": str(now_s),
        "webhook-signature": " ".join(f"v1,{b64encode(each).decode()}" for each in digests),
    }
