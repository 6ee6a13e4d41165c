"""Sending a message from a form."""

from base64 import b64decode
from collections.abc import Sequence
from typing import ClassVar, Literal

import click
import msgspec

import rowq
from rowq.engine import PRIORITY
from rowq_cli.console.calls.call import QueueCall
from rowq_cli.console.calls.errors import BadField, parsed
from rowq_cli.times import DURATION

MESSAGE_FIELDS = {
    "priority": f"attribute '{PRIORITY}'",
    "attributes": "[Aa]ttribute",
    "delay": "DelaySeconds",
    "group_id": "MessageGroupId",
    "deduplication_id": "MessageDeduplicationId",
    "body": "MessageBody|message body|must be shorter",
}


class TypedAttribute(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    type: Literal["String", "Number", "Binary"]
    # A binary value is in base64.
    value: str


class Send(QueueCall):
    FIELDS: ClassVar = MESSAGE_FIELDS

    body: str
    attributes: tuple[TypedAttribute, ...] = ()
    delay: str = ""
    group_id: str = ""
    deduplication_id: str = ""
    priority: str = ""

    def on(self, queue: rowq.Queue) -> object:
        sent = queue.send(
            self.body,
            attributes=attributes_of(self.attributes),
            delay=parsed("delay", DURATION, self.delay),
            group_id=self.group_id.strip() or None,
            deduplication_id=self.deduplication_id.strip() or None,
            priority=parsed("priority", click.INT, self.priority),
        )
        if sent.duplicate:
            raise BadField(
                "deduplication_id",
                f"Not sent. The queue dropped it as a duplicate of the message {sent.id}.",
            )
        return {"id": sent.id, "replaced": sent.replaced}


def attributes_of(rows: Sequence[TypedAttribute]) -> dict[str, rowq.Attribute]:
    attributes = {}
    for row in rows:
        if not (row.name or row.value):
            continue
        if (name := row.name.strip()) in attributes:
            raise BadField("attributes", f"Two attributes are named {name}.")
        try:
            is_binary = row.type == "Binary"
            value = b64decode(row.value.strip(), validate=True) if is_binary else row.value
        except ValueError:
            raise BadField("attributes", f"The value of {name} is not in base64.") from None
        attributes[name] = rowq.Attribute(row.type, value)
    return attributes
