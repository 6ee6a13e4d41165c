"""The JSON protocol, which current SDKs use."""

import json
from itertools import accumulate

from rowq.access import Request
from rowq.protocol.actions import BY_TARGET, Action
from rowq.protocol.errors import Failure, InvalidAction, SerializationException
from rowq.protocol.model import Members, Operation
from rowq.protocol.response import Response

# The fullest batch that SQS accepts has about 400 values, at most 6 deep.
MAX_VALUES = 20_000
MAX_DEPTH = 64

_DEPTH_STEPS = dict.fromkeys(b"[{", 1) | dict.fromkeys(b"]}", -1)
_NOT_PUNCTUATION = bytes(set(range(256)) - set(b"[{]},"))
_CONTENT_TYPE = "application/x-amz-json-1.0"

# Text outside ASCII is left unescaped, because escaping can triple its size.
to_json = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


class JsonProtocol:
    def __init__(self, request: Request) -> None:
        self._request = request

    def decode_request(self) -> tuple[Action, Members]:
        target = self._request.headers["x-amz-target"]
        action = BY_TARGET.get(target)
        if action is None:
            raise InvalidAction(target.removeprefix("AmazonSQS.").removeprefix("Rowq."))
        _check_complexity(body := self._request.body)
        try:
            members = json.loads(body.decode() or "{}")
        except ValueError as error:
            raise SerializationException(f"The request body is not valid JSON: {error}") from None
        if type(members) is not dict:
            raise SerializationException("The request body must be a JSON object.")
        return action, members

    def encode_result(self, operation: Operation, result: Members, request_id: str) -> Response:
        return Response(200, {"content-type": _CONTENT_TYPE}, to_json(result).encode())

    def encode_error(self, failure: Failure, request_id: str) -> Response:
        headers = {
            "content-type": _CONTENT_TYPE,
            "x-amzn-query-error": f"{failure.query_code};{failure.fault}",
        }
        body = {"__type": f"com.amazonaws.sqs#{failure.json_type}", "message": failure.message}
        return Response(failure.status, headers, to_json(body).encode())


def _check_complexity(body: bytes) -> None:
    """Reject a body with too many values before parsing it, which can take 25 times its size."""
    if len(body) <= MAX_VALUES and body.count(b"{") + body.count(b"[") <= MAX_DEPTH:
        return
    # Once escapes are removed, every second piece between quotes is a string. Each value accounts
    # for at most two strings: its name and itself.
    plain = body.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in body else body
    pieces = plain.split(b'"', 4 * MAX_VALUES)
    punctuation = b"".join(pieces[::2]).translate(None, _NOT_PUNCTUATION)[: 3 * MAX_VALUES]
    if (
        max(accumulate(_DEPTH_STEPS.get(character, 0) for character in punctuation), default=0)
        > MAX_DEPTH
    ):
        raise SerializationException(f"The request body is nested too deeply: over {MAX_DEPTH}.")
    if len(punctuation) - punctuation.count(b"]") - punctuation.count(b"}") > MAX_VALUES:
        raise SerializationException(f"A request body has at most {MAX_VALUES} values.")
