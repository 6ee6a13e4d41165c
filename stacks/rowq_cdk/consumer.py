"""Adding a push consumer to a queue."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple, cast
from weakref import WeakKeyDictionary

from aws_cdk import Duration, Names, Stack, Token
from aws_cdk import aws_lambda as lambda_
from constructs import Construct, IConstruct

from rowq.engine import MAX_BATCH, InvalidParameterValue
from rowq.pump.settings import CONCURRENCY, MAX_TIMEOUT_S, FilterConflict, Settings
from rowq_cdk.queue_identity import QueueIdentity

LAMBDA_TIMEOUT_S = 3


class _Enabled(NamedTuple):
    queue: QueueIdentity
    function_path: str
    has_filters: bool


# The enabled consumers of each app, used to find conflicting filters at synthesis.
_ENABLED = WeakKeyDictionary[IConstruct, list[_Enabled]]()


def add_consumer(
    queue: QueueIdentity,
    function: lambda_.IFunction,
    *,
    batch_size: int = MAX_BATCH,
    max_batching_window: Duration | None = None,
    max_concurrency: int = CONCURRENCY,
    report_batch_item_failures: bool = False,
    filters: Sequence[Mapping[str, Any]] = (),
    enabled: bool = True,
    function_timeout: Duration | None = None,
) -> Construct:
    """Feed a function from this queue, as `SqsEventSource` does from SQS.

    `filters` come from `FilterCriteria.filter`, and a message that matches none is deleted. So a
    consumer with filters must be its queue's only one.
    `function_timeout` is for an imported function, which is otherwise given 15 minutes.
    """
    if any(each.keys() != {"pattern"} for each in filters):
        raise ValueError("Make each filter with aws_lambda.FilterCriteria.filter(...).")
    settings = Settings(
        batch_size=batch_size,
        window_s=cast(int, max_batching_window.to_seconds()) if max_batching_window else 0,
        max_concurrency=max_concurrency,
        reports_failures=report_batch_item_failures,
        filters=tuple(each["pattern"] for each in filters),
        timeout_s=cast(int, (function_timeout or _timeout(function)).to_seconds()),
    )
    _check(settings, queue)
    if enabled:
        _enable(_Enabled(queue, function.node.path, bool(filters)))

    # Like an event source mapping, this is a child of the function, so that the queue's stack does
    # not depend on the function's.
    consumer = Construct(cast(Construct, function), f"RowqConsumer{Names.unique_id(queue)}")
    permission = lambda_.CfnPermission(
        consumer,
        "Permission",
        action="lambda:InvokeFunction",
        function_name=function.function_arn,
        principal=queue.service.output("PumpRoleArn"),
    )
    record = {
        "queue_arn": queue.queue_arn,
        "function_arn": function.function_arn,
        "settings": asdict(settings) | {"filters": list(settings.filters)},
    }
    resource = queue.service.declare(
        consumer, "Resource", kind="Consumer", settings={"consumer": record, "enabled": enabled}
    )
    resource.node.add_dependency(permission, *queue.resources)
    return consumer


def _enable(new: _Enabled) -> None:
    """Reject conflicting filters. A conflict with another app is found at deployment."""
    enabled = _ENABLED.setdefault(new.queue.node.root, [])
    for other in enabled:
        if (new.has_filters or other.has_filters) and _is_same_queue(new.queue, other.queue):
            conflict = FilterConflict(new.queue.queue_name, other.function_path, new.function_path)
            raise ValueError(str(conflict))
    enabled.append(new)


def _is_same_queue(one: QueueIdentity, other: QueueIdentity) -> bool:
    """Two stacks may go to different accounts, so a deployment's name counts only within one."""
    is_same_service = one.service is other.service or (
        one.service.deployment == other.service.deployment and Stack.of(one) is Stack.of(other)
    )
    return is_same_service and one.queue_name == other.queue_name


def _timeout(function: lambda_.IFunction) -> Duration:
    while isinstance(function, lambda_.Alias | lambda_.Version):
        function = function.lambda_
    if not isinstance(function, lambda_.Function):
        return Duration.seconds(MAX_TIMEOUT_S)
    return function.timeout or Duration.seconds(LAMBDA_TIMEOUT_S)


def _check(settings: Settings, queue: QueueIdentity) -> None:
    """Validate the settings. Unresolved tokens are validated at deployment instead."""
    numbers = [value for value in vars(settings).values() if type(value) is not tuple]
    if any(map(Token.is_unresolved, numbers)):
        return
    known = tuple(text for text in settings.filters if not Token.is_unresolved(text))
    try:
        replace(settings, filters=known).check(fifo=queue.fifo)
    except InvalidParameterValue as error:
        raise ValueError(f"A consumer of {queue.queue_name}: {error}") from None
