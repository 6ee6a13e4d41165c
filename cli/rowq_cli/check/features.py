"""Checks of the queue features. They compare only the service's timestamps, never local ones.

They start in this order, the slow ones first, so that the others run while those wait.
"""

import secrets
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import rowq
from rowq.engine import CLOCK_BOUND_MS, EXACT_ROWS, MAX_BATCH, MAX_MESSAGE_BYTES
from rowq_cli.check.context import (
    EXPIRY_S,
    STREAM_ATTEMPTS,
    CheckContext,
    CheckFailed,
    CheckSkipped,
    check,
    eventually,
    expect,
    receive_bodies,
    receive_one,
)
from rowq_cli.check.endpoints import SPECIAL_CHARACTERS
from rowq_cli.terminal import note

ROUND_TRIPS = 9
DELAY_S = 2
# This body is too large for a row and too small for S3, so it goes to the messages table.
MEDIUM = "m" * 3_000

_BUG = (
    "rowq itself broke a rule, unless the service and this command have different versions. "
    "Compare the versions, and then report it."
)
_CLOCKS = f"The clocks of the service's machines disagree. Otherwise: {_BUG}"


@check("The function cannot use the queues or visibility table, or their key. Read its log.")
def round_trip(context: CheckContext) -> str:
    queue, taken_ms = context.queue("round-trip"), defaultdict(list)
    attributes: dict[str, str | int | bytes] = {
        "text": SPECIAL_CHARACTERS,
        "number": 7,
        "bytes": b"\0\xff",
    }

    @contextmanager
    def timing(step: str) -> Iterator[None]:
        started_s = time.perf_counter()
        yield
        taken_ms[step].append((time.perf_counter() - started_s) * 1000)

    for number in range(ROUND_TRIPS):
        with timing("send"):
            sent = queue.send(f"{number} {SPECIAL_CHARACTERS}", attributes=attributes)
        with timing("receive"):
            message = receive_one(queue)
        wanted = sent.id, f"{number} {SPECIAL_CHARACTERS}", attributes
        expect((message.id, message.body, message.attributes), wanted, "Received")
        with timing("delete"):
            message.delete()
    expect(sum(queue.counts()), 0, "Messages left after each was deleted")
    context.latencies_ms = {
        step: {"median": round(statistics.median(each)), "most": round(max(each))}
        for step, each in taken_ms.items()
    }
    medians = ", ".join(f"{step} {ms['median']} ms" for step, ms in context.latencies_ms.items())
    return f"Medians of {ROUND_TRIPS}: {medians}."


@check(
    "The Counting function is not reading the visibility table's stream, or lags. "
    "Look at its event source mapping and its log."
)
def counters(context: CheckContext) -> str:
    """Each attempt uses a new queue, because a stream reader that starts late may skip records."""
    attempts = STREAM_ATTEMPTS if context.is_deployed else 1
    for attempt in range(1, attempts):
        try:
            return _counted(context, f"counters-{attempt}")
        except CheckFailed as failure:
            if attempt == 1:
                note(f"counters: {failure} A new stream can take minutes to start. Trying again.")
    return _counted(context, "counters")


def _counted(context: CheckContext, name: str) -> str:
    queue, count = context.queue(name), EXACT_ROWS + 2 * MAX_BATCH
    # Different delays give each message its own row, so there are too many to count by reading.
    queue.send_many(rowq.Outgoing("x", delay=600 + n % MAX_BATCH) for n in range(count))
    eventually(lambda: queue.counts().delayed, count, "Delayed messages counted")
    return f"{count:,} rows are counted, which is more than a count reads."


@check("The Redrive state machine did not start, or its function fails. Look at its executions.")
def redrive(context: CheckContext) -> str:
    dead = context.queue("redrive-dead")
    policy = {"deadLetterTargetArn": dead.attributes("QueueArn")["QueueArn"], "maxReceiveCount": 1}
    queue = context.queue("redrive", RedrivePolicy=policy)
    queue.send("failing")
    receive_one(queue).release()
    moved = receive_bodies(queue), [letter.body for letter in dead.peek()]
    if moved != ([], ["failing"]):
        raise CheckFailed("A message with no receives left did not become a dead letter.", _BUG)
    task = dead.redrive()
    eventually(lambda: task.refresh().done, True, "The move task had ended")
    expect(task.refresh().status, "COMPLETED", "The move task's status")
    expect(receive_bodies(queue), ["failing"], "Received after the redrive")
    return "A message becomes a dead letter, and a move task brings it back."


@check(_CLOCKS)
def delay(context: CheckContext) -> str:
    queue = context.queue("delay")
    queue.send("later", delay=DELAY_S)
    times = receive_one(queue).system_attributes
    waited_ms = int(times["ApproximateFirstReceiveTimestamp"]) - int(times["SentTimestamp"])
    if waited_ms < DELAY_S * 1000 - CLOCK_BOUND_MS:
        raise CheckFailed(f"A message delayed by {DELAY_S} s came after {waited_ms} ms.")
    return f"A message delayed by {DELAY_S} s came after {waited_ms:,} ms."


