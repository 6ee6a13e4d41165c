"""The actions on message move tasks, and ListDeadLetterSourceQueues."""

import base64
import json

from rowq.engine import (
    InvalidParameterValue,
    Kind,
    MissingParameter,
    Order,
    Status,
    Task,
    check_queue_arn,
    queue_name_in_arn,
)
from rowq.protocol.actions.call import Call
from rowq.protocol.actions.pagination import page_of_names
from rowq.protocol.model import Members


async def list_dead_letter_source_queues(call: Call) -> Members:
    names, token = await page_of_names(
        call, lambda after, limit: call.engine.list_sources(call.queue, after=after, limit=limit)
    )
    return {"queueUrls": [call.addresses.url(name) for name in names], "NextToken": token}


async def start_message_move_task(call: Call) -> Members:
    return await _start(call, Kind.REDRIVE)


async def start_selective_move_task(call: Call) -> Members:
    return await _start(call, Kind.MOVE)


async def start_cancel_task(call: Call) -> Members:
    if call.input.get("Filter") is None and call.input.get("MessageIds") is None:
        raise MissingParameter("Filter or MessageIds")
    return await _start(call, Kind.CANCEL)


async def start_replay_task(call: Call) -> Members:
    return await _start(call, Kind.REPLAY)


async def _start(call: Call, kind: Kind) -> Members:
    given = call.input.get
    order = Order(
        destination=_queue_name(call, "DestinationArn") if given("DestinationArn") else None,
        per_second=given("MaxNumberOfMessagesPerSecond"),
        message_ids=given("MessageIds"),
        pattern=given("Filter"),
        dry_run=given("DryRun", False),
        kind=kind,
        start_ms=given("StartTime", 0),
        end_ms=given("EndTime", 0),
    )
    task = await call.engine.moves.start(_queue_name(call, "SourceArn"), order)
    await call.run_move(task)
    return {"TaskHandle": _task_handle(call, task)}


async def list_message_move_tasks(call: Call) -> Members:
    source, limit = _queue_name(call, "SourceArn"), call.input.get("MaxResults", 1)
    tasks = await call.engine.moves.latest(source, limit)
    return {
        "Results": [
            task_members(call, task) | (_selection_members(task) if task.order.dry_run else {})
            for task in tasks
        ]
    }


async def get_message_move_task(call: Call) -> Members:
    task = await call.engine.moves.get(call.queue, _task_id(call))
    return {"Task": task_members(call, task) | _selection_members(task)}


async def cancel_message_move_task(call: Call) -> Members:
    task = await call.engine.moves.cancel(call.queue, _task_id(call))
    return {"ApproximateNumberOfMessagesMoved": _moved(task)}


def task_members(call: Call, task: Task) -> Members:
    destination = task.order.destination
    return {
        "TaskHandle": _task_handle(call, task) if task.status is Status.RUNNING else None,
        "Status": task.status.value,
        "SourceArn": call.addresses.arn(task.source),
        "DestinationArn": destination and call.addresses.arn(destination),
        "MaxNumberOfMessagesPerSecond": task.order.per_second,
        "ApproximateNumberOfMessagesMoved": _moved(task),
        "ApproximateNumberOfMessagesToMove": task.to_move,
        "FailureReason": task.failure,
        # A redrive's entry has only what SQS's has.
        "Kind": None if task.order.kind is Kind.REDRIVE else task.order.kind.value,
        "StartedTimestamp": task.started_ms,
        "MessagesLeft": [
            {"Reason": left.reason, "QueueName": left.queue, "Count": left.messages}
            for left in task.left
        ],
    }


def _selection_members(task: Task) -> Members:
    return {"DryRun": task.order.dry_run, "ApproximateNumberOfMessagesSelected": task.moved}


def _moved(task: Task) -> int:
    return 0 if task.order.dry_run else task.moved


def _queue_name(call: Call, member: str) -> str:
    try:
        check_queue_arn(call.input[member])
    except ValueError:
        reason = "It is not the ARN of a queue."
        raise InvalidParameterValue.of(member, call.input[member], reason) from None
    return queue_name_in_arn(call.input[member])


def _task_handle(call: Call, task: Task) -> str:
    handle = {"taskId": task.id, "sourceArn": call.addresses.arn(task.source)}
    return base64.b64encode(json.dumps(handle, separators=(",", ":")).encode()).decode()


def _task_id(call: Call) -> str:
    # If `call.queue` is set, authorization has already decoded this handle without an error.
    handle = json.loads(base64.b64decode(call.input["TaskHandle"])) if call.queue else {}
    if type(task_id := handle.get("taskId")) is not str:
        raise InvalidParameterValue("Value for parameter TaskHandle is invalid.")
    return task_id
