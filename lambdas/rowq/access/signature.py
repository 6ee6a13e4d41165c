"""Verifies AWS Signature Version 4."""

import functools
import hashlib
import hmac
import re
from datetime import datetime
from typing import NamedTuple
from urllib.parse import quote, unquote_to_bytes

from rowq.access.errors import (
    IncompleteSignature,
    MissingAuthenticationToken,
    SignatureDoesNotMatch,
)
from rowq.access.request import Request

ALGORITHM = "AWS4-HMAC-SHA256"
SERVICE = "sqs"
TOPIC_SERVICE = "sns"
MAX_SKEW_MS = 15 * 60 * 1000
# Any printable ASCII character except the separators of the Authorization header.
_KEY_CHARACTER = r"[!-+\-.0-~]"
KEY_ID = rf"{_KEY_CHARACTER}{{1,128}}"

_AUTHORIZATION = re.compile(
    # Local set-ups often sign with an empty key id.
    rf"{ALGORITHM} +Credential=({_KEY_CHARACTER}{{0,128}})"
    r"/([0-9]{8})/([\w-]{0,64})/([\w-]{1,64})/aws4_request"
    r" *, *SignedHeaders=([!-+\--~]{1,2048}) *, *Signature=([0-9a-f]{64})",
    re.ASCII,
)
_TIMESTAMP = re.compile(r"[0-9]{8}T[0-9]{6}Z")


class Signature(NamedTuple):
    """The parts of an Authorization header, not yet verified."""

    key_id: str
    date: str
    region: str
    service: str
    signed_headers: str
    digest: str

    @classmethod
    def of(cls, request: Request) -> "Signature":
        header = request.headers.get("authorization")
        if not header:
            raise MissingAuthenticationToken(
                "Request is missing Authentication Token. Sign it with Signature Version 4, "
                "in the Authorization header."
            )
        match = _AUTHORIZATION.fullmatch(header)
        if not match:
            raise IncompleteSignature(
                f"The Authorization header must have the form '{ALGORITHM} Credential=<key id>/"
                f"<date>/<region>/{SERVICE}/aws4_request, SignedHeaders=<names>, Signature=<hex>'."
            )
        return cls._make(match.groups())

    def check_claims(self, request: Request, *, now_ms: int, region: str | None) -> None:
        """Check the time, the credential scope and the list of signed headers."""
        timestamp = request.headers.get("x-amz-date", "")
        skew_ms = now_ms - _epoch_ms(timestamp)
        if abs(skew_ms) > MAX_SKEW_MS:
            # SDKs recognize these two phrases, and correct their clocks.
            problem = "Signature expired" if skew_ms > 0 else "Signature not yet current"
            raise SignatureDoesNotMatch(
                f"{problem}: {timestamp} is more than 15 minutes from the server's time."
            )
        if self.date != timestamp[:8]:
            raise SignatureDoesNotMatch("Date in Credential scope does not match X-Amz-Date.")
        if self.service not in (SERVICE, TOPIC_SERVICE):
            raise SignatureDoesNotMatch(
                f"Credential should be scoped to correct service: '{SERVICE}'."
            )
        if region is not None and self.region != region:
            raise SignatureDoesNotMatch(
                f"Credential should be scoped to a valid region: '{region}', not '{self.region}'."
            )
        self._check_signed_headers(request)

    def verify(self, request: Request, secret: str) -> None:
        scope = (self.date, self.region, self.service, "aws4_request")
        key = _signing_key(secret, scope)
        prefix = f"{ALGORITHM}\n{request.headers['x-amz-date']}\n{'/'.join(scope)}\n"
        after_path = self._canonical_after_path(request)
        for path in _canonical_paths(request.path):
            canonical = _sha256(_utf8(f"{request.method}\n{path}\n{after_path}"))
            expected = hmac.digest(key, (prefix + canonical).encode(), "sha256").hex()
            if hmac.compare_digest(expected, self.digest):
                return
        raise SignatureDoesNotMatch(
            "The request signature we calculated does not match the signature you provided. "
            "Check your secret key and signing method."
        )

    def _check_signed_headers(self, request: Request) -> None:
        signed = self.signed_headers.split(";")
        # If these were unsigned, a captured request could be replayed to another host or action.
        required = ("host", "x-amz-target") if "x-amz-target" in request.headers else ("host",)
        for name in required:
            if name not in signed:
                raise IncompleteSignature(f"The header '{name}' must be one of the SignedHeaders.")
        if len(set(signed)) < len(signed):
            raise IncompleteSignature("SignedHeaders names a header twice.")
        for name in signed:
            if name not in request.headers:
                raise SignatureDoesNotMatch(f"The signed header '{name}' is not in the request.")

    def _canonical_after_path(self, request: Request) -> str:
        headers = "".join(
            f"{name}:{' '.join(request.headers[name].split())}\n"
            for name in self.signed_headers.split(";")
        )
        # The body is hashed here, because the X-Amz-Content-SHA256 header could be false.
        payload = _sha256(request.body)
        return f"{_canonical_query(request.query)}\n{headers}\n{self.signed_headers}\n{payload}"


@functools.lru_cache(maxsize=256)
def _signing_key(secret: str, scope: tuple[str, ...]) -> bytes:
    key = f"AWS4{secret}".encode()
    for part in scope:
        key = hmac.digest(key, part.encode(), "sha256")
    return key


def _epoch_ms(timestamp: str) -> int:
    try:
        if _TIMESTAMP.fullmatch(timestamp):
            return int(datetime.fromisoformat(timestamp).timestamp()) * 1000
    except ValueError:
        pass
    raise IncompleteSignature("The X-Amz-Date header must be a time such as 20270102T150405Z.")


def _canonical_paths(path: str) -> list[str]:
    """Return the paths that the client may have signed.

    A client encodes the path once more to sign it. API Gateway decodes the path, so behind it the
    path must be encoded twice.
    """
    as_sent = quote(_utf8(re.sub("//+", "/", path) or "/"))
    return [as_sent, quote(as_sent)] if "%" in as_sent else [as_sent]


def _canonical_query(query: str) -> str:
    def canonical(text: str) -> str:
        return quote(unquote_to_bytes(_utf8(text.replace("+", " "))), safe="")

    fields = (field.partition("=") for field in query.split("&") if field)
    pairs = sorted((canonical(name), canonical(value)) for name, _, value in fields)
    return "&".join(f"{name}={value}" for name, value in pairs)


def _utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
