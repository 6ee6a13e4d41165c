"""`Custom::RowqConsumer`: a push consumer of a queue. A disabled consumer has no record."""

from dataclasses import fields
from random import Random

from rowq.handlers.provisioning import Change, InvalidResource, Settings
from rowq.handlers.provisioning.stacks import is_rolling_back
from rowq.handlers.shared.runtime import engine
from rowq.pump.consumers import Consumer, Consumers
from rowq.pump.settings import FilterConflict

consumers = Consumers(engine, Random())


def identity(settings: Settings) -> str:
    consumer = Consumer.of(settings["consumer"])
    return f"{consumer.queue} {consumer.function_arn}"


async def apply(settings: Settings, change: Change) -> None:
    consumer = Consumer.of(settings["consumer"])
    known = {each.name for each in fields(consumer.settings)}
    if unknown := settings["consumer"]["settings"].keys() - known:
        raise InvalidResource(
            f"This deployment of rowq knows no setting {min(unknown)}. Upgrade it."
        )
    if not change.is_in_place:
        # This checks that the queue exists, because an imported queue's name may be misspelt.
        await engine.queue(consumer.queue)
    if not settings["enabled"]:
        await remove(settings, change)
        return
    try:
        await consumers.put(consumer, replacing=change.replaces.removeprefix(f"{consumer.queue} "))
    except FilterConflict as conflict:
        if not await is_rolling_back(change.stack_id):
            advice = "To replace one with the other, remove the first in an earlier deployment."
            raise InvalidResource(f"{conflict} {advice}") from None
        await consumers.put(consumer, force=True)


async def remove(settings: Settings, change: Change) -> None:
    consumer = Consumer.of(settings["consumer"])
    await consumers.remove(consumer.queue, consumer.function_arn)
