"""`Custom::RowqSubscription`: a queue's subscription to a topic."""

from rowq.handlers.provisioning import Change, Settings
from rowq.handlers.provisioning.stacks import is_rolling_back
from rowq.handlers.shared.runtime import engine


def identity(settings: Settings) -> str:
    return f"{settings['topic']} {settings['queue']}"


async def apply(settings: Settings, change: Change) -> None:
    topic, queue = settings["topic"], settings["queue"]
    if change.is_in_place:
        await change.save_state({"adopted": None})
    elif "adopted" not in change.state:
        current = (await engine.topics.get(topic)).subscription_of(queue)
        await change.save_state({"adopted": current and current.described()})
    await engine.topics.subscribe(topic, queue, settings["attributes"], overwrite=True)


async def remove(settings: Settings, change: Change) -> None:
    topic = await engine.topics.find(settings["topic"])
    if not (topic and (current := topic.subscription_of(settings["queue"]))):
        return
    adopted = change.state.get("adopted")
    if adopted and await is_rolling_back(change.stack_id):
        # The queue had subscribed before the deployment that is being rolled back.
        restored = dict.fromkeys(current.attributes, "") | adopted
        await engine.topics.set_subscription_attributes(topic.name, current.id, restored)
    else:
        await engine.topics.unsubscribe(topic.name, current.id)
