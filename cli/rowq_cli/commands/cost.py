"""`rowq cost`"""

import re
from typing import Any

import click
from click.types import FuncParamType

from rowq_cli.parameters import json_option
from rowq_cli.terminal import note, pluralise, print_json, show_table

_PERIODS_S = {
    **dict.fromkeys(["s", "sec", "second"], 1),
    **dict.fromkeys(["m", "min", "minute"], 60),
    **dict.fromkeys(["h", "hour"], 3_600),
    **dict.fromkeys(["d", "day"], 86_400),
    "week": 604_800,
    "month": 2_628_000,
}
_FACTORS = {"": 1, "k": 1e3, "m": 1e6}
_BYTES = {
    "": 1,
    "b": 1,
    "kb": 1e3,
    "kib": 1024,
    "mb": 1e6,
    "mib": 1024**2,
    "gb": 1e9,
    "gib": 1024**3,
}
_NUMBER = r"([0-9][0-9,]{0,14}(?:\.[0-9]{1,9})?) ?"


def _rate(text: str) -> float:
    found = re.fullmatch(rf"{_NUMBER}([km]?)/({'|'.join(_PERIODS_S)})", text.strip().lower())
    if not found:
        raise ValueError(
            f"{text!r} is not a rate such as 10/s, 500/hour or 2M/month. "
            "The period can be a second, minute, hour, day, week or month."
        )
    return float(found[1].replace(",", "")) * _FACTORS[found[2]] / _PERIODS_S[found[3]]


def _size(text: str) -> int:
    found = re.fullmatch(rf"{_NUMBER}({'|'.join(_BYTES)})", text.strip().lower())
    if not found:
        raise ValueError(f"{text!r} is not a size such as 200, 4KiB or 1MB.")
    return round(float(found[1].replace(",", "")) * _BYTES[found[2]])


@click.command()
@click.argument("per_second", metavar="RATE", type=FuncParamType(_rate))
@click.option(
    "--size",
    "size_bytes",
    type=FuncParamType(_size),
    default="200",
    show_default=True,
    metavar="SIZE",
    help="The size of a message, such as 200 or 4KiB.",
)
@click.option(
    "--consumer",
    type=click.Choice(["worker", "sqs-client", "push", "direct"]),
    default="worker",
    show_default=True,
    help="rowq's worker, any client that long-polls, a push consumer, or a direct client.",
)
@click.option(
    "--pollers",
    type=click.IntRange(1, 100_000),
    default=1,
    show_default=True,
    help="How many consumers poll the queue. Not for a push consumer.",
)
@click.option(
    "--batch",
    type=click.IntRange(1, 10),
    default=1,
    show_default=True,
    help="Messages in each request. Every batch is assumed to be full.",
)
@click.option("--fifo", is_flag=True, help="The queue is a FIFO queue.")
@click.option("--transactions", is_flag=True, help="Messages are sent in direct transactions.")
@click.option("--function-url", is_flag=True, help="Callers use the function URL.")
@click.option("--monitoring/--no-monitoring", default=True, help="Metrics, alarms and dashboard.")
@click.option("--free-tier", is_flag=True, help="CloudWatch's free tier is otherwise unused.")
@json_option
def cost(as_json: bool, **options: Any) -> None:
    """Estimate a month's AWS bill for a deployment with one queue.

    RATE is a steady number of messages, such as 10/s, 500/hour or 2M/month.
    """
    from rowq.engine import MAX_MESSAGE_BYTES
    from rowq_cli.cost import estimate, prices

    workload = estimate.Workload(**options)
    if not 1 <= workload.size_bytes * workload.batch <= MAX_MESSAGE_BYTES:
        raise click.UsageError("A message, or a whole batch, holds from 1 byte to 1 MiB.")
    if workload.consumer == "push" and workload.pollers > 1:
        raise click.UsageError("A push consumer does not poll. Remove --pollers.")
    if workload.consumer == "direct" and workload.function_url:
        raise click.UsageError("A direct client calls no endpoint. Remove --function-url.")
    parts = estimate.month(workload)
    totals = {"rowq": sum(parts.values()), "SQS": estimate.sqs_month(workload)}
    messages = round(workload.per_second * prices.MONTH_S)
    if as_json:
        rounded = {name.lower(): round(dollars, 2) for name, dollars in (parts | totals).items()}
        print_json({"messages": messages, **rounded})
        return
    rows = [[name, f"${dollars:,.2f}"] for name, dollars in parts.items()]
    rows += [[f"{name}, in all", f"${dollars:,.2f}"] for name, dollars in totals.items()]
    show_table([f"{pluralise(messages)} a month", ">"], rows)
    note("Computed from list prices in us-east-1, without your own functions and machines.")
    note("It assumes that the deployment's throttle and your account's quotas allow this rate.")
