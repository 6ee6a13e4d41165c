"""CancelMessage, which removes a message by its id."""

from rowq.protocol.actions.call import Call


async def cancel_message(call: Call) -> None:
    await call.engine.cancel_message(call.queue, call.input["MessageId"])
