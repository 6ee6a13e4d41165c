"""Encrypts a webhook's URL, headers and secrets under the deployment's root secret.

The root secret is kept outside the tables, so a copy of the tables reveals none of these, and a
role that can write to the tables cannot choose where messages are posted.

The functions' code must be pure Python, whose standard library has no block cipher. So this is
encrypt-then-MAC: SHAKE-256 of a key and a random nonce is the keystream, and HMAC-SHA256 the tag.
"""

import hashlib
import hmac
import secrets

_NONCE_BYTES = 24
_TAG_BYTES = 32


def encrypt(root: str, context: str, plain: bytes) -> bytes:
    """The result can be decrypted only with the same `context`, so it cannot be moved."""
    nonce = secrets.token_bytes(_NONCE_BYTES)
    encrypted = nonce + _with_keystream(root, context, nonce, plain)
    return encrypted + _tag(root, context, encrypted)


def decrypt(root: str, context: str, stored: bytes) -> bytes | None:
    """Returns None if the root secret, the context or the stored bytes have changed."""
    encrypted, tag = stored[:-_TAG_BYTES], stored[-_TAG_BYTES:]
    if not hmac.compare_digest(tag, _tag(root, context, encrypted)):
        return None
    return _with_keystream(root, context, encrypted[:_NONCE_BYTES], encrypted[_NONCE_BYTES:])


def _with_keystream(root: str, context: str, nonce: bytes, data: bytes) -> bytes:
    keystream = hashlib.shake_256(_key(root, "cipher", context) + nonce).digest(len(data))
    return bytes(one ^ other for one, other in zip(data, keystream, strict=True))


def _tag(root: str, context: str, encrypted: bytes) -> bytes:
    return hmac.digest(_key(root, "tag", context), encrypted, "sha256")


def _key(root: str, purpose: str, context: str) -> bytes:
    return hmac.digest(root.encode(), f"webhook {purpose} {context}".encode(), "sha256")
