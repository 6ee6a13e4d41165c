"""`rowq cron`"""

from typing import TYPE_CHECKING

import click

from rowq_cli.parameters import PAIR, Pairs, target_command
from rowq_cli.terminal import Failure, note, print_json, report, show_table
from rowq_cli.times import from_now

if TYPE_CHECKING:
    import rowq

job_argument = click.argument("job", metavar="NAME")


@target_command
@job_argument
@click.argument("expression")
@click.argument("body")
@click.option("--time-zone", default="UTC", metavar="ZONE", help="Such as Europe/Berlin.")
@click.option(
    "-a", "--attribute", type=PAIR, multiple=True, help="A String attribute. Can be repeated."
)
@click.option("--group", metavar="ID", help="Its FIFO group, or on a standard queue its tenant.")
@click.option("--priority", type=click.IntRange(0), metavar="N", help="Higher goes first.")
@click.option(
    "--missed",
    type=click.Choice(["once", "skip", "all"]),
    default="once",
    help="What to send after an outage. The default is once.",
)
@click.option("--paused", is_flag=True, help="Send nothing until it is resumed.")
def put(
    target: "rowq.Queue | rowq.Topic",
    job: str,
    expression: str,
    body: str,
    time_zone: str,
    attribute: Pairs,
    group: str | None,
    priority: int | None,
    missed: str,
    paused: bool,
    as_json: bool,
) -> None:
    """Create or replace a job. EXPRESSION is like '0 9 * * MON-FRI' or 'every 10s'."""
    saved = target.cron.put(
        job,
        expression,
        body,
        time_zone=time_zone,
        attributes=dict(attribute),
        group_id=group,
        priority=priority,
        paused=paused or None,
        missed=missed,
    )
    _report("Saved", saved, as_json)


@target_command
def list_(target: "rowq.Queue | rowq.Topic", as_json: bool) -> None:
    """List a queue's jobs, with their next times."""
    jobs = list(target.cron)
    if as_json:
        print_json([_facts(job) for job in jobs])
    elif not jobs:
        note(f"{target.name} has no cron jobs.")
    else:
        rows = [(job.name, job.expression, job.time_zone, job.missed, _next(job)) for job in jobs]
        show_table(["Name", "Expression", "Time zone", "Missed", "Next"], rows)
        for job in jobs:
            if job.error:
                note(f"{job.name} cannot send: {job.error}")


@target_command
@job_argument
def pause(target: "rowq.Queue | rowq.Topic", job: str, as_json: bool) -> None:
    """Stop a job until it is resumed."""
    _report("Paused", target.cron.pause(job), as_json)


@target_command
@job_argument
def resume(target: "rowq.Queue | rowq.Topic", job: str, as_json: bool) -> None:
    """Let a paused job go on from now."""
    _report("Resumed", target.cron.resume(job), as_json)


@target_command
@job_argument
def delete(target: "rowq.Queue | rowq.Topic", job: str, as_json: bool) -> None:
    """Delete a job. The messages that it has sent stay."""
    if target.cron.get(job) is None:
        raise Failure(f"{target.name} has no cron job {job}.")
    target.cron.delete(job)
    report(f"Deleted the cron job {job}.", as_json, name=job)


@click.group(commands=[put, list_, pause, resume, delete])
def cron() -> None:
    """Send messages on a schedule.

    To publish to a topic instead, give topic:NAME in place of the queue.
    """


def _report(done: str, job: "rowq.CronJob", as_json: bool) -> None:
    outlook = f" Next: {_next(job)}." if job.next_times else ""
    report(f"{done} the cron job {job.name}.{outlook}", as_json, **_facts(job))


def _next(job: "rowq.CronJob") -> str:
    if not job.next_times:
        return "paused" if job.paused else "never"
    return f"{job.next_times[0]:%Y-%m-%d %H:%M:%S}Z ({from_now(job.next_times[0])})"


def _facts(job: "rowq.CronJob") -> dict[str, object]:
    from rowq_cli.transfer.records import attributes_of

    return {
        "name": job.name,
        "expression": job.expression,
        "time_zone": job.time_zone,
        "body": job.body,
        "attributes": attributes_of(job),
        "group_id": job.group_id,
        "paused": job.paused,
        "missed": job.missed,
        "next_times": [each.isoformat() for each in job.next_times],
        "error": job.error,
    }
