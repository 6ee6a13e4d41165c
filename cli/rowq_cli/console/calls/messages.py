"""Looking at messages, sending one and cancelling one."""

from base64 import b64encode

import rowq
from rowq.engine import is_message_id
from rowq_cli.console.calls.call import QueueCall, epoch_ms
from rowq_cli.filters import pattern_of
from rowq_cli.times import DURATION

PAGE_SIZE = 50


class Peek(QueueCall):
    state: rowq.State | None = None
    # What is typed into the search box: a message's id, `field=value`, or a filter.
    search: str = ""
    token: str | None = None

    def on(self, queue: rowq.Queue) -> object:
        if is_message_id(message_id := self.search.strip().lower()):
            pattern, page = None, _by_id(queue, message_id)
        else:
            pattern = _filter_of(self.search)
            page = queue.peek_page(
                state=self.state, filter=pattern, limit=PAGE_SIZE, token=self.token
            )
        messages = [_shown(message) for message in page.messages]
        return {"messages": messages, "token": page.next_token, "filter": pattern}


class Send(QueueCall):
    body: str
    attributes: dict[str, str] = {}  # noqa: RUF012  # msgspec copies it.
    delay: str | None = None
    group_id: str | None = None
    deduplication_id: str | None = None
    priority: int | None = None

    def on(self, queue: rowq.Queue) -> object:
        sent = queue.send(
            self.body,
            attributes=self.attributes,
            delay=DURATION(self.delay),
            group_id=self.group_id,
            deduplication_id=self.deduplication_id,
            priority=self.priority,
        )
        return {"id": sent.id, "duplicate": sent.duplicate}


class Cancel(QueueCall):
    id: str

    def on(self, queue: rowq.Queue) -> None:
        queue.cancel(self.id)


def _filter_of(search: str) -> str | None:
    text = search.strip()
    if not text or text.startswith("{"):
        return text or None
    path, equals, value = (part.strip() for part in text.partition("="))
    if not (path and equals):
        raise rowq.InvalidRequest(
            "Search by a message's id, by a field of a JSON body such as order.status=failed, "
            'or by a filter such as {"body": [{"wildcard": "*timeout*"}]} for a text body.'
        )
    return pattern_of(None, ((path, value),))


def _by_id(queue: rowq.Queue, message_id: str) -> rowq.Page:
    try:
        return rowq.Page([queue.get(message_id)], None)
    except rowq.MessageNotFound:
        return rowq.Page([], None)


def _shown(message: rowq.Peeked) -> object:
    return {
        "id": message.id,
        "body": message.body,
        "state": message.state,
        "receive_count": message.receive_count,
        "sent_ms": epoch_ms(message.sent_at),
        "due_ms": epoch_ms(message.due_at),
        "source": message.source,
        "group_id": message.group_id,
        "deduplication_id": message.deduplication_id,
        "payload_bytes": message.payload_size,
        "failures": [
            {"failed_ms": epoch_ms(failed_at), "receive_count": count, "type": kind, "error": error}
            for failed_at, count, kind, error, _ in message.failures
        ],
        "attributes": [
            {
                "name": name,
                "type": data_type,
                "value": b64encode(value).decode() if isinstance(value, bytes) else value,
            }
            for name, (data_type, value) in message.typed_attributes.items()
        ],
    }
