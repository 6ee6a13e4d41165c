"""`rowq groups` and `rowq group`"""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from rowq_cli.parameters import queue_command
from rowq_cli.terminal import Exit, Failure, note, print_json, show_table
from rowq_cli.times import format_duration

if TYPE_CHECKING:
    import rowq

_RATE = "group-rate-limit"
_HEADINGS = (
    "GROUP",
    ">AVAILABLE",
    ">IN FLIGHT",
    ">DELAYED",
    ">OLDEST",
    "HELD BACK BY",
    "OVERRIDES",
)


@queue_command
@click.option("-n", "--limit", type=click.IntRange(1, 100), default=10, metavar="N", help="Show N.")
def groups(queue: "rowq.Queue", limit: int, as_json: bool) -> None:
    """List the message groups with the largest backlogs, and what holds each back."""
    found = queue.groups(limit)
    if as_json:
        print_json([_as_json(each) for each in found])
    elif found:
        show_table(_HEADINGS, map(_row, found))
    else:
        note(f"No group of {queue.name} has messages or limits of its own.")


@queue_command
@click.argument("group_id", metavar="GROUP")
@click.option("--pause/--resume", "paused", default=None, help="Stop or restart its deliveries.")
@click.option(
    "--rate-limit", metavar="LIMIT/PERIOD[,BURST]", help="Its own rate, in place of the queue's."
)
@click.option(
    "--max-in-flight", type=int, metavar="N", help="Its own cap, in place of the queue's."
)
@click.option("--reset", is_flag=True, help="Go back to the queue's limits, and resume it.")
def group(
    queue: "rowq.Queue",
    group_id: str,
    paused: bool | None,
    rate_limit: str | None,
    max_in_flight: int | None,
    reset: bool,
    as_json: bool,
) -> None:
    """Show one message group, pause it, or give it limits of its own."""
    from rowq_cli.setting_options import OFF, OPTIONS

    if rate_limit == OFF:
        raise Failure(f"A group's rate cannot be {OFF}. --reset gives it the queue's.", Exit.USAGE)
    if reset or (paused, rate_limit, max_in_flight) != (None, None, None):
        queue.set_group_limits(
            group_id,
            paused=paused,
            rate_limit=None if rate_limit is None else json.loads(OPTIONS[_RATE](rate_limit)),
            max_in_flight=max_in_flight,
            reset=reset,
        )
    found = queue.group(group_id)
    if as_json:
        print_json(_as_json(found))
    else:
        show_table(_HEADINGS, [_row(found)])


def _as_json(found: "rowq.Group") -> dict[str, object]:
    facts = found._asdict()
    return {"oldest_age_seconds": int(facts.pop("oldest_age").total_seconds()), **facts}


def _row(found: "rowq.Group") -> Sequence[str]:
    from rowq_cli.setting_options import OPTIONS

    rate = found.rate_limit and OPTIONS[_RATE].format(json.dumps(found.rate_limit))
    age_s = int(found.oldest_age.total_seconds())
    overrides = [
        "paused" * found.paused,
        f"rate-limit {rate}" if rate else "",
        f"max-in-flight {found.max_in_flight}" if found.max_in_flight else "",
    ]
    return [
        found.id,
        *(f"{count:,}" for count in (found.available, found.in_flight, found.delayed)),
        format_duration(age_s) if age_s else "",
        ", ".join(found.held_back_by),
        ", ".join(filter(None, overrides)),
    ]
