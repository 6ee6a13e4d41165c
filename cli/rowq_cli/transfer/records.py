"""The export format: a header, one JSON object for each message, and a trailer."""

import base64
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

import msgspec

import rowq
from rowq.client.values import without_none
from rowq_cli.transfer.lines import BadFile, Line

VERSION = 1
HEADER, TRAILER = "rowq_export", "rowq_export_end"

_AS_BODIES = "To send each line as a message's body, use `rowq send --file`."


class _Typed(msgspec.Struct, forbid_unknown_fields=True):
    type: str
    # In base64, for a Binary type.
    value: str


class Record(msgspec.Struct, forbid_unknown_fields=True):
    body: str
    attributes: dict[str, str | bool | int | float | _Typed] = {}
    group_id: str | None = None
    state: Literal["available", "delayed", "in_flight", "backing_off", "archived"] | None = None
    due_at: Annotated[datetime, msgspec.Meta(tz=True)] | None = None
    # An import ignores the remaining fields, which describe the message in its old queue.
    id: str | None = None
    deduplication_id: str | None = None
    sequence_number: str | None = None
    sent_at: str | None = None
    receive_count: int | None = None
    source: str | None = None
    receipt_handle: str | None = None
    replay_of: str | None = None
    outcome: str | None = None
    failures: list[dict[str, Any]] | None = None

    def outgoing(self) -> rowq.Outgoing:
        attributes = {name: _read(name, value) for name, value in self.attributes.items()}
        # Only a standard queue's delay is restored. Leases, backoffs and FIFO delays are not.
        scheduled = self.state in (None, "delayed") and self.sequence_number is None
        # 0 overrides the queue's delay, which an exported message has already waited for.
        delay = self.due_at if scheduled else 0
        return rowq.Outgoing(self.body, attributes=attributes, delay=delay, group_id=self.group_id)


def header(queue: str) -> dict[str, Any]:
    return {HEADER: VERSION, "queue": queue, "exported_at": _text(datetime.now(UTC))}


def trailer(messages: int) -> dict[str, Any]:
    return {TRAILER: True, "messages": messages}


def attributes_of(holder: rowq.Peeked | rowq.Message | rowq.CronJob) -> dict[str, Any]:
    return {name: _written(each) for name, each in holder.typed_attributes.items()}


def of(
    message: rowq.Peeked | rowq.Message, failures: Iterable[rowq.FailedDelivery]
) -> dict[str, Any]:
    record: dict[str, Any] = {
        "id": message.id,
        "body": message.body,
        "attributes": attributes_of(message),
        "group_id": message.group_id,
        "deduplication_id": message.deduplication_id,
        "sequence_number": message.sequence_number,
        "source": message.source,
        "replay_of": message.replay_of,
        "receive_count": message.receive_count,
        "sent_at": _text(message.sent_at),
    }
    if isinstance(message, rowq.Peeked):
        record |= {"state": message.state.lower(), "due_at": _text(message.due_at)}
        record["outcome"] = message.outcome and message.outcome.lower()
    else:
        record["receipt_handle"] = message.receipt_handle
    record["failures"] = [*map(_failure, failures)] or None
    return without_none(**record)


def of_event(event: rowq.Event) -> dict[str, Any]:
    return without_none(
        type=event.type.lower(),
        at=_text(event.at),
        queue=event.queue,
        message_id=event.message_id,
        failure=event.failure and _failure(event.failure),
        purged=event.purged or None,
        copy_of=event.copy_of,
    )


def _failure(failure: rowq.FailedDelivery) -> dict[str, Any]:
    return failure._asdict() | {"failed_at": _text(failure.failed_at), "type": failure.type.lower()}


def messages(lines: Iterable[Line]) -> Iterator[tuple[int, rowq.Outgoing]]:
    """Parse an export. The header is optional, but a file with a header needs its trailer."""
    begun_at = None
    for line in lines:
        found = line.json()
        if not isinstance(found, dict):
            raise BadFile(line.number, f"It is not a JSON object. {_AS_BODIES}")
        if HEADER in found:
            _require_ended(begun_at)
            _check_version(line.number, found[HEADER])
            begun_at = line.number
        elif TRAILER in found:
            begun_at = None
        else:
            try:
                message = msgspec.convert(found, Record).outgoing()
            except (msgspec.ValidationError, ValueError) as error:
                advice = "" if "body" in found or begun_at else _AS_BODIES
                raise BadFile(line.number, f"{error}. {advice}") from None
            yield line.number, message
    _require_ended(begun_at)


def bodies(lines: Iterable[Line], like: rowq.Outgoing) -> Iterator[tuple[int, rowq.Outgoing]]:
    """Check that each line is JSON, and make it the body of a copy of `like`."""
    for line in lines:
        if isinstance(found := line.json(), dict) and HEADER in found:
            raise BadFile(line.number, "This is an export. Use `rowq import`.")
        yield line.number, replace(like, body=line.text)


def _check_version(number: int, version: object) -> None:
    if type(version) is not int or version < 1:
        raise BadFile(number, f"{HEADER} must be the format's version, such as {VERSION}.")
    if version > VERSION:
        raise BadFile(
            number, f"It is in format {version}, and this rowq reads up to {VERSION}. Upgrade rowq."
        )


def _require_ended(begun_at: int | None) -> None:
    if begun_at is not None:
        raise BadFile(
            begun_at,
            "The export that begins here has no end, so it was cut short. Export again, or "
            "remove this line to import what there is.",
        )


def _written(attribute: rowq.Attribute) -> str | dict[str, str]:
    data_type, value = attribute
    text = base64.b64encode(value).decode() if isinstance(value, bytes) else value
    return text if data_type == "String" else {"type": data_type, "value": text}


def _read(name: str, value: str | bool | float | _Typed) -> str | bool | float | rowq.Attribute:
    if not isinstance(value, _Typed):
        return value
    if not value.type.startswith("Binary"):
        return rowq.Attribute(value.type, value.value)
    try:
        return rowq.Attribute(value.type, base64.b64decode(value.value, validate=True))
    except ValueError:
        raise ValueError(f"The value of the attribute {name} is not base64") from None


def _text(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
