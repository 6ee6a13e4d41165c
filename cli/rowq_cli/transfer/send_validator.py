"""Checking whether a queue would reject a message, without sending it."""

import rowq
from rowq import engine
from rowq.client import values
from rowq.client.transport import Members
from rowq.engine import QueueError, attributes, validation
from rowq_cli.times import format_duration


class SendValidator:
    """Runs the engine's validation locally, against the queue's settings."""

    def __init__(self, queue: rowq.Queue) -> None:
        found = attributes.defaults(fifo=queue.is_fifo) | queue.attributes()
        if not queue.is_fifo:
            found.pop("FifoQueue", None)
        self.queue = engine.Queue(queue.name, found, {}, created_ms=0, modified_ms=0, epoch=0)

    def rejection_reason(self, members: Members) -> str | None:
        """Return why these SendMessage parameters would be rejected, or None if they are valid."""
        queue, given = self.queue, members.get
        typed = given("MessageAttributes", {})
        message = engine.Outgoing(
            members["MessageBody"],
            {name: values.attribute_of(each) for name, each in typed.items()},
            delay_s=given("DelaySeconds"),
            group_id=given("MessageGroupId"),
            deduplication_id=given("MessageDeduplicationId"),
        )
        if not message.body:
            return "Its body is empty."
        if queue.is_fifo and message.group_id is None:
            return f"It has no group, which the FIFO queue {queue.name} needs."
        if queue.is_fifo and message.delay_s:
            return f"It is scheduled, which the FIFO queue {queue.name} does not allow."
        if (message.delay_s or 0) > queue.max_delay_s:
            return (
                f"It is due in {format_duration(message.delay_s or 0)}, and {queue.name} allows "
                f"{format_duration(queue.max_delay_s)}: "
                f"see `rowq configure {queue.name} --max-delay`."
            )
        try:
            rejection = validation.message_errors(queue, [message]).get(0)
        except QueueError as error:
            return str(error)
        return str(rejection) if rejection else None
