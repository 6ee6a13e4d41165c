"""GetMessage: finding one message by its id."""

from collections.abc import Sequence

from rowq.engine.base.errors import InvalidParameterValue, MessageNotFound
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.stored_message import StoredMessage
from rowq.engine.failures.listing import failures_of
from rowq.engine.model import ids
from rowq.engine.model.contents import PAYLOAD_SEAL, RECEIVES, Content
from rowq.engine.model.failed_delivery import FailedDelivery
from rowq.engine.model.messages import Peeked
from rowq.engine.operations.dead_letter import stored_id_of


async def get_message(queue: QueueType, message_id: str) -> Peeked:
    message = await find_message(queue, message_id)
    (content,) = await queue.read_contents([message]) if message else [None]
    if message is None or content is None:
        raise MessageNotFound
    failures = await failures_of(queue, message, content)
    return as_peeked(message, content, queue.clock.now_ms(), failures)


async def find_message(queue: QueueType, message_id: str) -> StoredMessage | None:
    check_message_id(message_id)
    if message := await queue.find(message_id):
        return message
    stored_id = await stored_id_of(queue, message_id)
    return await queue.find(stored_id) if stored_id else None


def check_message_id(text: str) -> None:
    if not ids.is_message_id(text):
        raise InvalidParameterValue.of("MessageId", text, "It is not the id of a message.")


def as_peeked(
    message: StoredMessage, content: Content, now_ms: int, failures: Sequence[FailedDelivery] = ()
) -> Peeked:
    message_id, system = message.describe(content)
    due_ms, receives = max(message.due_ms, message.sent_ms), int(system[RECEIVES])
    state, seal = message.state(now_ms), content.system_attributes.get(PAYLOAD_SEAL)
    return Peeked(
        message_id,
        content.body,
        content.attributes,
        system,
        state,
        due_ms,
        receives,
        seal,
        failures,
    )
