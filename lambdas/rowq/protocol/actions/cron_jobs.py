"""PutCronJob, ListCronJobs, PauseCronJob, ResumeCronJob and DeleteCronJob."""

from rowq.engine import (
    DEFAULT_ZONE,
    QUEUE_NAME,
    CronJob,
    InvalidParameterValue,
    ListedJob,
    Missed,
    MissingParameter,
    QueueDoesNotExist,
    topic_target,
)
from rowq.protocol.actions.call import Call
from rowq.protocol.actions.payloads import has_payload
from rowq.protocol.actions.receive_message import attribute_members
from rowq.protocol.actions.send_message import outgoing
from rowq.protocol.model import Members

DEFAULT_RESULTS = 100


async def put_cron_job(call: Call) -> Members:
    if not call.topic:
        await call.permissions.require("SendMessage", call.queue)
    given, message = call.input, outgoing(call, call.input)
    if has_payload(message):
        raise InvalidParameterValue("A cron job cannot send a large payload, as payloads expire.")
    job = CronJob(
        given["Name"],
        given["Expression"],
        message.body,
        given.get("TimeZone", DEFAULT_ZONE),
        message.attributes,
        message.group_id,
        given.get("Paused"),
        Missed.parse(given.get("Missed", Missed.ONCE)),
    )
    return {"CronJob": _members(await call.engine.cron.put(_target(call), job))}


async def list_cron_jobs(call: Call) -> Members:
    given = call.input.get
    if "Name" in call.input:
        found = await call.engine.cron.get(_target(call), call.input["Name"])
        return {"CronJobs": [_members(found)] if found else []}
    jobs, token = await call.engine.cron.page(
        _target(call), after=given("NextToken", ""), limit=given("MaxResults", DEFAULT_RESULTS)
    )
    return {"CronJobs": [_members(each) for each in jobs], "NextToken": token}


async def pause_cron_job(call: Call) -> Members:
    return await _set_paused(call, paused=True)


async def resume_cron_job(call: Call) -> Members:
    if not call.topic:
        await call.permissions.require("SendMessage", call.queue)
    return await _set_paused(call, paused=False)


async def delete_cron_job(call: Call) -> None:
    await call.engine.cron.delete(_target(call), call.input["Name"])


async def _set_paused(call: Call, *, paused: bool) -> Members:
    target, name = _target(call), call.input["Name"]
    # The response shows the job's message.
    if call.topic:
        call.permissions.require_on_topic("ListCronJobs", call.topic)
    else:
        await call.permissions.require("ListCronJobs", call.queue)
    if (job := await call.engine.cron.set_paused(target, name, paused=paused)) is None:
        raise InvalidParameterValue(f"{call.topic or call.queue} has no cron job {name}.")
    return {"CronJob": _members(job)}


def _target(call: Call) -> str:
    if call.topic:
        return topic_target(call.topic)
    if "QueueUrl" not in call.input:
        raise MissingParameter("QueueUrl")
    # A queue's URL must not be a way to name a topic, on which no right has been checked.
    if not QUEUE_NAME.fullmatch(call.queue):
        raise QueueDoesNotExist
    return call.queue


def _members(listed: ListedJob) -> Members:
    job = listed.job
    return {
        "Name": job.name,
        "Expression": job.expression,
        "TimeZone": job.time_zone,
        "MessageBody": job.body,
        "MessageAttributes": attribute_members(job.attributes),
        "MessageGroupId": job.group_id,
        "Paused": job.paused,
        "Missed": job.missed.value,
        "NextTimestamps": listed.next_ms,
        "Error": listed.error,
    }
