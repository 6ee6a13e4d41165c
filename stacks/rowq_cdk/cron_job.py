"""Adding a cron job to a queue or a topic."""

from collections.abc import Mapping

from aws_cdk import Token
from constructs import Construct

from rowq.engine import DEFAULT_ZONE, PRIORITY, Attribute, CronJob, Missed, QueueError, topic_target
from rowq_cdk.queue_identity import QueueIdentity
from rowq_cdk.topic_identity import TopicIdentity


def add_cron_job(
    target: QueueIdentity | TopicIdentity,
    name: str,
    *,
    expression: str,
    body: str,
    time_zone: str = DEFAULT_ZONE,
    attributes: Mapping[str, str | int | float] | None = None,
    group_id: str | None = None,
    priority: int | None = None,
    paused: bool | None = None,
    missed: str = Missed.ONCE,
) -> Construct:
    """Send `body` at each time of `expression`, such as "0 9 * * *" or "every 10s".

    Unless `paused` is given, a deployment does not resume a job that somebody has paused.
    """
    given = {**(attributes or {}), **({} if priority is None else {PRIORITY: priority})}
    if any(type(value) not in (str, int, float) for value in given.values()):
        raise TypeError(f"The attributes of the cron job {name} must be strings or numbers.")
    if not isinstance(body, str):
        raise TypeError(f"The body of the cron job {name} must be a str. Try json.dumps.")
    typed = {
        key: Attribute("String", value)
        if isinstance(value, str)
        else Attribute(
            "Number", Token.as_string(value) if Token.is_unresolved(value) else str(value)
        )
        for key, value in given.items()
    }
    # Unresolved tokens are validated at deployment instead.
    if not any(map(Token.is_unresolved, (expression, time_zone, missed))):
        try:
            CronJob(name, expression, body, time_zone, typed, missed=Missed.parse(missed)).check()
        except QueueError as error:
            raise ValueError(f"The cron job {name}: {error}") from None
    job = {
        "name": name,
        "expression": expression,
        "body": body,
        "time_zone": time_zone,
        "attributes": {key: list(attribute) for key, attribute in typed.items()},
        "group_id": group_id,
        "paused": paused,
        "missed": str(missed),
    }
    settings = {
        "queue": target.queue_name
        if isinstance(target, QueueIdentity)
        else topic_target(target.topic_name),
        "job": {key: value for key, value in job.items() if value is not None},
    }
    resource = target.service.declare(target, f"CronJob-{name}", kind="CronJob", settings=settings)
    resource.node.add_dependency(*target.resources)
    return resource
