"""`Custom::RowqTopic`. It changes only what the template sets, or last set."""

from rowq.handlers.provisioning import Change, Settings
from rowq.handlers.provisioning.stacks import is_rolling_back
from rowq.handlers.shared.runtime import engine


def identity(settings: Settings) -> str:
    return str(settings["name"])


async def apply(settings: Settings, change: Change) -> None:
    name, attributes, tags = settings["name"], settings["attributes"], settings["tags"]
    previous = change.previous if change.previous and change.is_in_place else settings
    if "adopted" not in change.state or change.is_in_place:
        adopted = not change.is_in_place and await engine.topics.find(name) is not None
        await change.save_state({"adopted": adopted})
    cleared = dict.fromkeys(previous["attributes"], "")
    await engine.topics.declare(name, cleared | attributes, tags, arn=settings["arn"])
    await engine.topics.edit_tags(name, add={}, remove=previous["tags"].keys() - tags.keys())


async def remove(settings: Settings, change: Change) -> None:
    existed_before = change.state.get("adopted") and await is_rolling_back(change.stack_id)
    if not (settings["retain"] or existed_before):
        await engine.topics.delete(settings["name"])
