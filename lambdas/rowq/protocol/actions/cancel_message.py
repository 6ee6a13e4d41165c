"""CancelMessage, which removes a message by its id."""

from rowq.protocol.actions.call import Call, Run


async def cancel_message(call: Call) -> None:
    await call.engine.cancel_message(call.queue, call.input["MessageId"])


ACTIONS: dict[str, Run] = {"CancelMessage": cancel_message}
