"""Sends an SNS, S3 or EventBridge event to a queue, with the body that SQS would have received."""

import json
from typing import Any

import sending

# SNS spells these one way for a function, and another for a queue.
_SPELLING = {"SigningCertUrl": "SigningCertURL", "UnsubscribeUrl": "UnsubscribeURL"}


def handler(event: dict[str, Any], context: object) -> None:
    """An error is left to Lambda, which tries again and then keeps the event in a bucket."""
    match event:
        case {"Records": [{"Sns": _}, *_] as records}:
            bodies = [_envelope(record["Sns"]) for record in records]
        case _:
            bodies = [event]
    sending.queue().send_many(json.dumps(body, separators=(",", ":")) for body in bodies)


def _envelope(notification: dict[str, Any]) -> dict[str, Any]:
    """SNS omits an empty subject and empty attributes when it delivers to a queue."""
    return {_SPELLING.get(name, name): value for name, value in notification.items() if value}