@check(_CLOCKS)
def leases(context: CheckContext) -> str:
    queue = context.queue("leases")
    queue.send("leased")
    message = receive_one(queue)
    expect(receive_bodies(queue), [], "Received while leased")
    message.extend(1)
    expect(receive_one(queue).receive_count, 2, "Receives once the lease had ended")
    return "A leased message is hidden, and returns when its lease ends."


@check("The function cannot use the messages table. Read its log.")
def batches(context: CheckContext) -> str:
    queue, sent = context.queue("batches"), [f"{n} {MEDIUM}" for n in range(MAX_BATCH)]
    queue.send_many(sent)
    messages = queue.receive(MAX_BATCH, lease=EXPIRY_S)
    expect(sorted(message.body for message in messages), sent, "Received")
    queue.delete_many(messages)
    expect(sum(queue.counts()), 0, "Messages left after all were deleted")
    return "Ten at once, with their bodies in the messages table."


@check("The function cannot write to the messages and dedup tables together.")
def fifo(context: CheckContext) -> str:
    queue = context.queue("order.fifo", ContentBasedDeduplication=True)
    for body in ("first", "second", "first"):
        queue.send(body, group_id="a")
    first = receive_one(queue)
    expect([first.body, *receive_bodies(queue)], ["first"], "Received while the first was leased")
    first.delete()
    expect(receive_bodies(queue), ["second"], "Received next")
    return "A group comes in order, and a repeat is dropped."


@check("The function cannot write to the dedup table.")
def deduplication(context: CheckContext) -> str:
    queue = context.queue("deduplication", DeduplicationWindowSeconds=EXPIRY_S)
    for body in ("once", "again"):
        queue.send(body, deduplication_id="same")
    expect(receive_bodies(queue), ["once"], "Received")
    return "A standard queue drops a repeat."


@check("S3 cannot be reached from here, or the policy of the bucket or its key refuses the link.")
def large_payload(context: CheckContext) -> str:
    queue, payload = context.queue("payload"), secrets.token_bytes(2 * MAX_MESSAGE_BYTES)
    queue.send_payload(payload)
    with receive_one(queue).open() as stream:
        if stream.read() != payload:
            raise CheckFailed("The payload came back changed.")
    return "2 MiB goes up one signed link and down another."


@check("The stack's outputs name other tables than its function uses.")
def direct(context: CheckContext) -> str:
    with context.stack(direct=True) as client:
        queue = context.queue("direct")
        try:
            with client.transaction() as transaction:
                transaction.send(queue.name, "direct")
        except rowq.AccessDenied:
            raise CheckSkipped("Your AWS identity may not write to the tables.") from None
    expect(receive_bodies(queue), ["direct"], "Received at the endpoint")
    return "A transaction on the tables is received at the endpoint."


@check(_BUG)
def schedules(context: CheckContext) -> str:
    month = timedelta(days=30)
    queue = context.queue("schedules", MaximumDelaySeconds=month)
    sent = queue.send("next month", delay=month)
    seen = queue.get(sent.id)
    expect((seen.state, seen.due_at - seen.sent_at), (rowq.State.DELAYED, month), "State and delay")
    queue.cancel(sent.id)
    expect(sum(queue.counts()), 0, "Messages left after cancelling")
    return "A message is scheduled for a month ahead, found and cancelled."


@check(_BUG)
def peek(context: CheckContext) -> str:
    queue = context.queue("peek")
    queue.send_many(['{"n": 1}', '{"n": 2}'])
    found = [(each.body, each.receive_count) for each in queue.peek(filter={"body": {"n": [2]}})]
    expect(found, [('{"n": 2}', 0)], "Bodies and receives that matched")
    return "A filter finds a message without leasing it."


@check(_BUG)
def priority(context: CheckContext) -> str:
    queue = context.queue("priority", PriorityLevels=2)
    queue.send("low", priority=0)
    queue.send("high", priority=1)
    expect(receive_one(queue).body, "high", "Received first")
    return "The higher priority comes first."


@check(_BUG)
def fair_queue(context: CheckContext) -> str:
    queue, tenants = context.queue("fair"), ["a", "b", "c"]
    queue.send_many(rowq.Outgoing(tenant, group_id=tenant) for tenant in tenants)
    served = sorted(str(receive_one(queue).group_id) for _ in tenants)
    expect(served, tenants, "Tenants served")
    return "Each tenant of a standard queue is served."


@check(_BUG)
def backoff(context: CheckContext) -> str:
    wait = {"initialSeconds": 600, "multiplier": 2, "maximumSeconds": 600}
    queue = context.queue("backoff", RetryBackoff=wait)
    sent = queue.send("failing")
    receive_one(queue).release()
    expect(queue.get(sent.id).state, rowq.State.BACKING_OFF, "The state after a release")
    return "A released message waits for its retry."


@check(_BUG)
def pause(context: CheckContext) -> str:
    queue = context.queue("pause", Paused=True)
    queue.send("held")
    expect(receive_bodies(queue), [], "Received while paused")
    queue.resume()
    expect(receive_bodies(queue), ["held"], "Received once resumed")
    return "A paused queue delivers only once it is resumed."


@check(_BUG)
def purge(context: CheckContext) -> str:
    queue = context.queue("purge")
    queue.send("unwanted")
    queue.purge()
    expect(receive_bodies(queue), [], "Received after a purge")
    return "A purge has applied when it returns."
