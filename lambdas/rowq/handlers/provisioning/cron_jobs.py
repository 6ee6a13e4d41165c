"""`Custom::RowqCronJob`: a cron job of a queue or a topic."""

from contextlib import suppress
from dataclasses import fields

from rowq.engine import Attribute, CronJob, Missed, NotFound, QueueDoesNotExist
from rowq.handlers.provisioning import Change, InvalidResource, Settings
from rowq.handlers.shared.runtime import engine


def identity(settings: Settings) -> str:
    return f"{settings['queue']} {settings['job']['name']}"


async def apply(settings: Settings, change: Change) -> None:
    job = settings["job"]
    if unknown := job.keys() - {each.name for each in fields(CronJob)}:
        raise InvalidResource(
            f"This deployment of rowq knows no setting {min(unknown)}. Upgrade it."
        )
    # A template that stops saying `paused` resumes the job that it had paused.
    was_paused = change.previous and change.previous["job"].get("paused")
    parsed = {
        "attributes": {name: Attribute(*each) for name, each in job["attributes"].items()},
        "paused": job.get("paused", False if was_paused else None),
        "missed": Missed.parse(job["missed"]),
    }
    await engine.cron.put(settings["queue"], CronJob(**job | parsed))


async def remove(settings: Settings, change: Change) -> None:
    with suppress(QueueDoesNotExist, NotFound):
        await engine.cron.delete(settings["queue"], settings["job"]["name"])
